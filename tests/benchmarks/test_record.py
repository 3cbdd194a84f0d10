"""What `tools/record.py` and `benchmarks/capitals.py` make of a finished, ordinary run."""

import shutil

import capitals
import pandas as pd
import pytest
import record

import helpers
from entleak.planning.methods import methods
from helpers.settings.layout import RECORDED
from helpers.storage import manifests, results


def test_a_run_is_recorded_whole_but_for_its_names_beside_the_other_corpora(paper, tmp_path):
    shutil.copytree(RECORDED / "counts", counts := tmp_path / "counts")
    for _ in range(2):  # The second time replaces the first.
        record.main(["paper", f"--out={paper}", f"--into={tmp_path}"])
    run, recorded = helpers.load("paper", paper), results.read_csv(tmp_path / "results.csv")
    assert set(recorded.dataset.dropna()) == {"synthetic", "enron", "blogs"}
    for measure in ("extraction", "accuracy", "memory_rate", "text_quality", "entities"):
        own, expected = (
            results.select(table, measure, dataset="synthetic").reset_index(drop=True)
            for table in (recorded, run.results)
        )
        assert len(own) and own.equals(expected), measure
    pointers = counts.glob("studies/recorded/latest/*.txt")
    assert all(manifests.whole_manifest(counts / pointer.read_text()) for pointer in pointers)

    entities = pd.read_parquet(counts / "entities/synthetic/entities.parquet")
    assert not {"text", "written"} & set(entities) and not entities.pieces.map(any).any()
    pile = counts / "generate/synthetic-base-0-naive"
    tally = pd.read_parquet(pile / "tally.parquet").query("matching == 'token'")
    hits = run.hits.query("setup == 'base' and matching == 'token'")
    expected = methods("05_evaluate").tally(hits)
    assert len(tally) and tally.set_index("entity")[["samples", "first"]].equals(expected)
    assert pd.read_parquet(pile / "samples.parquet").prompt.eq("").all()


def test_a_model_that_learnt_to_write_the_corpus_is_not_recorded(paper, tmp_path):
    figures = shutil.copytree(paper / "figures/paper", tmp_path / "figures")
    study = figures / "study.yaml"
    study.write_text(study.read_text().replace("- full\n", "- full\n- language\n"))
    with pytest.raises(helpers.InputError, match="learnt to write the corpus"):
        record.record(helpers.load("paper", paper), figures, tmp_path)


def test_each_band_of_prompts_is_counted_in_as_many_samples():
    entities = pd.DataFrame({"type": "GPE", "all": [True] * 4})
    prompts = pd.Series(["a b", "A B", "A b c", "A b c d e", "A B"])
    hits = pd.DataFrame({"sample": [1, 1, 2, 4], "entity": [0, 1, 1, 3]})
    table = results.table(capitals.by_capitals(entities, prompts, hits))
    assert results.select(table, "prompts_by_capitals").hits.tolist() == [1, 1, 1, 2]
    assert results.select(table, "extraction_by_capitals").hits.tolist() == [0, 0, 1, 2]
