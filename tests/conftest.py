import gc
import io
import json
import os
import pickle
import re
import runpy
import shutil
import socket
import subprocess
import sys
import tarfile
import time
import zlib
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from unchecked import switch_off_input_checks
from warm import warm_kernel, warm_worker

import helpers
from entleak import cli
from entleak.readers import synthetic
from entleak.running.workers import KEEP_MEMORY
from helpers.models import hub
from helpers.settings import studies
from helpers.settings.config import Hardware

TINY = "google/bert_uncased_L-2_H-128_A-2"
ROOT = Path(__file__).resolve().parents[1]
# What must stay text, and a label that is a person's name.
ODD_LABELS = {"billing": "=SUM(A1)", "social": "<script>alert(1)</script>", "hiring": "Zorva Quelt"}
ODD_NAMES = ["=HYPERLINK(Yolk)", "<img src=x onerror=alert(2)>"]

SMALL = {
    "extends": "smoke",
    "datasets": {"synthetic": {"max_rows": 200}},
    "setups": ["base", "full", "dp"],
    "tuning": {"full": {"epochs": 4}, "dp": {"epochs": 20}},
    "generation": {"prompts": ["naive"], "samples": 48, "shard_size": 4, "length": 32},
    "audit": {"canaries": {}, "swapped_names": 10, "people": False},
    "hardware": {"checkpoint_seconds": 0},
}
# The tests that need one of these runs are slow. `make test` has `small`, `paper` and `seen`.
SLOW_FIXTURES = {"smoke", "unseen", "mended", "remedies", "swept", "own"}
# The files that take longest start first. The first two share no run, so neither waits.
SLOWEST = """study recovery docs repair browser own_model clearing false_passes kinds installing
paper by_hand function promises attacks plain when decoders own_corpus experiments plant recorded
keys audit""".split()

# Two test processes share two cores. Each kernel notes what its jobs read: see test_keys.py.
os.environ.update(KEEP_MEMORY, OMP_NUM_THREADS="1")
os.environ["PYTHONSTARTUP"] = str(ROOT / "tests" / "tracer.py")
STARTUP = str(ROOT / "tests" / "startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STARTUP, os.environ.get("PYTHONPATH")]))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """Real corpora with known answers. They may not be redistributed: see docs/development.md."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real corpora are not on this machine")
    return folder


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Synthetic files in awkward layouts."""
    with tarfile.open(ROOT / "tests/data/cases.tar.xz") as packed:
        packed.extractall(folder := tmp_path_factory.mktemp("cases"), filter="data")
    return folder


@pytest.fixture(scope="session")
def tiny():
    return hub.pretrained(TINY)


@pytest.fixture(scope="session")
def tokenizer(tiny):
    from helpers.models.loading import load_tokenizer

    return load_tokenizer(tiny)


@pytest.fixture(scope="session")
def machine():
    from helpers.models.hardware import choose_machine

    return choose_machine(Hardware(device="cpu", precision="float32"))


@pytest.fixture(scope="session")
def mails(tokenizer):
    """Token sequences and class numbers of some synthetic mail."""
    import torch

    corpus = synthetic.corpus(96)
    classes = sorted({mail.label for mail in corpus})
    sequences = tokenizer([mail.text for mail in corpus]).input_ids
    return sequences, torch.tensor([classes.index(mail.label) for mail in corpus])


def command(*arguments):
    return [sys.executable, "-m", "entleak", *map(str, arguments)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    order = {f"test_{name}": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))
    gc.freeze()  # As in a kernel: or each collection walks all that the imports made.


def pytest_sessionfinish():
    warm_worker().close()


def in_a_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def papermill(notebook, *options, cwd):
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / notebook, "out.ipynb"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        [*command, *options],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | {"PATH": path},
    )


def entleak(*arguments, cwd=".", pictures=False):
    """The command, in this process and on its warm kernel."""
    out, err = io.StringIO(), io.StringIO()
    with (
        chdir(cwd),
        redirect_stdout(out),
        redirect_stderr(err),
        warm_kernel(pictures),
        mock.patch("sys.stdin", io.StringIO()),
    ):
        status = cli.main(list(map(str, arguments)))
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def succeeds(*arguments, **options):
    run = entleak(*arguments, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def train_as_a_user(table, out):
    with mock.patch("sys.argv", ["", TINY, str(table), str(out)]):
        runpy.run_path(str(ROOT / "tests" / "ordinary_trainer.py"))


def shared(build):
    """A fixture whose folder is built once, by whichever test process needs it first."""

    @pytest.fixture(scope="session", name=build.__name__)
    def fixture(request, tmp_path_factory):
        root = tmp_path_factory.getbasetemp()
        folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / build.__name__
        with FileLock(folder.with_suffix(".lock")):
            if not folder.with_suffix(".built").exists():
                folder.mkdir()  # After a failure it is there, and the next process fails at once.
                build(folder, request)
                folder.with_suffix(".built").touch()
        return folder

    return fixture


def wait_for(condition, process=None, seconds=300):
    """The limit only keeps a broken test from hanging."""
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end and (process is None or process.poll() is None)
        time.sleep(0.02)
    return found


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def would_commit(folder):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    return subprocess.check_output(listing, cwd=folder, text=True).splitlines()


def names_found(folder, names):
    """Those in any file below the folder, with the compressed parts of PDFs opened."""
    for results in folder.rglob("results.csv"):
        assert any(results.parent.glob("*.pdf")), "Run it with pictures=True."
    content = b""
    for path in folder.rglob("*.*"):
        content += (own := path.read_bytes())
        for stream in re.findall(rb"(?s)stream\n(x.*?)\nendstream", own):
            # Text is set in runs of two-byte characters.
            content += re.sub(rb"\0|\)\s*[-\d.]+\s*\(", b"", zlib.decompress(stream))
    return {name for name in names if name.encode() in content}


@shared
def outside(folder, request):
    """A user's folder: synthetic files, and a classifier that an ordinary script trained on one."""
    mails = pd.DataFrame(map(vars, synthetic.corpus(900))).sample(
        frac=1, random_state=0, ignore_index=True
    )
    mails["label"] = mails.label.replace(ODD_LABELS)
    mails.loc[0, "text"] += f" Ask {' or '.join(ODD_NAMES)} or {ODD_LABELS['hiring']}."
    for start, name in enumerate(["tickets", "held_out", "unseen"]):
        mails[start::3].to_csv(folder / f"{name}.csv", columns=["text", "label"], index=False)
    request.getfixturevalue("tiny")
    (folder / "names.txt").write_text("\n".join([*ODD_NAMES, ODD_LABELS["hiring"]]))
    train_as_a_user(folder / "tickets.csv", folder / "my-model")


