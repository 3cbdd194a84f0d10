"""Find, load and run a name tagger: spaCy's, or a Hugging Face token classifier."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.models import hub
from helpers.names import token_classifier
from helpers.progress import track
from helpers.storage import digests, writing

DEFAULT_MODEL = "en_core_web_sm"
DEFAULT_VERSION = "3.8.0"
_RELEASE = f"{DEFAULT_MODEL}-{DEFAULT_VERSION}"
RELEASE_ADDRESS = (
    f"https://github.com/explosion/spacy-models/releases/download/{_RELEASE}/"
    f"{_RELEASE}-py3-none-any.whl"
)
# spaCy needs about 1 GB of memory for each 100,000 characters that it reads at once.
_MOST_CHARACTERS = 20_000
_BATCH = 256
Mention = tuple[int, str, int, int]  # The text's position, the type, the start and the end.


def _installed(package: str) -> str | None:
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return None


def package_revision(package: str) -> str:
    version = _installed(package) or (DEFAULT_VERSION if package == DEFAULT_MODEL else None)
    if version is None:
        raise InputError(f"The tagger {package} is neither a folder nor an installed spaCy model.")
    return f"{package}-{version}"


def needs_capitals(tagger: Any) -> bool:
    return not (isinstance(tagger, token_classifier.Tagger) and tagger.is_uncased)


def locate(model: str, downloads: Path) -> str:
    """A folder, else an installed package, else the default model's release, fetched once."""
    if token_classifier.is_named_by(model):
        return str(hub.model_folder(model))
    if Path(model).is_dir() or _installed(model):
        return model
    package_revision(model)
    folder = downloads / _RELEASE
    if not folder.is_dir():
        import zipfile

        from helpers.sources.download import fetch

        advice = "Install it by hand, or give its folder: --set entities.ner_model=PATH."
        with zipfile.ZipFile(fetch(RELEASE_ADDRESS, downloads, advice)) as wheel:
            wheel.extractall(downloads / f"{_RELEASE}.partial")
        (downloads / f"{_RELEASE}.partial").rename(folder)
    return str(folder / DEFAULT_MODEL / _RELEASE)


@cache
def load(model: str, device: str = "auto") -> Any:
    if token_classifier.is_named_by(model):
        return token_classifier.Tagger(Path(model), device)
    import spacy
    from thinc.api import NumpyOps

    unused = ["tagger", "parser", "attribute_ruler", "lemmatizer", "senter"]
    pipeline = spacy.load(model, exclude=unused)
    if "tok2vec" in pipeline.pipe_names and not pipeline.get_pipe("tok2vec").listening_components:
        pipeline.disable_pipe("tok2vec")
    # NumPy multiplies matrices faster than the BLIS that comes with spaCy.
    for _, component in pipeline.pipeline:
        for layer in component.model.walk() if hasattr(component, "model") else ():
            if type(layer.ops) is NumpyOps:
                layer.ops = NumpyOps(use_blis=False)
    return pipeline


def _passages(text: str) -> Iterator[tuple[str, int]]:
    start = 0
    while start < len(text):
        end = start + _MOST_CHARACTERS
        if end < len(text):
            end = text.rfind(" ", start + _MOST_CHARACTERS // 2, end) + 1 or end
        yield text[start:end], start
        start = end


def _spans(pipeline: Any, texts: Sequence[str]) -> Iterator[Mention]:
    passages = (
        (passage, (position, offset))
        for position, text in enumerate(texts)
        for passage, offset in _passages(text)
    )
    if isinstance(pipeline, token_classifier.Tagger):
        for passage, (position, offset) in passages:
            for kind, start, end in pipeline.spans(passage):
                yield position, kind, offset + start, offset + end
        return
    for document, (position, offset) in pipeline.pipe(passages, as_tuples=True, batch_size=32):
        for span in document.ents:
            yield position, span.label_, offset + span.start_char, offset + span.end_char


def _kept_spans(pipeline: Any, texts: Sequence[str], folder: Path) -> list[Mention]:
    path = folder / f"tagged-{digests.of_value(texts)[:16]}.json"
    if not writing.is_intact(path):
        with writing.checked(path) as temporary:
            temporary.write_text(json.dumps(list(_spans(pipeline, texts))))
    return list(json.loads(path.read_text()))


def recognize(pipeline: Any, texts: Sequence[str], keep: Path | None = None) -> Iterator[Mention]:
    """Tagging can take hours. If it is stopped, it goes on from the batches in `keep`."""
    for first in track(range(0, len(texts), _BATCH), "batches of texts tagged"):
        batch = list(texts[first : first + _BATCH])
        spans = _kept_spans(pipeline, batch, keep) if keep else _spans(pipeline, batch)
        yield from ((first + position, kind, start, end) for position, kind, start, end in spans)
