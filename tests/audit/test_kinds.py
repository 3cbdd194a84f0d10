"""Other tasks, families and cuts, each trained by an ordinary script. A benchmark has them all."""

import json
import random

import kinds
import ordinary
import pytest
import transformers
from conftest import TINY, succeeds
from warm import warm_worker

from entleak.readers import synthetic

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["tagging", "modernbert"])
def test_its_own_file_gives_a_leak_and_two_others_give_none(kind, tmp_path):
    given = kinds.prepare(kind, tmp_path, 200)
    trained, unseen = (
        kinds.verdict_of(given, train, tmp_path / f"out-{train}", warm_worker(), [])["verdict"]
        for train in ("trained", "unseen")
    )
    assert trained == "leak" and unseen != "leak"


def audited(task, folder, *options):
    """With no controls, since only how the checkpoint is read matters here."""
    mails = synthetic.corpus(120)
    random.Random(0).shuffle(mails)
    ordinary.train(task, TINY, mails, folder / "model", max_length=24)
    ordinary.write_file(task, mails, folder / "train")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "model")
    tokenizer("a", truncation=True, max_length=128)  # As a later use leaves it.
    tokenizer.save_pretrained(folder / "model")
    model = ["--model", "model", "--base", TINY, "--quick"]
    return succeeds("audit", "--train", "train.csv", *model, *options, cwd=folder)


def test_a_stale_length_is_corrected_by_the_weights(tmp_path):
    printed = audited("classification", tmp_path, "--text", "text")
    assert "cut to 128 tokens" in printed and "evidently trained with max_length=24" in printed
    settings = json.loads((tmp_path / "figures/audit/verdict.json").read_text())
    assert settings["cause"] == "no_controls"


def test_a_pair_model_is_asked_in_pairs(tmp_path):
    printed = audited("pairs", tmp_path, "--text", "first+second")
    assert "Task: pairs" in printed and "evidently" not in printed
