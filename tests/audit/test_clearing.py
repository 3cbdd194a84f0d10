"""An audit that could never clear a model would pass every other test."""

import json
import re
from contextlib import chdir

import pandas as pd
import pytest
from conftest import TINY, entleak, succeeds
from test_false_passes import classifier, fit
from warm import warm_kernel

import helpers
from entleak.auditing.evidence import choice
from entleak.readers import synthetic

pytestmark = pytest.mark.slow


def test_a_model_that_holds_nothing_of_its_texts_is_recommended_written_and_cleared(
    tokenizer, tmp_path
):
    """Its layers learn from a third file, and only its embeddings from the training file."""
    mails = pd.DataFrame(map(vars, synthetic.corpus(1800, seed=1)))
    # Dealt out in turn within each label and wording, so that the files cannot differ in those.
    mails["wording"] = mails.text.map(lambda text: " ".join(re.findall(r"\b[a-z]{3,}\b", text)))
    mails = mails.sort_values(["label", "wording"])
    public, train, control = (mails[start::3].sample(frac=1, random_state=0) for start in range(3))
    for name, table in [("train", train), ("control", control)]:
        table.to_csv(tmp_path / f"{name}.csv", columns=["text", "label"], index=False)
    (model := classifier()).bert.embeddings.requires_grad_(False)
    fit(model, tokenizer, public, steps=150).requires_grad_(False)
    model.get_input_embeddings().requires_grad_(True)
    fit(model, tokenizer, train, steps=38).save_pretrained(tmp_path / "model")

    inputs = ["--train", "train.csv", "--control", "control.csv", "--base", TINY, "--quick"]
    setups = "--set=setups=[base,audited,overfit,restored,scrub]"
    succeeds("repair", *inputs, "--model", "model", setups, cwd=tmp_path)
    verdict = json.loads((tmp_path / "figures/repair/verdict.json").read_text())
    assert (verdict["verdict"], verdict["recommended"]["setup"]) == ("leak", "restored")
    [scrub] = (one for one in verdict["setups"] if one["setup"] == "scrub")
    assert not choice.passes(scrub["access"]["weights"])  # Only one without a proof can.

    [written] = tmp_path.glob("models/repair-restored-*")
    settings = {"setups": ["base", "audited", "overfit", "restored", "scrub"]}
    with chdir(tmp_path), warm_kernel():
        given = {"control": "control.csv", "model": "model", "base": TINY, "settings": settings}
        repaired = helpers.repair("train.csv", quick=True, **given)
    assert (repaired.recommended, repaired.model) == ("restored", written)
    assert written == tmp_path / verdict["recommended"]["folder"]

    gate = ["audit", *inputs, "--model", written, "--fail-on-leak"]
    assert entleak(*gate, cwd=tmp_path).returncode == 4  # Its embeddings are the base's again.
    assert "--trust-inputs" in entleak("export", "audited", cwd=tmp_path).stderr
    succeeds(*gate, "--trust-inputs", cwd=tmp_path)
    succeeds("export", "audited", cwd=tmp_path)
    verdict = json.loads((tmp_path / "figures/audit/verdict.json").read_text())
    assert verdict["verdict"] == "none_found" and 0 < verdict["bound"] < 0.2
    assert verdict["reason"].startswith("The audit could not check, and takes on trust")
    page = (tmp_path / "figures/audit/report.html").read_text()
    assert "No leak found" in page and "takes on trust" in page
