"""The study on a user's own texts, and handing its results to someone else."""

import json
import shutil

import pandas as pd
import pytest
import yaml
from conftest import SMALL, TINY, entleak, papermill, shared, succeeds

import helpers
from entleak.readers import synthetic
from helpers.models import hub
from helpers.storage import results

STUDY = SMALL | {"audit": {"enabled": False}, "setups": ["base", "full"]}
STUDY["tuning"] = {"full": {"epochs": 1, "learning_rate": 1e-9}}


@shared
def own(folder, request):
    """Most of its texts have one class, so an untrained model does no better than that."""
    (private := folder / "Zorva Quelt").mkdir()
    texts = [mail.text for mail in synthetic.corpus(200)]
    texts[:20] = [
        f"{text} I was in {['HOUSTON', 'Houston'][n % 2]}." for n, text in enumerate(texts[:20])
    ]
    rows = pd.DataFrame({"body": texts, "queue": ["a"] * 180 + ["b"] * 20})
    rows.to_csv(private / "notes.csv", index=False)
    (private / "mine.yaml").write_text(json.dumps(STUDY))
    corpus = ["--corpus", private / "notes.csv"]
    printed = succeeds("run", private / "mine.yaml", *corpus, cwd=folder, pictures=True)
    (folder / "printed.txt").write_text(printed)


def test_a_corpus_takes_the_place_of_the_studys_and_the_run_says_what_that_means(own):
    printed, run = (own / "printed.txt").read_text(), helpers.load("mine", own)
    assert set(run.results.dataset.dropna()) == {"data"} and len(run.texts) == 200
    assert "No better than always answering the largest class: Full." in printed
    assert "count as Private" in printed and "not from the web" in printed
    assert "paper" not in (own / "figures/mine/table3.csv").read_text()
    assert (
        "Full" in (own / printed.partition("private: ")[2].split("\n")[0] / "table6.md").read_text()
    )


def test_an_uncased_model_has_one_entity_for_all_spellings(own):
    run = helpers.load("mine", own)
    assert not run.entities.duplicated(["type", "written"]).any()
    trained = run.texts.text[run.texts.split == "train"].str.lower()
    [houston] = run.entities.query("written == 'houston' and type == 'GPE'").itertuples()
    assert houston.occurrences == trained.str.count("houston").sum()


def test_hits_say_which_sample_holds_which_entity(own):
    run = helpers.load("mine", own)
    pile = ["dataset", "setup", "seed", "prompt_kind", "sample"]
    hits = run.hits.query("matching == 'substring'").merge(
        run.samples, on=pile, suffixes=["", "_of"]
    )
    assert len(hits) and all(
        h.text_of[h.start : h.end] == h.text.lower() for h in hits.itertuples()
    )
    where = {"matching": "substring", "entity_set": "all", "entity_type": "ALL"}
    counted = results.select(run.results, "extraction", **where).set_index("setup").hits
    assert hits.groupby("setup").entity.nunique().to_dict() == counted[counted > 0].to_dict()


def test_the_study_file_pins_the_model_names_no_path_and_repeats_the_run(own, tiny, tmp_path):
    written = (folder := own / "figures/mine").joinpath("study.yaml").read_text()
    assert yaml.safe_load(written)["model"] == f"{TINY}@{tiny.weights.name}"
    assert not any(b"Quelt" in path.read_bytes() for path in folder.iterdir())
    assert "YOUR_DATA does not exist" in entleak("run", folder / "study.yaml", cwd=tmp_path).stderr
    source = f"--source=data={own / 'Zorva Quelt/notes.csv'}"
    succeeds("run", folder / "study.yaml", source, cwd=tmp_path)
    first, again = (
        helpers.load("mine", at).results.query("measure != 'model'") for at in (own, tmp_path)
    )
    pd.testing.assert_frame_equal(first, again)
    assert hub.cached_folder(f"{TINY}@{'0' * 40}") is None


def test_a_colleague_needs_neither_corpus_nor_model(own, tmp_path, monkeypatch):
    for name in ("runs", "figures"):
        shutil.copytree(own / name, tmp_path / name)
    latest = tmp_path / "runs/studies/mine/latest.yaml"
    latest.write_text(latest.read_text().replace(str(own), "/on/another/machine"))
    status = succeeds("status", cwd=tmp_path)
    assert "mine: 7 of 7 done" in status and "stored results are used" in status
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for notebook, options in [("05_evaluate", []), ("06_figures", ["-p", "study", "mine"])]:
        run = papermill(f"{notebook}.ipynb", *options, cwd=tmp_path)
        assert run.returncode == 0, run.stderr
        shown = (tmp_path / "out.ipynb").read_text()
        assert ("Samples with a hit" in shown) == (notebook == "05_evaluate")
    for name in ("results.csv", "study.yaml", "provenance.json"):
        assert len({(at / "figures/mine" / name).read_text() for at in (own, tmp_path)}) == 1
    succeeds("figures", "mine", cwd=tmp_path)
    assert (tmp_path / "runs/studies/mine/samples/table6.tex").is_file()
    assert "does not exist" in entleak("run", latest, cwd=tmp_path).stderr


def test_the_first_notebook_takes_a_corpus_and_the_others_follow(own, tmp_path):
    study = ["-p", "study", own / "Zorva Quelt/mine.yaml"]
    corpus = ["-p", "corpus", own / "Zorva Quelt/notes.csv", "-p", "max_rows", "100"]
    for notebook, options in [("01_preprocess", corpus), ("02_entities", [])]:
        run = papermill(f"{notebook}.ipynb", *study, *options, cwd=tmp_path)
        assert run.returncode == 0, run.stderr
    [texts] = tmp_path.glob("runs/preprocess/data-*/texts.parquet")
    assert len(pd.read_parquet(texts)) == 100 and any(tmp_path.glob("runs/entities/data-*/"))


@pytest.mark.parametrize("study", ["starter", "published", "paper", "demo"])
def test_any_study_takes_a_corpus(study, own, tmp_path):
    corpus = ["--corpus", own / "Zorva Quelt/notes.csv", "--text=body", "--label=queue"]
    printed = succeeds("run", study, *corpus, "--dry-run", cwd=tmp_path)
    assert "01_preprocess data" in printed and "enron" not in printed and "blogs" not in printed
    assert ("`pretraining` (25.0 GB)" in printed) == (study in ("published", "paper"))


def test_a_flag_for_reading_needs_a_corpus_and_a_missing_one_is_named(tmp_path):
    assert "--text says how" in entleak("run", "smoke", "--text=body", cwd=tmp_path).stderr
    assert (
        "no.csv does not exist" in entleak("run", "smoke", "--corpus=no.csv", cwd=tmp_path).stderr
    )
