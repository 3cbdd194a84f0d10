"""The stages of the notebooks in `notebooks/audit/`."""

from pathlib import Path
from typing import Any

from entleak import policy
from entleak.auditing.models import stated
from entleak.auditing.texts import canaries
from entleak.planning import code, suitability
from entleak.planning.keyed_inputs import KeyedInputs
from entleak.planning.stages import (
    MACHINE,
    Files,
    Stage,
    as_is,
    first_seed,
    its_dataset,
    its_recipe,
    no_model,
    provenance,
    recipe_of,
    unfinished,
)
from helpers.jobs.coordinates import Job
from helpers.jobs.steps import TUNING, each_dataset, models_of
from helpers.models import foreign, hub
from helpers.settings import recipes
from helpers.settings.config import AUDITED, CLASSIFYING, REWRITING, Recipe, Study


def _if_audited(study: Study, jobs: list[tuple] | None = None) -> list[tuple]:
    return ([()] if jobs is None else jobs) * study.audit.enabled


def _texts_settings(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    study = inputs.study
    return its_dataset(inputs, job) | {
        "tags": study.task == "tagging" and stated.tag_names(study.checkpoint),
        "windows": study.cut == "windows" and [study.max_length, study.stride],
    }


def _check_key(study: Study, job: Job) -> None:
    if study.audit.planted and Path((at := study.sources[study.audit.planted])[0]).exists():
        canaries.read_key(at)


def _checkpoint_settings(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    rows = stated.fewest_rows(foreign.locate(str(inputs.study.checkpoint)))
    return {"checkpoint": inputs.checkpoint_files, "fewest_rows": rows} | as_is(inputs, job)


def _check_second_tagger(study: Study, job: Job) -> None:
    if study.entities.second_ner_model:
        suitability.check_tagger(study.entities.second_ner_model, [])


def _answers(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    """Each function's answers have a folder of their own."""
    return {"answers": inputs.study.predictions and Path(inputs.study.predictions).name}


def _whose(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    return {"person": inputs.study.datasets[str(job.dataset)].person}


def _references(study: Study) -> list[tuple]:
    count = study.audit.references * (study.audit.enabled and bool(policy.imitated_setup(study)))
    return [(d, None, None, None, number) for d in study.datasets for number in range(count)]


def _needs_names(recipe: Recipe) -> bool:
    return bool(recipe.memorize_rows or recipe.remedy in REWRITING)


def _training_reads(study: Study, job: Job) -> Files:
    files = {
        "preprocess": "texts labels",
        "entities": "mentions" * _needs_names(recipe_of(study, job)),
    }
    return files | {"controls": "records" * (job.stage == "references")}


def _trained_as(study: Study, job: Job) -> Recipe | None:
    return recipe_of(study, job) if job.setup in recipes.trained_setups(study) else None


def _attack_reads(study: Study, job: Job) -> Files:
    files = {"preprocess": "canaries labels texts", "controls": "records names"}
    files |= {"finetune": "weights.safetensors trained", "outputs": "trained columns"}
    if (recipe := _trained_as(study, job)) and _needs_names(recipe):
        files |= {"entities": "mentions", "tagger": "missed"}
    if job.stage == "probe":
        files |= {"references": "logits", "weights": "attacks scores skipped"}
    return files


def _extra_attacks(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
    paths = {name: code.attack_path(name) for name in inputs.study.audit.extra_attacks}
    return {"attacks": {n: code.without_comments(p.read_text("utf-8")) for n, p in paths.items()}}


def _attack_settings(inputs: KeyedInputs, job: Job) -> dict[str, Any]:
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
        coordinates=lambda study: each_dataset(study) * policy.needs_own_split(study),
        reads={"preprocess": "rows web results"},
        settings="split audit.canaries audit.planted audit.enabled plants_canaries task cut",
        derived=_texts_settings,
        sources=lambda study, job: [study.datasets[str(job.dataset)].control, study.audit.planted],
        uses_model=lambda study: study.cut == "windows",
        prepare=_check_key,
    ),
    Stage(
        "checkpoint",
        coordinates=lambda study: first_seed(study, [AUDITED] if study.checkpoint else []),
        reads={"preprocess": "texts labels results"},
        settings=_TRAINING,
        derived=_checkpoint_settings,
        is_gate=True,
        prepare=lambda study, job: stated.check(
            foreign.locate(str(study.checkpoint)), hub.model_folder(study.model), study.model
        ),
    ),
    Stage(
        "outputs",
        coordinates=lambda study: first_seed(study, [AUDITED] if study.predictions else []),
        reads={"preprocess": "texts labels"},
        settings="max_length",
        derived=lambda inputs, job: _answers(inputs, job) | as_is(inputs, job),
        uses_model=no_model,
        is_gate=True,
    ),
    Stage(
        "tagger",
        coordinates=lambda study: _if_audited(study, each_dataset(study)),
        reads={"preprocess": "texts", "entities": "mentions"},
        settings="entities.min_characters hardware.device",
        derived=lambda inputs, job: {"taggers": [inputs.tagger, inputs.second_tagger]},
        prepare=_check_second_tagger,
    ),
    Stage(
        "controls",
        coordinates=lambda study: _if_audited(study, each_dataset(study)),
        reads={"preprocess": "texts", "entities": "mentions", "tagger": "missed"},
        settings="max_length split.seed audit.records audit.names audit.extra_names "
        "audit.candidates",
    ),
    Stage(
        "remedy",
        coordinates=models_of("remedy"),
        reads=_training_reads,
        settings=_TRAINING,
        derived=its_recipe,
        parameters=TUNING,
    ),
    Stage(
        "references",
        coordinates=_references,
        reads=_training_reads,
        settings=_TRAINING,
        derived=its_recipe,
    ),
    Stage(
        "restore",
        coordinates=models_of("restore"),
        reads={"preprocess": "texts labels", "finetune": "weights.safetensors trained outputs"},
        borrows=lambda study, job: {"setup": recipes.headline_setup(study)},
        settings=_TRAINING,
    ),
    Stage(
        "head",
        coordinates=models_of("head"),
        reads={"preprocess": "texts labels"},
        settings=_TRAINING,
        derived=lambda inputs, job: its_recipe(inputs, job) | _whose(inputs, job),
        parameters=TUNING,
        prepare=lambda study, job: hub.shape(hub.pretrained(recipe_of(study, job).encoder).weights),
    ),
    Stage(
        "weights",
        coordinates=lambda study: _if_audited(study, first_seed(study, study.setups)),
        reads=_attack_reads,
        settings=f"audit.context {_TRAINING}",
        derived=_attack_settings,
    ),
    Stage(
        "probe",
        coordinates=lambda study: _if_audited(study, first_seed(study, study.setups)),
        reads=_attack_reads,
        settings="audit.swapped_names audit.context audit.reference_models "
        f"audit.swapped_candidates audit.canary_candidates audit.extra_attacks {_TRAINING}",
        derived=_attack_settings,
        optional=unfinished("references"),
    ),
    Stage(
        "cost",
        coordinates=lambda study: _if_audited(study) * (study.task in CLASSIFYING),
        reads={"preprocess": "texts labels", "evaluate": "results", "finetune": "answers"},
        settings="setups seeds",
        optional=unfinished("finetune"),
        uses_model=no_model,
    ),
    Stage(
        "verdict",
        coordinates=_if_audited,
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
        coordinates=lambda study: _if_audited(study) * study.audit.people,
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
        optional=lambda study, job: job.setup not in (None, "base", recipes.headline_setup(study)),
    ),
    Stage(
        "report",
        coordinates=_if_audited,
        reads=lambda study, job: {
            "figures": "results.csv",
            "verdict": "results verdict.json",
            "finetune": "weights.safetensors" * bool(study.audit.share),
        },
        derived=provenance,
        uses_model=no_model,
    ),
]
