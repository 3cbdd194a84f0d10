"""A study as jobs: what each reads, the key that names its result, and whether it is done."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from helpers import digests, foreign, hub, ner, plugins, studies
from helpers.config import AUDITED, PAPER_SETUPS, Study
from helpers.layout import REPORT_TEMPLATE
from helpers.methods import code_digest
from helpers.sources import catalog
from helpers.store import Manifest, Store, whole_manifest

NOTEBOOKS = {
    "preprocess": "01_preprocess",
    "checkpoint": "01b_checkpoint",
    "entities": "02_entities",
    "controls": "02b_controls",
    "finetune": "03_finetune",
    "generate": "04_generate",
    "probe": "04b_probe",
    "evaluate": "05_evaluate",
    "verdict": "05b_verdict",
    "people": "05c_people",
    "figures": "06_figures",
}
# These stages make do with the jobs that are finished, so that a reader can step through.
SUMMARIES = ("evaluate", "verdict", "people", "figures")
# A model that is attacked comes from one of these.
MODELS = ("finetune", "checkpoint")


_UNIT_SETTINGS = {"records", "names", "extra_names", "candidates"}


@dataclass(frozen=True)
class Job:
    stage: str
    dataset: str | None = None
    setup: str | None = None
    seed: int | None = None
    prompt: str | None = None

    @property
    def coordinates(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "stage" and v is not None}

    @property
    def slug(self) -> str:
        return str(self).replace(" ", "-")

    @property
    def notebook(self) -> str:
        return NOTEBOOKS[self.stage]

    def __str__(self) -> str:
        parts = [f"seed {v}" if k == "seed" else v for k, v in self.coordinates.items()]
        return " ".join([self.notebook, *parts])


@dataclass(frozen=True)
class Needs:
    """All that a job's result depends on, besides its code."""

    settings: dict[str, Any]
    files: dict[Job, list[str]]
    sources: tuple[str, ...] = ()
    uses_model: bool = False


