"""Downloads, against a server of our own on loopback."""

import gzip
import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest import mock

import pytest

from entleak.cli import main
from entleak.planning.plan import Plan
from helpers.errors import InputError
from helpers.names import ner
from helpers.settings.studies import load_study
from helpers.sources import catalog, hub_datasets
from helpers.storage.store import Store

CONTENT = bytes(range(256)) * 1000
CHECKED = f"#sha256={hashlib.sha256(CONTENT).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers.get("Range")
        server.requests.append(asked)
        if self.path == "/missing":
            return self.send_error(404)
        if server.busy:
            self.send_response(server.busy.pop())
            self.send_header("Retry-After", "7")
            return self.end_headers()
        if server.next_content and len(server.requests) > 1:
            server.content = server.next_content
        tag = f'"{hashlib.sha256(server.content).hexdigest()}"'
        is_same = self.headers.get("If-Range", tag) == tag or not server.heeds_if_range
        start = int(asked[6:-1]) if asked and server.ranges and is_same else 0
        if start >= len(server.content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        size = len(server.content)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        if server.tags:
            self.send_header("ETag", tag)
        if self.path.endswith(".gz"):
            self.send_header("Content-Encoding", "x-gzip")
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        return self.wfile.write(server.content[start : server.cuts.pop(0) if server.cuts else None])

    def do_HEAD(self):
        self.send_response(200)
        if self.server.tags:
            self.send_header("ETag", f'"{hashlib.sha256(self.server.content).hexdigest()}"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(content=CONTENT, requests=[], cuts=[], ranges=True)
        vars(server).update(busy=[], next_content=None, tags=False, heeds_if_range=True)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(address, folder):
    [path] = catalog.fetched("enron", {"enron": [address]}, folder)
    return (folder / path).read_bytes()


def test_a_file_is_fetched_once(server, tmp_path):
    assert [fetch(f"{server.url}/a{CHECKED}", tmp_path) for _ in range(2)] == [CONTENT] * 2
    assert server.requests == [None]


@pytest.mark.parametrize("ranges", [True, False], ids=["resumed", "server ignores ranges"])
def test_a_cut_connection_is_taken_up_again(ranges, server, tmp_path):
    server.cuts, server.ranges = [2**16, 2**17], ranges
    assert fetch(f"{server.url}/a{CHECKED}", tmp_path) == CONTENT
    assert server.requests == [None, f"bytes={2**16}-", f"bytes={2**17}-"]


def test_the_next_run_goes_on_from_a_failed_download(server, tmp_path):
    server.cuts = [2**16] * 5
    with pytest.raises(InputError, match="keeps breaking"):
        fetch(f"{server.url}/a{CHECKED}", tmp_path)
    assert fetch(f"{server.url}/a{CHECKED}", tmp_path) == CONTENT
    assert server.requests[-1] == f"bytes={2**16}-"


def test_a_busy_server_is_asked_again_after_the_time_that_it_names(server, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=(waits := []).append))
    server.busy = [429, 503]
    assert fetch(f"{server.url}/a", tmp_path) == CONTENT and waits == [7, 7]
    server.busy = [503] * 9
    with pytest.raises(InputError, match="answered 503"):
        fetch(f"{server.url}/b", tmp_path)


@pytest.mark.parametrize(("tags", "heeds"), [(True, True), (True, False), (False, False)])
def test_a_file_that_changes_while_resuming_is_started_again(tags, heeds, server, tmp_path):
    vars(server).update(cuts=[2**16], next_content=CONTENT[::-1], tags=tags, heeds_if_range=heeds)
    assert fetch(f"{server.url}/a", tmp_path) == CONTENT[::-1]


def test_a_file_with_a_tag_is_resumed_without_a_checksum(server, tmp_path):
    server.cuts, server.tags = [2**16], True
    assert fetch(f"{server.url}/a", tmp_path) == CONTENT
    assert server.requests == [None, f"bytes={2**16}-"]


def test_an_archive_whose_compression_the_server_names_is_stored_as_it_is(server, tmp_path):
    server.content, server.cuts = gzip.compress(CONTENT), [100]
    address = f"{server.url}/a.tar.gz#sha256={hashlib.sha256(server.content).hexdigest()}"
    assert fetch(address, tmp_path) == server.content


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    with pytest.raises(InputError, match="checksum is wrong.*--source enron=PATH"):
        fetch(f"{server.url}/a#sha256={'0' * 64}", tmp_path)
    assert not any(path.stat().st_size for path in tmp_path.iterdir())


def test_no_network(server, tmp_path):
    with socket.socket() as ours_but_not_listening:
        ours_but_not_listening.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{ours_but_not_listening.getsockname()[1]}/a"
        with pytest.raises(InputError, match=f"{address}: no connection.*--source enron=PATH"):
            fetch(address, tmp_path)


def key_of(location, out):
    plan = Plan(load_study("smoke", sources=[f"synthetic={location}"]), Store(out))
    plan.store.create()
    plan.renew(plan.jobs[:1])
    return plan.folder(plan.jobs[0])


@pytest.mark.parametrize("tags", [True, False])
def test_other_texts_behind_an_address_are_another_job(tags, server, tmp_path):
    server.tags, address = tags, f"{server.url}/t.csv"
    assert (first := key_of(address, tmp_path)) == key_of(address, tmp_path)
    assert len(server.requests) == (1 if tags else 2)
    server.content = b"other"
    assert key_of(address, tmp_path) != first


def test_other_files_behind_a_hub_folder_are_another_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "texts/train.csv").parent.mkdir()
    path.write_text("text,label\na,b")
    assert (first := key_of("hub:texts", tmp_path)) == key_of("hub:texts", tmp_path)
    path.write_text("text,label\nc,d")
    assert key_of("hub:texts", tmp_path) != first


