"""The record of an attack, and what it takes to add one."""

import json
import re
import shutil

import nbformat
import pandas as pd
import pytest
import torch
from conftest import succeeds

from entleak import plugins
from entleak.auditing.evidence import attacks
from entleak.auditing.evidence.attacks import Attack, Target
from entleak.planning import code
from entleak.planning.methods import methods
from helpers import InputError
from helpers.settings import layout

ON_THE_WEIGHTS = """
@ATTACKS.add("How far did the stillest of its pieces move?", access="weights", units="names")
def least_movement(target: Target) -> list[float]:
    held = target.weights
    tuned, base = (one.get_input_embeddings().weight for one in (held.model, held.base))
    distance = (tuned - base).norm(dim=1)
    return [distance[list(pieces)].min().item() for pieces in target.names.pieces]
"""
LABEL_ONLY_AGAIN = """
ACCESS, UNITS = "labels", "records"

def score(target):
    answers = target.logits(target.records.tokens, target.records.row).argmax(-1)
    return list(answers.numpy() == target.records.label.to_numpy())
"""
WITH_A_RECORD = """
from helpers.plugins import Attack

def score(target):
    answers = target.logits(target.records.tokens, target.records.row).argmax(-1)
    return answers.numpy() == target.records.label.to_numpy()

ATTACK = Attack("twin", "Is it right?", "labels", "records", "none", "yes", score=score)
"""


@pytest.fixture(scope="module")
def added(smoke, tmp_path_factory):
    """`smoke` with one more cell in 04b_weights, and three plug-ins."""
    out = shutil.copytree(smoke, tmp_path_factory.mktemp("added") / "out")
    succeeds("init", out)
    notebook = nbformat.read(path := out / "notebooks/audit/04b_weights.ipynb", 4)
    place = [cell.source[:15] for cell in notebook.cells].index("## The real run")
    notebook.cells.insert(place, nbformat.v4.new_code_cell(ON_THE_WEIGHTS))
    nbformat.write(notebook, path)
    (out / "params/attacks/own.py").write_text(LABEL_ONLY_AGAIN)
    (out / "params/attacks/twin.py").write_text(WITH_A_RECORD)
    succeeds("run", "smoke", "--set", "audit.extra_attacks=[certainty,own,twin]", cwd=out)
    return out


def entries(out, name):
    every = json.loads((out / "figures/smoke/verdict.json").read_text())["attacks"]
    return {test["setup"]: test for test in every if test["name"] == name}


def test_an_attack_on_the_weights_is_one_function_and_one_record(added):
    found, folder = entries(added, "least_movement"), added / "figures/smoke"
    assert {setup for setup, test in found.items() if test["leak"]} == {"full", "overfit", "mlm"}
    assert (found["full"]["access"], found["full"]["units"]) == ("weights", "names")
    assert "How far did the stillest of its pieces move?" in (folder / "report.html").read_text()
    table = pd.read_csv(folder / "attacks.csv").set_index(["Setup", "Attack"])
    assert table.Outcome["Full", "Least movement"] == "leak"
    people = pd.read_csv(
        next(p for p in added.glob("runs/people/*/people.csv") if "least_movement" in p.read_text())
    )
    assert people.least_movement.min() < 0.05


def test_an_attack_is_one_file_and_one_setting(added):
    own, built_in = entries(added, "own"), entries(added, "label_only")
    assert len(entries(added, "certainty")) == 6 and not entries(added, "certainty")["base"]["leak"]
    # Only `base` is scored with nothing taken out, as the built-in attack always is.
    assert own["base"]["effect"] == pytest.approx(built_in["base"]["effect"])
    assert own["full"]["effect"] != own["base"]["effect"]
    assert "An attack added by this study" in (added / "figures/smoke/report.html").read_text()


def test_the_example_plug_in_catches_the_positive_control(added):
    assert entries(added, "certainty")["overfit"]["leak"]