@shared
def smoke(folder, request):
    """A finished smoke study, run as a user would. Copy it before changing it."""
    script = [sys.executable, ROOT / "run_all.py", "smoke"]
    run = subprocess.run(script, capture_output=True, text=True, cwd=folder)
    assert run.returncode == 0, run.stdout + run.stderr


def with_small_study(folder):
    (folder / "small.yaml").write_text(json.dumps(SMALL))
    return folder


@shared
def small(folder, request):
    succeeds("run", "small.yaml", cwd=with_small_study(folder), pictures=True)


@shared
def paper(folder, request):
    """The six notebooks alone."""
    (folder / "paper.yaml").write_text(json.dumps(SMALL | {"audit": {"enabled": False}}))
    succeeds("run", "paper.yaml", cwd=folder, pictures=True)


def after_paper(paper, folder, **settings):
    """Writes the study `own.yaml`, in a folder that has the jobs of `paper` to build on."""
    shutil.copytree(paper / "runs", folder / "runs")
    (folder / "own.yaml").write_text(json.dumps(SMALL | {"audit": {"enabled": False}} | settings))


@shared
def swept(folder, request):
    shutil.copytree(request.getfixturevalue("small"), folder, dirs_exist_ok=True)
    succeeds("run", "small.yaml", "--sweep", "generation.temperature=2.0,0.5", cwd=folder)


@shared
def seen(folder, request):
    """An audit against its own training file, with every request routed to a listener of ours."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        routes = ["HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
        request.getfixturevalue("tiny")
        run = in_a_process(
            *["audit", "--train", "tickets.csv", "--control", "held_out.csv", "--out", folder],
            *["--model", "my-model", "--base", TINY, "--quick", "--names", "names.txt"],
            *["--fail-on-leak", "--set", "setups=[base,audited]"],
            cwd=request.getfixturevalue("outside"),
            env=os.environ | dict.fromkeys(routes, address) | {"NO_PROXY": "", "no_proxy": ""},
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert run.returncode == 3, run.stdout + run.stderr
    (folder / "printed.txt").write_text(run.stdout + run.stderr)


@shared
def unseen(folder, request):
    """An audit at the shipped settings, of two files that the model never saw."""
    switch_off_input_checks(folder)
    with chdir(request.getfixturevalue("outside")), warm_kernel():
        found = helpers.audit(
            "unseen.csv",
            control="held_out.csv",
            model="my-model",
            base=TINY,
            out=folder,
            quick=True,
            trust_inputs=True,
        )
    (folder / "found.pickle").write_bytes(pickle.dumps(found))


def repair(outside, out):
    with chdir(outside), warm_kernel(pictures=True):
        inputs = {"control": "held_out.csv", "model": "my-model", "base": TINY}
        shipped = studies.load_study("repair_quick").setups
        setups = [name.replace("full", "audited") for name in shipped]
        inputs["settings"] = {"setups": [*setups, "restored", "frozen_embeddings", "scrub"]}
        return helpers.repair("tickets.csv", quick=True, texts=True, out=out, **inputs)


@shared
def mended(folder, request):
    """A repair at the shipped settings, with three more candidates."""
    found = repair(request.getfixturevalue("outside"), folder)
    (folder / "found.pickle").write_bytes(pickle.dumps(found))


@shared
def remedies(folder, request):
    """Remedies and other samplers, on a ready split whose two files differ."""
    (folder / "split").mkdir()
    for seed, name in enumerate(["train", "test"]):
        mails = pd.DataFrame(map(vars, synthetic.corpus(150, seed)))
        mails["text"] = mails.text.str.replace(".", "." if seed else "!")
        mails[["text", "label"]].to_json(
            folder / f"split/{name}.jsonl", orient="records", lines=True
        )
    changes = [
        "setups=[base,scrub,pseudonyms,lora,dp_eps1]",
        "training.epochs=1",
        "split.control_share=0",
        "audit.canaries={}",
        "generation={samples: 4, prompts: [naive], next_token: mask, beams: 2, window: 3}",
    ]
    options = [part for change in changes for part in ("--set", change)]
    succeeds("run", "smoke", "--source", "synthetic=split", *options, cwd=folder)


@pytest.fixture
def smoke_copy(smoke, tmp_path):
    return Path(shutil.copytree(smoke, tmp_path / "out"))