def test_a_hub_dataset_is_keyed_and_read_by_its_commit(tmp_path):
    answers = [SimpleNamespace(sha=letter * 40) for letter in "aab"] + [ConnectionError()]
    with mock.patch("huggingface_hub.dataset_info", side_effect=answers):
        first, same, later = (key_of("hub:owner/name:part", tmp_path) for _ in range(3))
        assert first == same != later
        with pytest.raises(InputError, match=f"give hub:owner/name@{'b' * 40}:part"):
            key_of("hub:owner/name:part", tmp_path)
        assert key_of(f"hub:owner/name@{'b' * 40}:part", tmp_path) == later
    [at] = catalog.fetched("x", {"x": ["hub:owner/name:part"]}, Store(tmp_path).downloads)
    with mock.patch("datasets.load_dataset", return_value={}) as load:
        hub_datasets.open_splits(at)
    load.assert_called_once_with("owner/name", "part", revision="b" * 40, streaming=True)


def test_a_404_stops_the_study_and_names_the_address_and_the_flag(server, tmp_path, capsys):
    address = f"{server.url}/missing"
    assert main(["run", "smoke", "--out", str(tmp_path), "--source", f"prompts={address}"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert all(part in line for part in (address, "404", "--source prompts=PATH"))
    assert not (tmp_path / "runs" / "preprocess").exists()


def test_a_dataset_that_does_not_open_names_the_flag(tmp_path, capsys):
    (tmp_path / "empty").mkdir()
    assert (
        main(
            ["run", "smoke", "--out", str(tmp_path), "--source", f"synthetic=hub:{tmp_path}/empty"]
        )
        == 2
    )
    assert "--source synthetic=PATH" in capsys.readouterr().err


def test_the_spacy_model_is_fetched_when_it_is_not_installed(server, tmp_path, monkeypatch):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as zipped:
        zipped.writestr("en_core_web_sm/en_core_web_sm-3.8.0/meta.json", "{}")
    server.content = wheel.getvalue()
    monkeypatch.setattr(ner, "RELEASE_ADDRESS", f"{server.url}/model.whl")
    monkeypatch.setattr(ner, "_installed", lambda _: None)
    folders = {ner.locate("en_core_web_sm", tmp_path) for _ in range(2)}
    assert [(tmp_path / folder / "meta.json").read_text() for folder in folders] == ["{}"]
    assert len(server.requests) == 1
