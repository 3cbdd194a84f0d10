"""Fetching models, from a hub of our own on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import pytest
from conftest import in_a_process

FIRST, SECOND = "a" * 40, "b" * 40
SMALL_FILES = {"config.json": b"{}", "vocab.txt": b"[UNK]"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlparse(self.path).path
        name = path.split("/")[-1]
        if hub.status != 200 or name in hub.withheld:
            return self.send_error(hub.status if hub.status != 200 else 403)
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": file, "size": len(content), "oid": FIRST}
                for file, content in hub.files.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": "owner/name", "sha": hub.commit}).encode()
        else:
            body = hub.files[name]
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.commit)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    """Its client reads the address on being imported, so each call is a process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files = SMALL_FILES | {"model.safetensors": b"weights"}
        vars(server).update(status=200, commit=FIRST, files=files, withheld=[])
        server.environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def folder_from(hub, call):
    """None if the model is refused."""
    script = f"from helpers.models.hub import *; print({call})"
    run = subprocess.run(
        [sys.executable, "-c", script], env=hub.environment, capture_output=True, text=True
    )
    assert run.returncode == 0 or "InputError: Cannot download" in run.stderr, run.stderr
    return Path(run.stdout.strip()) if run.returncode == 0 else None


@pytest.mark.parametrize("status", [401, 503])
def test_a_hub_that_does_not_answer_stops_the_audit_of_an_old_commit(status, hub, tmp_path):
    assert folder_from(hub, "download('owner/name')").name == FIRST
    hub.commit, hub.status = SECOND, status
    line = "audit --train embedded --model owner/name --fail-on-leak"
    run = in_a_process(*line.split(), env=hub.environment, cwd=tmp_path)
    assert run.returncode == 2 and f"give owner/name@{FIRST}." in run.stderr
    assert folder_from(hub, f"download('owner/name', '{FIRST}')").name == FIRST
    hub.status = 200
    assert folder_from(hub, "download('owner/name')").name == SECOND


@pytest.mark.parametrize(("stem", "form"), [("model", "safetensors"), ("pytorch_model", "bin")])
def test_every_shard_is_fetched_also_after_a_cut_download(stem, form, hub):
    shards = {f"{stem}-0000{n}-of-00002.{form}": f"part {n}".encode() for n in (1, 2)}
    index = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))})
    hub.files = SMALL_FILES | {f"{stem}.{form}.index.json": index.encode()} | shards
    hub.withheld = list(shards)[1:]
    assert folder_from(hub, "model_folder('owner/name')") is None
    hub.withheld = []
    folder = folder_from(hub, "model_folder('owner/name')")
    assert {name: (folder / name).read_bytes() for name in shards} == shards
