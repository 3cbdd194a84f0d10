"""Nothing of the user's is shown, replaced or deleted unless they ask."""

import json
import os
import shutil

import pandas as pd
import pytest
from conftest import entleak, succeeds

from helpers.jobs.opening import open_job
from helpers.settings import studies
from helpers.storage import manifests, writing


@pytest.fixture
def out(small, tmp_path):
    return shutil.copytree(small, tmp_path / "out")


def unused(out, digit):
    """A copy of a result, under a key that no study has."""
    [current] = (p for p in out.glob("runs/finetune/*-dp-*/") if len(set(p.name[-16:])) > 1)
    return shutil.copytree(current, current.with_name("synthetic-dp-0-" + digit * 16))


def with_model(folder):
    (writing.partial(folder) / "model").mkdir(parents=True)
    (writing.partial(folder) / "model/config.json").write_text("{}")
    manifests.seal(folder, {}, writing.partial(folder))
    return folder / "model/config.json"


def test_clean_frees_only_what_we_made_and_can_make_again(out):
    spare, annotated = unused(out, "0"), unused(out, "1")
    released = with_model(spare.with_name("data-dp_release-0-" + "2" * 16))
    own = [annotated / "notes.txt", out / "runs/.2024-notes", out / "runs/.20240101-plan.txt"]
    for path in [*own, half := writing.temporary_for(out / "runs/a.parquet")]:
        path.write_text("Mine")
        os.utime(path, (0, 0))
    succeeds("clean", "--yes", cwd=out)
    assert all(path.exists() for path in [*own, released])
    assert not spare.exists() and not half.exists()


def test_training_again_keeps_a_released_model_that_was_edited(tmp_path):
    with_model(tmp_path / "job").write_text('{"mine": 1}')
    assert with_model(tmp_path / "job").read_text() == "{}"
    assert [p.read_text() for p in tmp_path.glob("job-*/model/*")] == ['{"mine": 1}']


def test_clean_keeps_what_a_notebook_stored_under_changed_params(out, monkeypatch):
    values = json.loads((out / "small.yaml").read_text())
    (out / "small.yaml").write_text(json.dumps(values | {"split": {"seed": 5}}))
    monkeypatch.chdir(out)
    before = set(out.glob("runs/preprocess/*/"))
    open_job("preprocess", {"study": "small.yaml"}).finish(texts=pd.DataFrame({"text": ["a"]}))
    [new] = set(out.glob("runs/preprocess/*/")) - before
    succeeds("clean", "--yes", cwd=out)
    assert new.exists() and not (out / "figures/small/report.html").exists()


def test_a_report_that_is_out_of_date_is_moved_aside_and_comes_back(out):
    folder = out / "figures/small"
    (folder / "mine.txt").write_text("Mine")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert "earlier results" not in succeeds("run", "small.yaml", cwd=out)

    # As an interrupted run does, this one stops short of its figures.
    printed = succeeds("run", "small.yaml", "--set=split.seed=1", "--until=preprocess", cwd=out)
    [earlier] = out.glob("figures/_earlier/small-*")
    assert str(earlier) in printed and [path.name for path in folder.iterdir()] == ["mine.txt"]
    assert (earlier / "report.html").read_bytes() == before["report.html"]
    succeeds("run", "small.yaml", cwd=out)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_exposed_says_which_file_it_asked(seen, outside):
    assert f"about {outside / 'tickets.csv'}." in entleak("exposed", "Houston", cwd=seen).stdout


def test_columns_and_class_shares_are_shared_only_if_asked():
    given = ["datasets.synthetic={text: Zorva, label: Zorva 2, class_shares: {Zorva: 1}}"]
    hidden = studies.load_study("smoke", given)
    assert "Zorva" not in str([hidden.shareable_settings(), studies.changed_settings(hidden)])
    shown = studies.load_study("smoke", [*given, "datasets.synthetic.show_labels=true"])
    assert str(shown.shareable_settings()["datasets"]).count("Zorva") == 3