def test_a_plug_in_with_a_built_in_attacks_record_gets_its_numbers(added):
    twin, built_in = entries(added, "twin"), entries(added, "label_only")
    for key in ("effect", "low", "high", "p", "blind"):
        assert [test[key] for test in twin.values()] == [test[key] for test in built_in.values()]


@pytest.mark.parametrize("access", ["weights", "probabilities", "labels"])
def test_an_attack_is_handed_only_what_its_access_allows(access):
    units, logits, given = (
        pd.DataFrame({"text": ["a"], "member": True}),
        torch.tensor([[0.2, 3]]),
        [],
    )
    attack = Attack("a", "?", access, "records", score=lambda target: given.append(target) or [1])
    assert attack.ask(Target(units, units, lambda *_: logits, weights="held")).tolist() == [[1.0]]
    [target] = given
    assert "member" not in target.records and "member" not in target.names
    assert (target.weights == "held") == (access == "weights")
    assert target.logits([], []).tolist() == ([[0, 1]] if access == "labels" else logits.tolist())


@pytest.mark.parametrize("scores", [[1], [1, float("nan")]])
def test_bad_scores_are_refused(scores):
    units = pd.DataFrame({"text": ["a", "b"]})
    with pytest.raises(InputError, match="a finite score for each of 2 names"):
        Attack("a", "?", "weights", "names", score=lambda _: scores).ask(Target(units, units, None))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("own", LABEL_ONLY_AGAIN.replace('"labels"', '"logits"'), "`access`.*'probabilities'"),
        ("own", WITH_A_RECORD.replace('"yes"', '"no"'), "`hit_rule`"),
        ("own", 'ACCESS, UNITS = "labels", "names"', "must define the function `score`"),
        ("fill_in", LABEL_ONLY_AGAIN, "is one of ours"),
    ],
    ids=["access", "record", "no function", "name"],
)
def test_a_bad_plug_in_is_refused(name, source, message, tmp_path):
    succeeds("init", tmp_path)
    (tmp_path / f"params/attacks/{name}.py").write_text(source)
    with layout.using_copies(tmp_path), pytest.raises(InputError, match=message):
        plugins.with_extra(attacks.Attacks(), [name])


@pytest.mark.parametrize(
    ("test", "word"),
    [
        ({"leak": True, "p": 0.01, "blind": True}, "leak"),
        ({"p": 0.01, "blind": True}, "the two sides differ"),
        ({"blind": True, "degenerate": True}, "blind"),
        ({"blind": True, "access": "none"}, "no alarm"),
        ({"degenerate": True}, "degenerate text"),
        ({"blind": True, "applies": False}, "does not apply"),
        ({}, "no alarm"),
    ],
)
def test_outcome_words(test, word):
    assert attacks.outcome({"name": "a", "leak": False, "p": 0.5, "blind": False} | test) == word


def test_the_table_and_the_report_use_the_same_words(smoke):
    folder = smoke / "figures/smoke"
    tests = json.loads((folder / "verdict.json").read_text())["attacks"]
    assert pd.read_csv(folder / "attacks.csv").Outcome.tolist() == list(map(attacks.outcome, tests))
    shown = re.findall(r">([a-z ]+)(?:</strong>)?</td></tr>", (folder / "report.html").read_text())
    words = [attacks.outcome(test) for test in tests if test["setup"] == "full"]
    assert shown[: len(words)] == words


def test_nothing_downstream_names_an_attack():
    names = [*methods("04b_weights").ATTACKS, *methods("04c_outputs").ATTACKS]
    later = [layout.notebook_path(name) for name in ("05b_verdict", "05c_people", "06a_report")]
    sources = [cell.source for path in later for cell in code.cells(path)]
    both = [layout.PACKAGE, layout.PACKAGE.parent / "entleak"]
    files = [path for package in both for path in package.rglob("*.py")]
    sources += [path.read_text() for path in [*files, both[1] / "data/report.html"]]
    assert len(names) >= 6
    assert not [name for name in names for source in sources if f'"{name}"' in source]
