"""Find what would make a study fail, before its first job starts."""

from helpers import foreign, hub, ner
from helpers.config import PATTERN_TYPES
from helpers.errors import InputError
from helpers.plan import Plan
from helpers.sources import catalog


def check_settings(plan: Plan) -> None:
    """Everything that can be known without the network."""
    study = plan.study
    for name in study.source_names:
        plan.locations(name)
    tagged = [kind for kind in study.entities.types if kind not in PATTERN_TYPES]
    ner.check(study.entities.ner_model, tagged)
    checkpoint = plan.checkpoint
    if folder := hub.cached_folder(study.model):
        positions = hub.shape(folder).positions
        if checkpoint:
            foreign.check(checkpoint, folder, study.model)
        lengths = {"max_length": study.max_length}
        if study.generation.prompts:
            blanks = 3 * (study.generation.next_token == "masks")
            lengths["generation.length"] = study.generation.length + blanks
        for key, length in lengths.items():
            if length > positions:
                raise InputError(
                    f"`{key}` is {length}, but the model reads {positions} tokens at most."
                )


def fetch_inputs(plan: Plan, sources: set[str]) -> None:
    """Download what the jobs will read, and see that each corpus opens."""
    from helpers.sources.corpora import open_corpus
    from helpers.sources.pretraining import shards

    study = plan.study
    controls = {dataset.control: dataset for dataset in study.datasets.values()}
    for name in filter(sources.__contains__, study.source_names):
        locations = catalog.fetched(name, study.sources, plan.store.downloads)
        try:
            if dataset := study.datasets.get(name) or controls.get(name):
                open_corpus(locations, dataset.text, dataset.label, name)
            elif name == "pretraining":
                for location in locations:
                    shards(location)
        except InputError as error:
            remote = any(location.startswith(catalog.HUB) for location in locations)
            raise InputError(f"{error} {catalog.advice(name)}" if remote else str(error)) from None
    hub.model_folder(study.model)
    ner.locate(study.entities.ner_model, plan.store.downloads)
    check_settings(plan)
