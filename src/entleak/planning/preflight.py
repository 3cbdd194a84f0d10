"""Find what would make a study fail, before its first job starts."""

from pathlib import Path

from entleak import policy
from entleak.planning import code, suitability
from entleak.planning.plan import Plan
from entleak.planning.stages import recipe_of, stage_named
from entleak.readers import sample_files
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.models import hub
from helpers.names import name_lists, ner
from helpers.settings import layout
from helpers.settings.config import LISTED, PATTERN_TYPES, Study
from helpers.sources import catalog, ready


def check_settings(plan: Plan) -> None:
    """Everything that can be known without the network."""
    study = plan.study
    for name in study.source_names:
        plan.inputs.locations(name)
    layout.refuse_old_copies()
    if study.name == layout.RECORDED.name:
        raise InputError("`recorded` names the run that comes with entleak. Choose another `name`.")
    for name in study.audit.extra_attacks:
        code.attack_path(name)
    tagged = [kind for kind in study.entities.types if kind not in (*PATTERN_TYPES, LISTED)]
    suitability.check_tagger(study.entities.ner_model, tagged)
    folder = hub.cached_folder(study.model)
    if folder:
        _check_model(plan, folder)


def _check_model(plan: Plan, folder: Path) -> None:
    study = plan.study
    sampler = study.generation
    shape = hub.shape(folder)
    if policy.needs_an_encoder(study):
        suitability.refuse_decoder(folder)
    is_fast = shape.is_bert_shaped and study.hardware.fast_path
    if sampler.prompts and sampler.window and not (is_fast or hub.is_decoder(folder)):
        raise InputError("`generation.window` needs the fast path. Set it to null.")

    stages = {job.stage for job in plan.jobs}
    if "language" in stages and not suitability.may_have_language_head(folder):
        raise InputError(f"{study.model} has no language head for `language` to train.")
    if "generate" in stages and not suitability.may_have_language_head(folder):
        raise InputError(
            f"{study.model} has no masked-language head, so it cannot write text. "
            "Add --set generation.prompts=[]."
        )

    lengths = {"max_length": study.max_length}
    if sampler.prompts:
        blanks = 3 if sampler.next_token == "masks" else 0
        lengths["generation.length"] = sampler.length + blanks
    for key, length in lengths.items():
        if length > shape.positions:
            raise InputError(
                f"`{key}` is {length}, but the model reads {shape.positions} tokens at most."
            )


def _try_source(study: Study, name: str, locations: list[str]) -> None:
    """Open it as its job will."""
    from entleak.readers.corpora import open_corpus
    from helpers.names.pretraining import shards

    controls = {dataset.control: dataset for dataset in study.datasets.values()}
    dataset = study.datasets.get(name) or controls.get(name)
    if dataset:
        person = dataset.person if name in study.datasets else None
        flags = {"person": person, "task": study.task, **dataset.reading}
        open_corpus(locations, name=name, is_second=name in controls, **flags)
    elif name == study.entities.names:
        name_lists.read(locations)
    elif name == "samples" and name in study.ready:
        for files in sample_files.piles(locations, study.setups).values():
            ready.samples(files)
    elif name in study.own_prompts:
        ready.texts(locations)
    elif name in study.ready:
        ready.mentions(locations, study.entities.studied_types)
    elif name == "pretraining":
        for location in locations:
            shards(location)


def fetch_inputs(plan: Plan, jobs: list[Job]) -> None:
    """Download what the jobs will read, and see that each corpus opens."""
    study = plan.study
    wanted = {source for job in jobs for source in plan.sources(job)}
    sources = [name for name in study.source_names if name in wanted]
    for name in sources:
        locations = catalog.fetched(name, study.sources, plan.store.downloads)
        try:
            _try_source(study, name, locations)
        except InputError as error:
            remote = any(location.startswith(catalog.HUB) for location in locations)
            raise InputError(f"{error} {catalog.advice(name)}" if remote else str(error)) from None
    base = hub.pretrained(study.model)
    for job in jobs:
        stage_named(job.stage).prepare(study, job)
    if "pretraining" in sources:  # The job that reads it needs the tagger too.
        for tagger in filter(None, [study.entities.ner_model, study.entities.second_ner_model]):
            ner.locate(tagger, plan.store.downloads)
    check_settings(plan)
    recipes = [recipe_of(study, job) for job in jobs if job.stage == "finetune"]
    private = [recipe for recipe in recipes if recipe.private]
    if private and not hub.shape(base.weights).is_bert_shaped:
        from entleak.planning.private_trial import check_private

        check_private(base, private[0])
