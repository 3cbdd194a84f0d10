import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from helpers import hub, synthetic
from helpers.config import Hardware

TINY = "google/bert_uncased_L-2_H-128_A-2"
ROOT = Path(__file__).resolve().parents[1]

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


def entleak(*arguments, cwd=None):
    command = [sys.executable, "-m", "helpers", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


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
