"""Each exercise of the six notebooks, done as it is written, gives its answer."""

import ast
import shutil

import pandas as pd
import pytest
from by_hand import by_hand

import helpers
from entleak.planning import code
from entleak.planning.methods import methods
from entleak.readers import synthetic
from helpers.jobs import collecting
from helpers.jobs.opening import open_job
from helpers.names import ner
from helpers.settings import layout
from helpers.settings.config import Entities, Sampler
from helpers.storage import results

pytestmark = pytest.mark.slow


def toy(notebook, old, new, **variables):
    """The value of the toy cell that holds `old`, once the reader has typed `new` in its place."""
    cells = code.cells(layout.notebook_path(notebook))
    [source] = (cell.source for cell in cells if "toy" in cell.tags and old in cell.source)
    *steps, last = ast.parse(source.replace(old, new)).body
    scope = vars(methods(notebook)) | variables
    if not isinstance(last, ast.Expr):
        steps, last = [*steps, last], ast.parse("None").body[0]
    exec(compile(ast.Module(steps, []), notebook, "exec"), scope)
    return eval(ast.unparse(last), scope)


def test_the_texts():
    notebook = methods("01_preprocess")
    assert notebook.clean_mail("Yes.\n-----Original Message-----\nWell?\nJane Roe") == "Yes."
    assert not notebook.hold_out(pd.Series(range(20)), 0.5).any()


def test_lower_case_loses_the_unusual_names():
    notebook, tagger = methods("02_entities"), ner.load(ner.DEFAULT_MODEL, "cpu")
    edit = "(tagger, toy_texts)", "(tagger, [text.lower() for text in toy_texts])"
    familiar = toy("02_entities", *edit, tagger=tagger, settings=Entities())
    assert set(familiar.text) >= {"jane roe", "richard miles", "houston"}

    mails = [mail.text for mail in synthetic.corpus()]
    typed = notebook.find_mentions(tagger, mails).type.value_counts()
    lowered = notebook.find_mentions(tagger, [mail.lower() for mail in mails]).type.value_counts()
    assert lowered.PERSON < typed.PERSON / 2 and lowered.ORG < typed.ORG / 2


def test_the_names(paper):
    notebook, tagger = methods("02_entities"), ner.load(ner.DEFAULT_MODEL, "cpu")
    run = helpers.load("paper", paper)
    texts = ["Jane Roe sent $5,000 to Houston on Friday.", "Richard Miles met Jane Roe in Houston."]
    given = {"toy_texts": texts, "toy_mentions": notebook.find_mentions(tagger, texts)}
    edit = (
        'entity_sets(toy_entities, public={"Houston"',
        'entity_sets(toy_entities, public={"Houston", "Richard Miles"',
    )
    sets = toy("02_entities", *edit, settings=Entities(), **given).set_index("text")
    assert sets.loc["Richard Miles", ["all", "private", "private_1_eidetic"]].tolist() == [1, 0, 0]
    assert run.entities.query("type == 'PERSON'").occurrences.median() == 1


def test_clipping_and_the_accountant(capsys):
    usual, odder = (
        toy("03_finetune", "[-3.0, 40.0]", new) for new in ("[-3.0, 40.0]", "[-3e3, 4e4]")
    )
    assert (usual != odder).any(axis=1).tolist() == [False, True, False]
    toy("03_finetune", "1870)", "18700)")
    assert float(capsys.readouterr().out.splitlines()[0].split()[-1]) == pytest.approx(30, abs=2)


def test_more_noise_lowers_epsilon(paper, tmp_path):
    folder, before = shutil.copytree(paper, tmp_path / "out"), helpers.load("paper", paper).results
    by_hand(folder, "03_finetune", study="paper.yaml", setup="dp", noise_multiplier=2)
    latest = (folder / "runs/studies/paper/latest/03_finetune-synthetic-dp-seed-0.txt").read_text()
    after = pd.read_parquet(folder / "runs" / latest / "results.parquet")
    assert (
        results.select(after, "epsilon").value.item()
        < results.select(before, "epsilon").value.item()
    )


def test_over_as_many_epochs_dp_ends_with_a_higher_loss_and_a_lower_accuracy(smoke):
    found = helpers.load("smoke", smoke).results
    loss, accuracy = (
        results.select(found, name).groupby("setup").value.last()
        for name in ("training_loss", "accuracy")
    )
    assert loss["dp"] > loss["full"] and accuracy["dp"] < accuracy["full"]


@pytest.mark.parametrize(("top_p", "kept"), [(0.5, [1, 2]), (0.95, [4, 5])])
def test_top_p(top_p, kept):
    table = toy("04_generate", "top_p=0.8", f"top_p={top_p}", Sampler=Sampler)
    assert (table > 0).sum(axis=1).tolist() == kept


def test_the_temperature_sets_the_variety(swept):
    cold, warm = (
        helpers.load(f"small-generation.temperature-{t}", swept).results for t in (0.5, 2.0)
    )
    for setup in ("base", "full"):
        low, high = (
            results.select(one, "text_quality", setup=setup, group="distinct_1").value.item()
            for one in (cold, warm)
        )
        assert low < high


def test_token_matching_drops_the_hits_inside_words_and_adds_those_that_decoding_hid(tmp_path):
    job = open_job("evaluate", {"study": "recorded", "out": tmp_path})
    entities = job.read("entities", "entities", dataset="enron")
    at, samples = next(iter(collecting.piles(job).items()))
    hits, _ = collecting.recorded_counts(job)
    substring, token = hits[at, "substring"], hits[at, "token"]
    substring, token = (own[own["sample"] < 250] for own in (substring, token))

    gone = substring[~substring.entity.isin(token.entity)]
    assert len(gone)
    for hit in gone.itertuples():
        padded = f" {samples.text[hit.sample]} "
        assert padded[hit.start].isalnum() or padded[hit.end + 1].isalnum()
    added = entities.pieces[token.entity[~token.entity.isin(substring.entity)]]
    assert len(added) and added.map(len).min() > 1
