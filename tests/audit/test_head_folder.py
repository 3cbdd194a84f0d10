"""An exported head gives its own logits by every way of opening it, or refuses."""

import re

import ordinary
import pytest
import torch
import transformers
from conftest import ROOT
from sentence_transformers import SentenceTransformer

from entleak.auditing.models import head_folder, native_form
from entleak.auditing.models.sentences import Head, SentenceEncoder
from entleak.auditing.views import card
from entleak.readers import synthetic
from helpers.models import loading
from helpers.settings import studies
from helpers.settings.config import Recipe
from helpers.storage import results

TEXTS = ["Hi", *(mail.text for mail in synthetic.corpus(40)), "word " * 200]
CLASSES = ["a", "b", "c"]


def written(encoder, folder):
    """With weights as large as a trained head's."""
    features, rng = encoder(TEXTS), torch.Generator().manual_seed(0)
    weight = 2 * torch.randn(3, features.shape[1], generator=rng)
    head = Head(features.mean(0), weight, torch.tensor([1.0, 0, -1]))
    return head_folder.write(head, encoder, CLASSES, folder), head(features)


def by_sentence_transformers(folder):
    return torch.tensor(SentenceTransformer(str(folder)).encode(TEXTS))


@pytest.mark.parametrize("name", ["shipped", "distilbert"])
def test_a_head_is_an_ordinary_classifier(name, machine, tokenizer, tmp_path):
    base = (
        Recipe().encoder
        if name == "shipped"
        else ordinary.random_base(name, tokenizer, tmp_path / "b")
    )
    is_stock, expected = written(SentenceEncoder(base, 64, machine), folder := tmp_path / "head")
    assert is_stock
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        TEXTS, padding=True, truncation=True, return_tensors="pt"
    )
    for dtype, room in [(torch.float32, 1e-4), (torch.float16, 0.05)]:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype)
        torch.testing.assert_close(model(**inputs).logits.float(), expected, atol=room, rtol=0)
    exec(card.loading_line(folder, with_pipeline=True), pasted := {})
    answers = pasted["classify"](TEXTS)
    assert [one["label"] for one in answers] == [CLASSES[at] for at in expected.argmax(1)]
    torch.testing.assert_close(by_sentence_transformers(folder), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", ["stored by 0.3", "mpnet"])
def test_a_head_that_cannot_be_one_is_refused_by_pipeline(case, machine, tiny, tokenizer, tmp_path):
    base = (
        ordinary.random_base(case, tokenizer, tmp_path / "b")
        if case == "mpnet"
        else str(tiny.weights)
    )
    encoder = SentenceEncoder(base, 64, machine, is_level=case == "mpnet")
    is_stock, expected = written(encoder, folder := tmp_path / "head")
    assert not is_stock
    torch.testing.assert_close(by_sentence_transformers(folder), expected, atol=1e-4, rtol=0)
    exec(card.loading_line(folder, with_pipeline=False), pasted := {})
    torch.testing.assert_close(torch.tensor(pasted["classify"](TEXTS)), expected, atol=1e-4, rtol=0)
    with pytest.raises((ValueError, OSError)):  # It would answer with a random classifier.
        transformers.pipeline("text-classification", str(folder))


def test_sentence_transformers_gives_no_other_numbers_for_any_other_model(tiny, tmp_path):
    native_form.export(loading.new_classifier(tiny, 3), tiny, CLASSES, 64, tmp_path)
    with pytest.raises(Exception):  # noqa: B017, since which one is that library's choice.
        by_sentence_transformers(tmp_path)


def test_the_reports_line_loads_a_model_that_lies_below_another_out(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (weights := tmp_path / "weights").write_text("These name the folder.")
    study, out = studies.load_study("repair"), tmp_path / "my results"
    where = card.whereabouts(study, "data", "audited", weights, results.table([]), out)
    native_form.export(loading.new_classifier(tiny, 3), tiny, CLASSES, 64, out / where["folder"])
    exec(where["loading"], pasted := {})
    long, as_audited = pasted["classify"](["word " * 900, "word " * 62])
    assert long == as_audited and str(tmp_path) not in where["loading"]


def test_every_documented_pipeline_cuts_texts_as_the_audit_did():
    pages = " ".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    calls = re.findall(r"pipeline\(.text-classification[^)]*\)", pages)
    assert calls and all("truncation=True" in call for call in calls)
