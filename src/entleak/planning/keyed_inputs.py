"""The digests of outside inputs that go into a job's key."""

from functools import cached_property
from pathlib import Path
from typing import Any

from helpers.jobs.inputs import Inputs
from helpers.models import foreign
from helpers.settings.config import Study
from helpers.sources import catalog, download, hub_datasets
from helpers.storage import digests
from helpers.storage.store import Store


class KeyedInputs(Inputs):
    """Each input is looked at once, so that all of a plan's keys see it alike."""

    def __init__(self, study: Study, store: Store) -> None:
        super().__init__(study, store)
        self._model: str | None = None
        self._sources: dict[str, list[str]] = {}

    @property
    def model(self) -> str | None:
        self._model = self._model or super().model
        return self._model

    @property
    def second_tagger(self) -> str | None:
        model = self.study.entities.second_ner_model
        return self.tagger_revision(model) if model else None

    @property
    def tokenizer(self) -> dict[str, str]:
        """A checkpoint's own, which every setup then reads with."""
        files = self.checkpoint_files
        return {name: files[name] for name in files if not foreign.is_model_file(Path(name))}

    def renew(self, source: str) -> None:
        super().renew(source)
        self._sources.pop(source, None)

    def source(self, name: str) -> list[str]:
        if name not in self._sources:
            self._sources[name] = [self._location(name, at) for at in self.locations(name)]
        return self._sources[name]

    def _location(self, name: str, location: str) -> str:
        if location == catalog.EMBEDDED:
            return digests.of_file(catalog.PUBLIC_TEXT)
        folder = hub_datasets.folder_of(location)
        if folder:
            return digests.of_value([location, self._location(name, str(folder))])
        if self.may_change(name, location):
            path = download.local_path(location, self._downloads)
            return self._digest([path]) if path.is_file() else location
        if not catalog.is_local(location):
            return hub_datasets.pinned(location, self._downloads)
        root = Path(location)
        files = catalog.files_in(root)
        # Below a folder, names carry meaning: a mail's class, a blog's topic, a split.
        names = [path.relative_to(root).as_posix() for path in files]
        if root.is_file() and is_named_for_its_class(root):
            names = [root.name]
        return digests.of_value([names, self._digest(files)])

    @cached_property
    def _contents(self) -> dict[str, list[str]]:
        return self.contents(self.study.source_names)

    def public_digests(self) -> dict[str, Any]:
        """Raises `InputError` if an input has gone."""
        return {"sources": self._contents, "ner_model": self.tagger, **self.model_digests()}


def is_named_for_its_class(path: Path) -> bool:
    """A mailbox's name is the label of its mail."""
    with path.open("rb") as stream:
        return ".mbox" in path.name.lower() or stream.read(5) == b"From "
