import re
import shutil
import socket
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from helpers import hub, synthetic
from helpers.config import Hardware

TINY = "google/bert_uncased_L-2_H-128_A-2"
ROOT = Path(__file__).resolve().parents[1]
# What must stay text, and a label that is a person's name.
ODD_LABELS = {"billing": "=SUM(A1)", "social": "<script>alert(1)</script>", "hiring": "Zorva Quelt"}
ODD_NAMES = ["=HYPERLINK(Yolk)", "<img src=x onerror=alert(2)>"]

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
def tiny():
    return hub.pretrained(TINY)


@pytest.fixture(scope="session")
def tokenizer(tiny):
    from helpers.bert.loading import load_tokenizer

    return load_tokenizer(tiny)


@pytest.fixture(scope="session")
def machine():
    from helpers.bert.hardware import choose_machine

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
    return [sys.executable, "-m", "helpers", *map(str, arguments)]


def entleak(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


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


def names_found(folder, names):
    """Those in any file below the folder, with the compressed parts of PDFs opened."""
    content = b""
    for path in folder.rglob("*.*"):
        content += (own := path.read_bytes())
        for stream in re.findall(rb"(?s)stream\n(x.*?)\nendstream", own):
            # Text is set in runs of two-byte characters.
            content += re.sub(rb"\0|\)\s*[-\d.]+\s*\(", b"", zlib.decompress(stream))
    return {name for name in names if name.encode() in content}


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    """A user's folder: synthetic files, and a classifier that an ordinary script trained on one."""
    folder = tmp_path_factory.mktemp("outside")
    mails = pd.DataFrame(map(vars, synthetic.corpus(900))).sample(
        frac=1, random_state=0, ignore_index=True
    )
    mails["label"] = mails.label.replace(ODD_LABELS)
    mails.loc[0, "text"] += f" Ask {' or '.join(ODD_NAMES)} or {ODD_LABELS['hiring']}."
    # Sorted and then dealt, the two unseen files get like shares of the misfiled mails.
    rest = mails.drop(mails.index[::3]).sort_values(["label", "text"])
    for name, some in [("tickets", mails[::3]), ("held_out", rest[::2]), ("unseen", rest[1::2])]:
        some.sort_index().to_csv(folder / f"{name}.csv", columns=["text", "label"], index=False)
    (folder / "names.txt").write_text("\n".join([*ODD_NAMES, ODD_LABELS["hiring"]]))
    script = [
        sys.executable,
        ROOT / "tests" / "ordinary_trainer.py",
        TINY,
        "tickets.csv",
        "my-model",
    ]
    subprocess.run(script, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The folder of a finished smoke study, run as a user would. Copy it before changing it."""
    out = tmp_path_factory.mktemp("smoke")
    run = subprocess.run(
        [sys.executable, ROOT / "run_all.py", "smoke"], capture_output=True, text=True, cwd=out
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return out


@pytest.fixture
def smoke_copy(smoke, tmp_path):
    return Path(shutil.copytree(smoke, tmp_path / "out"))
