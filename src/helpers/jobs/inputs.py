"""Digests of what a study reads from outside: its sources, its models and its tagger."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from helpers.models import foreign, hub
from helpers.names import ner, token_classifier
from helpers.settings.config import Study
from helpers.sources import catalog, download, hub_datasets
from helpers.storage.store import Store


def pretrained_of(study: Study) -> hub.Pretrained:
    own = foreign.tokenizer_folder(foreign.locate(study.checkpoint)) if study.checkpoint else None
    return hub.pretrained(study.model, own, task=study.task, cut=study.cut)


class Inputs:
    def __init__(self, study: Study, store: Store) -> None:
        self.study = study
        self._digest = store.files_digest
        self._downloads = store.downloads

    @property
    def model(self) -> str | None:
        """None until the model is on disk."""
        folder = hub.cached_folder(self.study.model)
        if folder is None:
            return None
        return folder.name if hub.revision(folder) else self._digest(catalog.files_in(folder))

    def revision(self, model: str) -> str:
        if Path(model).is_dir():
            return self._digest(catalog.files_in(Path(model)))
        folder = hub.cached_folder(model)
        return f"{model}@{folder.name if folder else 'not downloaded'}"

    def tagger_revision(self, model: str) -> str:
        if Path(model).is_dir() or token_classifier.is_named_by(model):
            return self.revision(model)
        return ner.package_revision(model)

    @property
    def tagger(self) -> str:
        return self.tagger_revision(self.study.entities.ner_model)

    @cached_property
    def checkpoint_files(self) -> dict[str, str]:
        given = self.study.checkpoint
        files = foreign.files(foreign.locate(given)) if given else []
        return {path.name: self._digest([path]) for path in files}

    def model_digests(self) -> dict[str, Any]:
        digests: dict[str, Any] = {"base_model": self.model, "checkpoint": self.checkpoint_files}
        from_hub = self.study.checkpoint and hub.revision(Path(self.study.checkpoint))
        if from_hub:
            digests["checkpoint_revision"] = from_hub
        return digests

    def locations(self, source: str) -> list[str]:
        return catalog.locations(source, self.study.sources)

    def may_change(self, source: str, location: str) -> bool:
        """An address of the user's own texts or names that no checksum holds still."""
        is_own = source in self.study.own_sources
        return is_own and catalog.is_address(location) and "#sha256=" not in location

    def renew(self, source: str) -> None:
        """Ask what stands behind each remote location now, so that no old copy passes for new."""
        for location in self.locations(source):
            if location.startswith(catalog.HUB):
                hub_datasets.look_up(location, self._downloads, catalog.advice(source))
            elif self.may_change(source, location):
                download.renew(location, self._downloads, catalog.advice(source))

    def contents(self, sources: Iterable[str]) -> dict[str, list[str]]:
        """What identifies these sources, and says nothing of where they are."""
        return {source: list(map(self._content, self.locations(source))) for source in sources}

    def _content(self, location: str) -> str:
        location = str(hub_datasets.folder_of(location) or location)
        if not catalog.is_local(location):
            return catalog.public_name(location)
        return self._digest(catalog.files_in(Path(location)))
