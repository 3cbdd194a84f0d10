"""The recorded run, as notebooks 5 and 6 open it: all of its numbers, and some of its samples."""

import json
import lzma
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.errors import InputError
from helpers.pipeline import code
from helpers.pipeline.job import OpenJob, open_job, store_of, study_name
from helpers.pipeline.live import History
from helpers.pipeline.parameters import check_names
from helpers.pipeline.plan import Plan
from helpers.pipeline.stages import Job
from helpers.settings import layout, studies
from helpers.settings.config import PAPER_SETUPS
from helpers.storage import digests, results, store

PILE = ["dataset", "setup", "seed", "prompt"]


def open_job_or_recorded(stage: str, parameters: Mapping[str, Any]) -> OpenJob:
    where = store_of(parameters)
    if study_name(parameters.get("study"), where) != layout.RECORDED.name:
        return open_job(stage, parameters)
    layout.refuse_old_copies()
    check_names(Job(stage).record, set())
    if parameters.get("corpus"):
        raise InputError(
            "The recorded run has its own corpus. Name another study, such as starter."
        )
    where.create()
    return RecordedJob(stage, where)


def _shown_samples() -> tuple[dict[Job, pd.DataFrame], pd.DataFrame, pd.DataFrame]:
    """The samples, the entities that are marked in them, and a vocabulary of their word pieces."""
    files = (lzma.decompress(path.read_bytes()) for path in layout.RECORDED.glob("shown/*.json.xz"))
    shown = sorted(
        map(json.loads, files),
        key=lambda one: (one["prompt"] != "naive", PAPER_SETUPS.index(one["setup"]), one["seed"]),
    )
    numbers: dict[str, int] = {}

    def numbered(pieces: list[str]) -> list[int]:
        return [numbers.setdefault(piece, len(numbers)) for piece in pieces]

    piles = {
        Job("generate", *map(one.get, PILE)): pd.DataFrame(
            {
                "prompt": "",
                "tokens": [numbered(sample.split()) for sample in one["pieces"]],
                "text": one["texts"],
            }
        )
        for one in shown
    }
    marked = pd.concat(
        pd.DataFrame(one["entities"]).assign(dataset=one["dataset"]) for one in shown
    )
    # An entity that no sample spells out as a substring has an empty `written`.
    marked = marked.sort_values(["position", "written"]).drop_duplicates(
        ["dataset", "position"], keep="last"
    )
    entities = marked.assign(pieces=marked.pieces.map(numbered))
    pieces, special = pd.Series(list(numbers)), {piece for one in shown for piece in one["special"]}
    vocabulary = {"piece": pieces, "continues": pieces.str.startswith("##")}
    return piles, entities, pd.DataFrame(vocabulary | {"special": pieces.isin(special)})


class RecordedJob(OpenJob):
    """It reads what came with entleak, and so needs no model, corpus or network."""

    def __init__(self, stage: str, where: store.Store) -> None:
        self.recorded_results = results.read_csv(layout.RECORDED / "results.csv")
        self._piles, self._entities, self._vocabulary = _shown_samples()
        values = studies.read_study("recording", Path(), from_params=True)
        self.study = studies.study_from(values, "The recorded run", ["name=recorded"], [], Path())
        self.plan, self.job = Plan(self.study, where), Job(stage)
        self._history = History(code.cells(layout.notebook_path(self.job.notebook)))

    def __repr__(self) -> str:
        return f"{self.job}, of the recorded run"

    @property
    def edited(self) -> list[str]:
        return []

    @property
    def folder(self) -> Path:
        folder = self.plan.store.home(self.study.name) / self.job.stage
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def public_digests(self) -> dict[str, Any]:
        return dict(json.loads((layout.RECORDED / "counts/inputs.json").read_bytes()))

    def _manifests(self) -> list[store.Manifest]:
        return []

    def tables(self, stage: str, table: str, **coordinates: Any) -> dict[Job, pd.DataFrame]:
        return self._piles if table == "samples" else {}

    def read(self, stage: str, table: str, **coordinates: Any) -> pd.DataFrame:
        if table == "entities":
            own = self._entities[self._entities.dataset == coordinates["dataset"]]
            return own.reset_index(drop=True)
        firsts = [{**at.coordinates, "text": one.text[0]} for at, one in self._piles.items()]
        found = {"vocabulary": self._vocabulary, "examples": pd.DataFrame(firsts)}
        return found.get(table, self.recorded_results)

    def finish(self, **tables: pd.DataFrame) -> None:
        """Only the exhibits are written. The recorded numbers stay as they are."""
        self.stored, figures = self.folder, self.plan.store.figures(self.study.name)
        if self.job.stage == "figures":
            drawn = {path.name: path for path in self.folder.glob("*.*")}
            for name, path in (drawn | {"results.csv": layout.RECORDED / "results.csv"}).items():
                target = figures / name
                is_same = target.is_file() and digests.of_file(target) == digests.of_file(path)
                if name != "verdict.json" and not is_same:
                    with store.atomic(target) as temporary:
                        shutil.copyfile(path, temporary)
            print(f"The exhibits are in {figures.relative_to(self.plan.store.out)}")
