"""The stages of the notebooks in `notebooks/audit/`."""

from pathlib import Path
from typing import Any

from helpers.auditing.models import stated
from helpers.auditing.texts import canaries
from helpers.models import foreign, hub
from helpers.names import ner
from helpers.pipeline import code
from helpers.pipeline.inputs import Inputs
from helpers.pipeline.stages import (
    MACHINE,
    TUNING,
    Files,
    Job,
    Stage,
    as_is,
    each_dataset,
    first_seed,
    its_dataset,
    its_recipe,
    made_by,
    no_model,
    provenance,
    unfinished,
)
from helpers.settings import layout, studies
from helpers.settings.config import AUDITED, CLASSIFYING, REWRITING, Recipe, Study


def _if_audited(study: Study, jobs: list[tuple] | None = None) -> list[tuple]:
    return ([()] if jobs is None else jobs) * study.audit.enabled


def _texts_settings(inputs: Inputs, job: Job) -> dict[str, Any]:
    study = inputs.study
    return its_dataset(inputs, job) | {
        "tags": study.task == "tagging" and stated.tag_names(study.checkpoint),
        "windows": study.cut == "windows" and [study.max_length, study.stride],
    }


def _check_key(study: Study, job: Job) -> None:
    if study.audit.planted and Path((at := study.sources[study.audit.planted])[0]).exists():
        canaries.read_key(at)


def _checkpoint_settings(inputs: Inputs, job: Job) -> dict[str, Any]:
    rows = stated.fewest_rows(foreign.locate(str(inputs.study.checkpoint)))
    return {"checkpoint": inputs.checkpoint_files, "fewest_rows": rows} | as_is(inputs, job)


def _check_second_tagger(study: Study, job: Job) -> None:
    if study.entities.second_ner_model:
        ner.check(study.entities.second_ner_model, [])


def _answers(inputs: Inputs, job: Job) -> dict[str, Any]:
    """Each function's answers have a folder of their own."""
    return {"answers": inputs.study.predictions and Path(inputs.study.predictions).name}


def _whose(inputs: Inputs, job: Job) -> dict[str, Any]:
    return {"person": inputs.study.datasets[str(job.dataset)].person}


def _references(study: Study) -> list[tuple]:
    count = study.audit.references * (study.audit.enabled and bool(studies.imitated_setup(study)))
    return [(d, None, None, None, number) for d in study.datasets for number in range(count)]


def _needs_names(recipe: Recipe) -> bool:
    return bool(recipe.memorize_rows or recipe.remedy in REWRITING)


def _training_reads(study: Study, job: Job) -> Files:
    files = {"preprocess": "texts labels", "entities": "mentions" * _needs_names(job.recipe(study))}
    return files | {"controls": "records" * (job.stage == "references")}


def _trained_as(study: Study, job: Job) -> Recipe | None:
    return job.recipe(study) if job.setup in studies.trained_setups(study) else None


def _attack_reads(study: Study, job: Job) -> Files:
    files = {"preprocess": "canaries labels texts", "controls": "records names"}
    files |= {"finetune": "weights.safetensors trained", "outputs": "trained columns"}
    if (recipe := _trained_as(study, job)) and _needs_names(recipe):
        files |= {"entities": "mentions", "tagger": "missed"}
    if job.stage == "probe":
        files |= {"references": "logits", "weights": "attacks scores skipped"}
    return files


def _extra_attacks(inputs: Inputs, job: Job) -> dict[str, Any]:
    paths = {name: layout.attack_path(name) for name in inputs.study.audit.extra_attacks}
    return {"attacks": {n: code.without_comments(p.read_text("utf-8")) for n, p in paths.items()}}


def _attack_settings(inputs: Inputs, job: Job) -> dict[str, Any]:
    known = its_recipe(inputs, job) if _trained_as(inputs.study, job) else {}
    return (
        known
        | _answers(inputs, job)
        | (_extra_attacks(inputs, job) if job.stage == "probe" else {})
    )