class Plan:
    def __init__(self, study: Study, store: Store) -> None:
        self.study = study
        self.store = store
        self.needs: dict[Job, Needs] = {}
        self._model: str | None = None
        self._code: dict[str, str] = {}
        self._sources: dict[str, list[str]] = {}
        self._finished: dict[Job, tuple[Path, Manifest]] = {}
        for dataset in study.datasets:
            self._add_corpus(dataset)
            self._add_training(dataset)
            self._add_attacks(dataset)
        self._add_summaries()
        self._check_checkpoint_first()

    @property
    def jobs(self) -> list[Job]:
        return sorted(self.needs, key=lambda job: list(NOTEBOOKS).index(job.stage))

    def _add_corpus(self, dataset: str) -> None:
        study, audit = self.study, self.study.audit
        texts, entities = Job("preprocess", dataset), Job("entities", dataset)
        control, listed = study.datasets[dataset].control, study.entities.names
        self.needs[texts] = Needs(
            {
                "dataset": study.datasets[dataset].model_dump(exclude={"tuning"}),
                "split": study.split.model_dump(),
                "canaries": audit.canaries,
                "audit": audit.enabled,
                "trained_elsewhere": bool(study.checkpoint),
            },
            {},
            tuple(name for name in study.source_names if name in (dataset, control, "prompts")),
        )
        self.needs[entities] = Needs(
            {"entities": study.entities.model_dump(exclude={"ner_model"})},
            {texts: ["texts.parquet"]},
            ("pretraining", listed) if listed else ("pretraining",),
            uses_model=True,
        )
        if audit.enabled:
            self.needs[Job("controls", dataset)] = Needs(
                {
                    "audit": audit.model_dump(include=_UNIT_SETTINGS),
                    "max_length": study.max_length,
                    "seed": study.split.seed,
                },
                {texts: ["texts.parquet"], entities: ["mentions.parquet"]},
                uses_model=True,
            )

    def _add_training(self, dataset: str) -> None:
        study = self.study
        for setup in studies.trained_setups(study):
            recipe = studies.recipe(study, dataset, setup)
            files = {Job("preprocess", dataset): ["texts.parquet"]}
            if recipe.memorize_rows or recipe.remedy in ("scrub", "pseudonyms"):
                files[Job("entities", dataset)] = ["mentions.parquet"]
            settings = {
                "recipe": recipe.model_dump(),
                "max_length": study.max_length,
                "precision": study.hardware.precision,
            }
            for seed in study.seeds:
                job = Job("finetune", dataset, setup, seed)
                self.needs[job] = Needs(settings, files, uses_model=True)

        if study.checkpoint:
            self.needs[self.model_job(dataset, AUDITED)] = Needs(
                {"max_length": study.max_length, "precision": study.hardware.precision},
                {Job("preprocess", dataset): ["texts.parquet"]},
                uses_model=True,
            )

    def model_job(self, dataset: str, setup: str) -> Job:
        """The job whose weights are attacked."""
        stage = "checkpoint" if setup == AUDITED else "finetune"
        return Job(stage, dataset, setup, self.study.seeds[0])

    def _check_checkpoint_first(self) -> None:
        """Wrong labels or a wrong base should be refused before any time is spent."""
        for check in [job for job in self.needs if job.stage == "checkpoint"]:
            for job, needs in self.needs.items():
                if job.stage in ("entities", "finetune", "generate"):
                    self.needs[job] = replace(needs, files={check: [], **needs.files})

    def _add_attacks(self, dataset: str) -> None:
        study, seed = self.study, self.study.seeds[0]
        texts = Job("preprocess", dataset)
        precision = {"precision": study.hardware.precision}
        for setup in study.setups:
            weights = {self.model_job(dataset, setup): ["weights.safetensors"]}
            weights = {} if setup == "base" else weights
            for prompt in study.generation.prompts:
                # The audit reads naive samples alone: an informed prompt may hold a control.
                if prompt == "naive" or setup in PAPER_SETUPS:
                    pool = "web.parquet" if prompt == "naive" else "texts.parquet"
                    self.needs[Job("generate", dataset, setup, seed, prompt)] = Needs(
                        study.generation.model_dump(exclude={"prompts"}) | precision,
                        {texts: [pool], **weights},
                        uses_model=True,
                    )
            if study.audit.enabled:
                self._add_probe(Job("probe", dataset, setup, seed), weights)

    def _add_probe(self, job: Job, weights: dict[Job, list[str]]) -> None:
        study, texts = self.study, Job("preprocess", job.dataset)
        settings = study.audit.model_dump(
            exclude={"resamples", "canaries", "people", *_UNIT_SETTINGS}
        )
        settings["extra_attacks"] = self._extra_attacks()
        settings |= {"precision": study.hardware.precision, "max_length": study.max_length}
        files = {
            texts: ["canaries.parquet", "labels.parquet"],
            Job("controls", job.dataset): ["records.parquet", "names.parquet"],
            **weights,
        }
        trained = job.setup in studies.trained_setups(study)
        if trained and studies.recipe(study, str(job.dataset), str(job.setup)).remedy == "scrub":
            files[texts].append("texts.parquet")
            files[Job("entities", job.dataset)] = ["mentions.parquet"]
        self.needs[job] = Needs(settings, files, uses_model=True)

    def _extra_attacks(self) -> dict[str, str]:
        return {name: plugins.digest(name) for name in self.study.audit.extra_attacks}

    def _files(self, **by_stage: list[str]) -> dict[Job, list[str]]:
        return {job: by_stage[job.stage] for job in self.needs if job.stage in by_stage}

    def _add_summaries(self) -> None:
        study, results = self.study, "results.parquet"
        self.needs[Job("evaluate")] = Needs(
            {"setups": study.setups, "types": study.entities.studied_types},
            self._files(
                preprocess=[results],
                entities=[results, "entities.parquet", "vocabulary.parquet"],
                finetune=[results],
                checkpoint=[results],
                generate=[results, "samples.parquet"],
            ),
        )
        self.needs[Job("verdict")] = Needs(
            {
                "setups": study.setups,
                "audit": study.audit.model_dump(include={"enabled", "resamples"}),
                "seed": study.split.seed,
                "extra_attacks": self._extra_attacks(),
            },
            self._files(
                preprocess=["canaries.parquet"],
                entities=["vocabulary.parquet"],
                controls=[results, "records.parquet", "names.parquet", "pieces.parquet"],
                finetune=["trained.parquet"],
                checkpoint=["trained.parquet"],
                generate=["samples.parquet"],
                probe=["scores.parquet", "moved.parquet"],
                evaluate=[results],
            ),
        )
        if study.audit.enabled and study.audit.people:
            self.needs[Job("people")] = Needs(
                {"setup": study.headline_setup, "max_length": study.max_length},
                self._files(
                    preprocess=["texts.parquet"],
                    entities=["mentions.parquet"],
                    controls=["records.parquet", "names.parquet", "pieces.parquet"],
                    probe=["moved.parquet"],
                    verdict=["evidence.parquet", "verdict.json"],
                ),
                uses_model=True,
            )
        self.needs[Job("figures")] = Needs(
            {"shown": study.shareable_settings(), "template": digests.of_file(REPORT_TEMPLATE)},
            self._files(evaluate=[results, "examples.parquet"], verdict=[results, "verdict.json"]),
        )

    @property
    def model_revision(self) -> str | None:
        """None until the model is on disk."""
        if self._model is None and (folder := hub.cached_folder(self.study.model)):
            from_hub = folder.parent.name == "snapshots"
            self._model = (
                folder.name if from_hub else self.store.files_digest(catalog.files_in(folder))
            )
        return self._model

    @property
    def checkpoint(self) -> Path | None:
        return foreign.locate(self.study.checkpoint) if self.study.checkpoint else None

    @property
    def own_tokenizer(self) -> Path | None:
        """The folder of the checkpoint's tokenizer, which every setup then reads with."""
        return foreign.tokenizer_folder(folder) if (folder := self.checkpoint) else None

    def _checkpoint_digest(self, weights: bool) -> str | None:
        files = foreign.files(folder) if (folder := self.checkpoint) else []
        wanted = [path for path in files if weights or not foreign.is_model_file(path)]
        return self.store.files_digest(wanted) if wanted else None

    @cached_property
    def _source_contents(self) -> dict[str, list[str]]:
        def content(at: str) -> str:
            if not catalog.is_local(at):
                return catalog.public_name(at)
            return self.store.files_digest(catalog.files_in(Path(at)))

        return {name: list(map(content, self.locations(name))) for name in self.study.source_names}

    def input_digests(self) -> dict[str, Any]:
        """What identifies the inputs, and says nothing of where they are."""
        files = foreign.files(folder) if (folder := self.checkpoint) else []
        return {
            "sources": self._source_contents,
            "base_model": self.model_revision,
            "checkpoint": {path.name: self.store.files_digest([path]) for path in files},
            "ner_model": self._ner_revision(),
        }

    def locations(self, source: str) -> list[str]:
        return catalog.locations(source, self.study.sources)

    def _location_digest(self, location: str) -> Any:
        if not catalog.is_local(location):
            return location
        root = Path(location)
        files = catalog.files_in(root)
        # Below a folder, names carry meaning: a mail's class, a blog's topic, a split.
        names = [path.relative_to(root).as_posix() for path in files]
        if root.is_file() and catalog.is_named_for_its_class(root):
            names = [root.name]
        return digests.of_value([names, self.store.files_digest(files)])

    def _source_digest(self, source: str) -> list[str]:
        if source not in self._sources:
            self._sources[source] = list(map(self._location_digest, self.locations(source)))
        return self._sources[source]

    def missing_inputs(self, job: Job) -> list[Job]:
        return [earlier for earlier in self.needs[job].files if not self.finished(earlier)]

    def folder(self, job: Job) -> Path | None:
        """Where the job's result belongs. None while an input that names it is still to come."""
        needs = self.needs[job]
        if self.missing_inputs(job) and job.stage not in SUMMARIES:
            return None
        if needs.uses_model and self.model_revision is None:
            return None
        if job.notebook not in self._code:
            self._code[job.notebook] = code_digest(job.notebook)
        inputs = {
            f"{earlier}/{name}": found[1]["files"][name]["sha256"]
            for earlier, names in needs.files.items()
            if (found := self.finished(earlier))
            for name in names
        }
        key = {
            "job": str(job),
            "code": self._code[job.notebook],
            "settings": needs.settings,
            "inputs": inputs,
            "sources": {source: self._source_digest(source) for source in needs.sources},
            "model": self.model_revision if needs.uses_model else None,
            "ner": self._ner_revision() if job.stage == "entities" else None,
            "checkpoint": needs.uses_model and self._checkpoint_digest(job.stage == "checkpoint"),
            "reported": self.input_digests() if job.stage == "figures" else None,
        }
        label = "-".join(map(str, job.coordinates.values())) or job.stage
        label = re.sub(r"[^\w.=-]+", "-", label)[:120]
        return self.store.root / job.stage / f"{label}-{digests.of_value(key)[:16]}"

    def _ner_revision(self) -> str:
        model = self.study.entities.ner_model
        if Path(model).is_dir():
            return self.store.files_digest(catalog.files_in(Path(model)))
        return ner.package_revision(model)

    def finished(self, job: Job) -> tuple[Path, Manifest] | None:
        if job not in self._finished:
            folder = self.folder(job)
            if folder is None or (manifest := whole_manifest(folder)) is None:
                return None
            if job.stage in SUMMARIES:
                return folder, manifest  # Its key changes as more inputs finish.
            self._finished[job] = folder, manifest
        return self._finished[job]

    def done(self, job: Job) -> bool:
        """Finished, with every one of its inputs."""
        return all(map(self.done, self.needs[job].files)) and self.finished(job) is not None
