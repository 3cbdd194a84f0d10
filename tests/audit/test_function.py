"""`helpers.audit` of a model that is only a function."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from warm import warm_kernel

import helpers
from entleak.readers import synthetic

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A third of the labels are random, and only memory can learn those."""
    folder, rng = tmp_path_factory.mktemp("function"), np.random.default_rng(0)
    mails = pd.DataFrame(map(vars, synthetic.corpus(400)))[["text", "label"]]
    mails["label"] = mails.label.where(rng.random(400) > 1 / 3, rng.permutation(mails.label))
    mails = mails.sample(frac=1, random_state=0)
    mails[:200].to_csv(folder / "train.csv", index=False)
    mails[200:].to_csv(folder / "control.csv", index=False)
    return folder


def fitted(classifier, folder):
    train = pd.read_csv(folder / "train.csv")
    return make_pipeline(TfidfVectorizer(), classifier).fit(train.text, train.label)


@pytest.fixture(scope="module")
def model(folder):
    return fitted(LogisticRegression(C=1000, max_iter=500), folder)


def audit(folder, predict, **options):
    with chdir(folder), warm_kernel():
        return helpers.audit(
            "train.csv", control="control.csv", predict=predict, quick=True, **options
        )


def test_a_leak_is_found_and_a_failure_halfway_loses_no_answer(folder, model):
    batches = []

    def predict(texts):
        if len(batches) == 6 and not failed:
            raise ConnectionError
        batches.append(texts)
        return model.predict_proba(texts)

    failed = False
    with pytest.raises(ConnectionError):
        audit(folder, predict, batch_size=50)
    failed = True
    found = audit(folder, predict, batch_size=50)
    access = found.details["access"]
    assert found.verdict == access["probabilities"]["verdict"] == "leak"
    assert max(map(len, batches)) == 50 and found.calls == len(batches) - 6
    # Only the first batch is asked again, to see that the function is still the same.
    assert batches.pop(6) == batches[0]
    asked = [text for batch in batches for text in batch]
    assert len(asked) == len(set(asked))
    assert "weights" not in {
        one["access"] for one in found.details["attacks"] if one["setup"] == "audited"
    }
    assert "not tested" in found.report.read_text()


def test_labels_alone_can_leak_and_clear_nothing_else(folder):
    found = audit(folder, fitted(KNeighborsClassifier(1), folder).predict)
    own = {
        one["name"]: one["leak"] for one in found.details["attacks"] if one["setup"] == "audited"
    }
    assert found.verdict == "leak" and own == {"label_only": True}


def test_a_class_that_only_a_ready_splits_test_file_has_is_left_out(folder, model, tmp_path):
    (split := tmp_path / "split").mkdir()
    pd.read_csv(folder / "train.csv").to_csv(split / "train.csv", index=False)
    held_out = pd.read_csv(folder / "control.csv")
    held_out.loc[:3, "label"] = "a new class"
    held_out.to_csv(split / "test.csv", index=False)
    with warm_kernel():
        few = {"setups": ["base", "audited"], "audit.swapped_names": 10}
        found = helpers.audit(
            split,
            predict=lambda texts: model.predict_proba(texts),
            quick=True,
            out=tmp_path,
            settings=few,
        )
    assert found.verdict == "leak"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:, :2], "the shape"),
        (lambda rows: rows[1:], "the shape"),
        (lambda rows: rows * np.nan, "NaN"),
        (np.log, "such as logits"),
        (lambda rows: ["other"] * len(rows), "not among the 4"),
        (lambda rows: None, "It must give a label"),
        (lambda rows: rows[:, ::-1], "in another order"),
    ],
)
def test_bad_output_is_named(spoil, message, folder, model):
    with pytest.raises(helpers.InputError, match=message):
        audit(folder, lambda texts: spoil(model.predict_proba(texts)))