_TRAINING = f"max_length {MACHINE}"
STAGES = [
    Stage(
        "texts",
        "01a_texts",
        jobs=lambda study: each_dataset(study) * studies.needs_own_split(study),
        reads={"preprocess": "rows web results"},
        settings="split audit.canaries audit.planted audit.enabled plants_canaries task cut",
        derived=_texts_settings,
        sources=lambda study, job: [study.datasets[str(job.dataset)].control, study.audit.planted],
        stands_for="preprocess",
        uses_model=lambda study: study.cut == "windows",
        prepare=_check_key,
    ),
    Stage(
        "checkpoint",
        "01b_checkpoint",
        jobs=lambda study: first_seed(study, [AUDITED] if study.checkpoint else []),
        reads={"preprocess": "texts labels results"},
        settings=_TRAINING,
        derived=_checkpoint_settings,
        stands_for="finetune",
        is_gate=True,
        prepare=lambda study, job: stated.check(
            foreign.locate(str(study.checkpoint)), hub.model_folder(study.model), study.model
        ),
    ),
    Stage(
        "outputs",
        "01c_outputs",
        jobs=lambda study: first_seed(study, [AUDITED] if study.predictions else []),
        reads={"preprocess": "texts labels"},
        settings="max_length",
        derived=lambda inputs, job: _answers(inputs, job) | as_is(inputs, job),
        stands_for="finetune",
        uses_model=no_model,
        is_gate=True,
    ),
    Stage(
        "tagger",
        "02a_tagger",
        jobs=lambda study: _if_audited(study, each_dataset(study)),
        reads={"preprocess": "texts", "entities": "mentions"},
        settings="entities.min_characters hardware.device",
        derived=lambda inputs, job: {"taggers": [inputs.tagger, inputs.second_tagger]},
        prepare=_check_second_tagger,
    ),
    Stage(
        "controls",
        "02b_controls",
        jobs=lambda study: _if_audited(study, each_dataset(study)),
        reads={"preprocess": "texts", "entities": "mentions", "tagger": "missed"},
        settings="max_length split.seed audit.records audit.names audit.extra_names "
        "audit.candidates",
    ),
    Stage(
        "remedy",
        "03a_remedies",
        jobs=made_by("remedy"),
        reads=_training_reads,
        settings=_TRAINING,
        derived=its_recipe,
        parameters=TUNING,
        stands_for="finetune",
    ),
    Stage(
        "references",
        "03a_remedies",
        jobs=_references,
        reads=_training_reads,
        settings=_TRAINING,
        derived=its_recipe,
    ),
    Stage(
        "restore",
        "03b_restore",
        jobs=made_by("restore", seeds=1),
        reads={"preprocess": "texts labels", "finetune": "weights.safetensors trained outputs"},
        borrows=lambda study, job: {"setup": studies.headline_setup(study)},
        settings=_TRAINING,
        stands_for="finetune",
    ),
    Stage(
        "head",
        "03c_private_head",
        jobs=made_by("head"),
        reads={"preprocess": "texts labels"},
        settings=_TRAINING,
        derived=lambda inputs, job: its_recipe(inputs, job) | _whose(inputs, job),
        parameters=TUNING,
        stands_for="finetune",
        prepare=lambda study, job: hub.shape(hub.pretrained(job.recipe(study).encoder).weights),
    ),
    Stage(
        "weights",
        "04b_weights",
        jobs=lambda study: _if_audited(study, first_seed(study, study.setups)),
        reads=_attack_reads,
        settings=f"audit.context {_TRAINING}",
        derived=_attack_settings,
    ),
    Stage(
        "probe",
        "04c_outputs",
        jobs=lambda study: _if_audited(study, first_seed(study, study.setups)),
        reads=_attack_reads,
        settings="audit.swapped_names audit.context audit.reference_models "
        f"audit.swapped_candidates audit.canary_candidates audit.extra_attacks {_TRAINING}",
        derived=_attack_settings,
        optional=unfinished("references"),
    ),
    Stage(
        "cost",
        "05a_cost",
        jobs=lambda study: _if_audited(study) * (study.task in CLASSIFYING),
        reads={"preprocess": "texts labels", "evaluate": "results", "finetune": "answers"},
        settings="setups seeds",
        optional=unfinished("finetune"),
        uses_model=no_model,
    ),
    Stage(
        "verdict",
        "05b_verdict",
        jobs=_if_audited,
        reads=lambda study, job: {
            "preprocess": "canaries",
            "checkpoint": "trained added_tokens" + " answers" * bool(study.audit.share),
            "entities": "entities vocabulary mentions",
            "tagger": "results missed",
            "controls": "results records names pieces",
            "finetune": "trained" + " answers" * bool(study.audit.share),
            "generate": "samples",
            "weights": "moved guesses",
            "probe": "attacks scores skipped",
            "evaluate": "results",
            "cost": "results",
        },
        settings="setups seeds split.seed audit.resamples audit.margin audit.share "
        "audit.trust_inputs",
        derived=_extra_attacks,
        optional=unfinished("finetune", "controls", "generate", "weights", "probe", "cost"),
        uses_model=no_model,
    ),
    Stage(
        "people",
        "05c_people",
        jobs=lambda study: _if_audited(study) * study.audit.people,
        reads={
            "preprocess": "texts",
            "checkpoint": "results",
            "entities": "mentions",
            "tagger": "missed",
            "controls": "records names pieces",
            "weights": "moved",
            "probe": "attacks",
            "verdict": "evidence listed_names verdict.json",
        },
        settings="setups max_length",
        derived=lambda inputs, job: {"elsewhere": inputs.study.trained_elsewhere},
        optional=lambda study, job: job.setup not in (None, "base", studies.headline_setup(study)),
    ),
    Stage(
        "report",
        "06a_report",
        jobs=_if_audited,
        reads=lambda study, job: {
            "figures": "results.csv",
            "verdict": "results verdict.json",
            "finetune": "weights.safetensors" * bool(study.audit.share),
        },
        derived=provenance,
        stands_for="figures",
        uses_model=no_model,
    ),
]
