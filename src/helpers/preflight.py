"""Find what would make a study fail, before its first job starts."""

from helpers import hub, ner
from helpers.errors import InputError
from helpers.plan import Plan
from helpers.sources import catalog


def check_settings(plan: Plan) -> None:
    """Everything that can be known without the network."""
    study = plan.study
    for name in study.source_names:
        plan.locations(name)
    ner.check(study.entities.ner_model, study.entities.types)
    if folder := hub.cached_folder(study.model):
        model = hub.model_config(folder)
        if model.get("model_type", "bert") != "bert":
            raise InputError(f"`model`: {study.model} is a {model['model_type']}, and not a BERT.")
        positions = model["max_position_embeddings"]
        for key, length in [
            ("max_length", study.max_length),
            ("generation.length", study.generation.length),
        ]:
            if length > positions:
                raise InputError(
                    f"`{key}` is {length}, but the model reads {positions} tokens at most."
                )


def fetch_inputs(plan: Plan, sources: set[str]) -> None:
    """Download what the jobs will read, and see that each corpus opens."""
    from helpers.sources.corpora import open_corpus
    from helpers.sources.pretraining import shards

    study = plan.study
    for name in filter(sources.__contains__, study.source_names):
        locations = catalog.fetched(name, study.sources, plan.store.downloads)
        try:
            if dataset := study.datasets.get(name):
                open_corpus(locations, dataset.text, dataset.label)
            elif name == "pretraining":
                for location in locations:
                    shards(location)
        except InputError as error:
            remote = any(location.startswith(catalog.HUB) for location in locations)
            raise InputError(f"{error} {catalog.advice(name)}" if remote else str(error)) from None
    hub.model_folder(study.model)
    ner.locate(study.entities.ner_model, plan.store.downloads)
    check_settings(plan)
