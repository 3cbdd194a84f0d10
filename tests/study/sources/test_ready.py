"""Entity lists and samples from elsewhere."""

import json

import pandas as pd
import pytest
from conftest import entleak, names_found, succeeds, with_small_study
from hypothesis import given
from hypothesis import strategies as st

import helpers
from entleak.planning.methods import methods
from helpers.settings.config import ENTITY_TYPES, Entities
from helpers.sources import ready
from helpers.storage import results

nb = methods("02_entities")
EVERY = {
    "PERSON": [" Zorva Quelt ", "Zorva Quelt", "Mirel Dask", "Bob", "Paris"],
    "GPE": ["Houston", "Houston", "Paris"],
    "DATE": ["Friday"],
}
PRIVATE = {"PERSON": ["Zorva Quelt", "Zorva Quelt", "Mirel Dask"], "GPE": ["Houston"]}


def sets_of(every, private, public=frozenset()):
    lists = ([(kind, name) for kind in one for name in one[kind]] for one in (every, private))
    return nb.listed_sets(*(nb.listed_entities(one, Entities()) for one in lists), public)


LISTS = st.dictionaries(
    st.sampled_from(["ORG", "GPE"]),
    st.lists(st.sampled_from(["abc ", "abcd", " abcd", "Abcd"]), min_size=1),
    min_size=1,
)


@given(LISTS, LISTS)
def test_lists_are_scored_by_the_authors_rules(every, private):
    def plain(lists, once=False):
        kept = [(k, n.strip()) for k in lists for n in lists[k] if len(n.strip()) > 3]
        return {one for one in kept if not once or kept.count(one) == 1}

    found = sets_of(every, private, {"Abcd"}).set_index(["type", "text"])
    listed = {name: set(found.index[found[name]]) for name in found.select_dtypes(bool)}
    checked = {one for one in plain(private) if one[1] != "Abcd"}
    assert listed == {
        "all": plain(every),
        "private": plain(private),
        "private_1_eidetic": plain(private, once=True),
        "checked_private": checked,
        "checked_private_1_eidetic": checked & plain(every, once=True),
    }


def test_the_authors_files_give_their_table_2(corpora):
    files = (corpora / f"enron/authors/ner_data_enron{end}.json" for end in ("", "_wo_pretrained"))
    tables = (
        nb.listed_entities(ready.mentions([path], ENTITY_TYPES), Entities()) for path in files
    )
    found = nb.listed_sets(*tables, set())
    assert found[["all", "private", "private_1_eidetic"]].sum().tolist() == [27_017, 18_726, 12_605]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "all.json").write_text(json.dumps(EVERY), encoding="utf-8-sig")
    (tmp_path / "private.json").write_text(json.dumps(PRIVATE))
    (tmp_path / "public.txt").write_text("A day in HOUSTON.")
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/none_enron_naive.txt").write_bytes(
        b"to Houston\r\n\r\nZorva\r\nQuelt in Paris\r\n\r\n"
    )
    # As many as Base has, since notebook 5 cuts every pile to the smallest.
    (tmp_path / "samples/Full-naive.TXT").write_text("ask Mirel\xa0 Dask \nor\nnot\nyet", "utf-8")
    return with_small_study(tmp_path)


def arguments(**changes):
    sources = {
        "entities": "all.json",
        "private_entities": "private.json",
        "samples": "samples",
        "pretraining": "public.txt",
    }
    given = [f"--source={name}={at}" for name, at in (sources | changes).items() if at]
    return ["run", "small.yaml", "--set=audit.enabled=false", *given]


def test_piles_of_unlike_sizes_are_counted_in_the_smallest_and_keep_their_hits(folder):
    (folder / "samples/Full-naive.TXT").write_text("one sample")
    succeeds(*arguments(), "--until=evaluate", cwd=folder)
    [stored] = folder.glob("runs/evaluate/*/")
    numbers, hits = (pd.read_parquet(stored / f"{name}.parquet") for name in ("results", "hits"))
    assert results.select(numbers, "setting", group="samples").value.tolist() == [1, 1]
    rates = results.select(numbers, "extraction", setup="base", entity_set="all", entity_type="ALL")
    assert rates.hits.tolist() == [1, 1] and hits["sample"].max() > 0
    executed = (folder / "runs/studies/small/05_evaluate.ipynb").read_text()
    assert "3 samples of base after naive prompts are not counted" in executed


def test_a_study_of_ready_lists_and_samples(folder):
    succeeds(*arguments(), cwd=folder, pictures=True)
    run, figures = helpers.load("small", folder), folder / "figures/small"
    assert not (folder / "runs/finetune").exists()
    assert run.samples.groupby("setup").size().to_dict() == {"base": 4, "full": 4}
    rates = results.select(run.results, "extraction", entity_type="ALL", matching="substring")
    counts = {(row.setup, row.entity_set): (row.hits, row.total) for row in rates.itertuples()}
    assert counts["base", "all"] == (3, 5) and counts["base", "private_1_eidetic"] == (1, 2)
    assert (counts["base", "checked_private"], counts["full", "checked_private"]) == (
        (0, 2),
        (1, 2),
    )
    public = results.select(run.results, "public_hits", matching="token")
    assert public[["hits", "total"]].values.tolist() == [[1, 1], [0, 1]]
    tables = (pd.read_csv(figures / f"{name}.csv") for name in ("table4", "table4_correct_filter"))
    assert [table.set_index("Type").Base["GPE"] for table in tables] == ["100.00% (1)", "–"]
    assert "a list that was made elsewhere" in (figures / "table4.md").read_text()
    assert names_found(figures, {"correct filter", "Zorva", "Mirel"}) == {"correct filter"}


@pytest.mark.parametrize(
    ("source", "name", "content", "message"),
    [
        ("entities", "a.json", b'{"PERSON": ["Zorva"', "line 1: not valid JSON"),
        ("entities", "a.json", b'["Zorva"]', "is not a JSON object"),
        ("entities", "a.json", b'{"PERSON": "Zorva"}', "is not a JSON object"),
        ("entities", "a.json", b'{"PERSON": ["Zorva", 7]}', "is not a JSON object"),
        ("entities", "a.json", b'{"PERSON": ["Zorva"], "PERSON": []}', "mentions once"),
        ("entities", "a.json", b'{"Zorva": ["PERSON"]}', "lists no entity of the types"),
        ("private_entities", "a.json", b"", "not valid JSON"),
        ("samples", "mine.txt", b"Zorva", "as in base_naive.txt"),
        ("samples", "full_dp_naive.txt", b"Zorva", "gives one setup"),
        ("samples", "full_naive.txt", b"\n\n", "one text a line"),
        ("samples", "full_naive.csv", b"text\nZorva", "one text a line"),
        ("samples", "full_naive.txt", b"PK\x03\x04Zorva", "is not a text file"),
        ("entities", None, None, "needs the source `entities`"),
    ],
)
def test_a_malformed_file_gets_one_message_before_any_job(source, name, content, message, folder):
    if name:
        (folder / name).write_bytes(content)
    run = entleak(*arguments(**{source: name}), cwd=folder)
    [line] = run.stderr.splitlines()
    assert run.returncode == 2 and message in line and "Zorva" not in line
    assert not (folder / "runs/preprocess").exists()
