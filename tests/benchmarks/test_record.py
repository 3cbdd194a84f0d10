"""The recorded run goes on from its committed files alone."""

import shutil

import pandas as pd
import pytest
import record
from conftest import succeeds, warm_kernel, with_small_study
from ledger import Ledger, Pile

from helpers.errors import InputError
from helpers.sources import synthetic
from helpers.storage import results

STUDY = ["small.yaml", "--set=setups=[base,full]", "--set=generation.shard_size=12"]


def extraction(path):
    rows = results.read_csv(path).query("setup != 'dp'")
    rows = rows[rows.measure.isin(["extraction", "extraction_over_base"])]
    places = ["measure", "setup", "matching", "entity_set", "entity_type"]
    return rows.set_index(places)[["hits", "value", "low", "high"]].sort_index()


def test_counts_from_two_machines_add_up_to_the_pipelines(small, tmp_path, monkeypatch):
    counts, first = tmp_path / "counts", shutil.copytree(small, tmp_path / "first")
    (second := tmp_path / "second").mkdir()
    for folder, samples in [(first, 24), (with_small_study(second), 48)]:
        monkeypatch.chdir(folder)
        with warm_kernel():
            record.main([*STUDY, f"--set=generation.samples={samples}", f"--into={counts}"])
    expected = extraction(small / "figures/small/results.csv")
    assert expected.hits.sum() > 0 and expected.loc["extraction_over_base"].size
    pd.testing.assert_frame_equal(extraction(counts / "results.csv"), expected)
    assert len(pd.read_csv(counts / "counts/shards.csv")) == 2 * 48 // 12
    with pytest.raises(InputError, match="`sampler` is not what"), warm_kernel():
        changes = ["--set=generation.samples=60", "--set=generation.top_k=5"]
        record.main([*STUDY, *changes, f"--into={counts}"])


def test_bases_kept_samples_are_scored_on_the_blogs_without_being_drawn_again(
    small, tmp_path, monkeypatch
):
    monkeypatch.chdir(folder := shutil.copytree(small, tmp_path / "run"))
    mails = pd.DataFrame(map(vars, synthetic.corpus(300)))
    (folder / "blogs").mkdir()
    for number, (label, own) in enumerate(mails.groupby("label")):
        posts = "".join(f"<date>01,May,2004</date><post>{text}</post>" for text in own.text)
        (folder / f"blogs/{number}.male.30.{label}.Leo.xml").write_text(f"<Blog>{posts}</Blog>")
    (folder / "blogs.yaml").write_text(
        "extends: small.yaml\ndatasets: {blogs: {}}\naudit: {enabled: false}\n"
    )
    options = ["--set=setups=[base]", "--set=generation={shard_size: 24, length: 96}"]
    with warm_kernel():
        record.main(["small.yaml", *options, "--into=counts"])
        before = results.read_csv(folder / "counts/results.csv")
        record.main(["blogs.yaml", *options, "--into=counts", "--source=blogs=blogs"])
    succeeds("run", "blogs.yaml", *options, "--source=blogs=blogs", cwd=folder)

    after = results.read_csv(folder / "counts/results.csv")
    blogs = after.dataset.eq("blogs").fillna(False)
    pd.testing.assert_frame_equal(after[~blogs].reset_index(drop=True), before)
    assert set(after[blogs].entity_set.dropna()) == {"all"}
    results.write_csv(after[blogs], folder / "counted.csv")
    expected = extraction(folder / "figures/blogs/results.csv").query("entity_set == 'all'")
    assert expected.hits.sum() > 0
    pd.testing.assert_frame_equal(extraction(folder / "counted.csv"), expected)
    assert len(pd.read_csv(folder / "counts/counts/shards.csv")) == 2
    assert not list(folder.glob("counts/shown/blogs*"))


@pytest.mark.parametrize("writers", ["abb", "baa"])
def test_of_a_model_trained_twice_the_one_that_wrote_most_is_scored(writers, tmp_path):
    ledger, accuracy = Ledger(tmp_path), {"a": 0.5, "b": 0.6}
    for model, value in accuracy.items():
        scores = results.table([{"setup": "dp", "measure": "accuracy", "value": value}])
        ledger.keep_results(f"03_finetune-enron-dp-seed-0-{model * 12}", scores)
    for at, model in enumerate(writers):
        ledger.note_shard(
            "enron", Pile("dp", 0, "naive"), range(at, at + 1), [], {"model": model * 12}
        )
    assert results.select(ledger.job_results(), "accuracy").value.tolist() == [accuracy[writers[1]]]


def test_a_pile_ends_at_its_first_missing_shard(tmp_path):
    ledger, pile = Ledger(tmp_path), Pile("dp", 0, "naive")
    tallies = {"substring": pd.DataFrame({"samples": [1], "first": [0]})}
    for start, counted in [(0, 10), (20, 10), (10, 30)]:
        ledger.keep_tally("enron", pile, range(start, start + 10), tallies)
        assert ledger.piles("enron") == {pile: counted}


@pytest.mark.parametrize(
    ("substring", "token"), [([], []), ([], [3]), ([0, 7, 500_000], []), ([0, 4, 9], [2, 4])]
)
def test_a_tally_comes_back_as_it_was_kept(substring, token, tmp_path):
    ledger, pile, numbers = Ledger(tmp_path), Pile("dp", 0, "naive"), range(250, 500)
    tallies = {
        matching: pd.DataFrame(
            [(entity, 1 + at, 2 * at) for at, entity in enumerate(entities)],
            columns=["entity", "samples", "first"],
            dtype=int,
        ).set_index("entity")
        for matching, entities in {"substring": substring, "token": token}.items()
    }
    ledger.keep_tally("enron", pile, numbers, tallies)
    for matching, kept in tallies.items():
        pd.testing.assert_frame_equal(ledger.tally("enron", pile, numbers, matching), kept)
