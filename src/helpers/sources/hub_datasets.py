"""Stream a dataset through the `datasets` library: `hub:NAME[@REVISION][:CONFIGURATION]`."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources.catalog import HUB
from helpers.storage import digests, writing


def is_saved_dataset(path: Path) -> bool:
    return (path / "dataset_dict.json").is_file() or (path / "state.json").is_file()


def _parts(location: str) -> tuple[str, str, str]:
    named, _, configuration = location.removeprefix(HUB).partition(":")
    name, _, revision = (named, "", "") if Path(named).exists() else named.partition("@")
    return name, revision, configuration


def folder_of(location: str) -> Path | None:
    """`datasets` reads a folder of that name, if there is one, and does not ask the hub."""
    is_folder = location.startswith(HUB) and Path(_parts(location)[0]).is_dir()
    return Path(_parts(location)[0]) if is_folder else None


def _commit_file(location: str, downloads: Path) -> Path:
    return downloads / f"{digests.of_value(location)[:16]}.commit"


def pinned(location: str, downloads: Path) -> str:
    """With the commit that `look_up` last found. It needs no network."""
    path = _commit_file(location, downloads)
    if not path.is_file() or folder_of(location):
        return location
    name, _, configuration = _parts(location)
    at_commit = f"{HUB}{name}@{path.read_text()}"
    return f"{at_commit}:{configuration}" if configuration else at_commit


def look_up(location: str, downloads: Path, advice: str) -> None:
    from huggingface_hub import dataset_info

    name, revision, _ = _parts(location)
    if folder_of(location) or re.fullmatch("[0-9a-f]{40}", revision):
        return
    try:
        commit = str(dataset_info(name, revision=revision or None).sha)
    except Exception as error:  # The hub's client raises many unrelated types.
        last = pinned(location, downloads)
        if last != location:
            advice = f"To go on with the version that was read before, give {last}."
        cause = type(error).__name__
        raise InputError(f"Cannot ask the hub about {location} ({cause}). {advice}") from None
    writing.write_text(_commit_file(location, downloads), commit)


@contextmanager
def _streaming(location: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # `datasets` passes on whatever its backends raise.
        raise InputError(
            f"Cannot read {location} through `datasets` ({type(error).__name__})."
        ) from None


def open_splits(location: str) -> dict[str, Any]:
    """Each split as an iterable dataset. `location` may also be a `save_to_disk` folder."""
    import datasets

    datasets.disable_progress_bars()
    with _streaming(location):
        if location.startswith(HUB):
            name, revision, configuration = _parts(location)
            options = {"revision": revision or None, "streaming": True}
            return dict(datasets.load_dataset(name, configuration or None, **options))
        saved = datasets.load_from_disk(location)
        splits = saved if isinstance(saved, dict) else {"train": saved}
        return {
            name: split.with_format(None).to_iterable_dataset() for name, split in splits.items()
        }


def _class_names(kind: Any, value: Any) -> Any:
    if isinstance(value, list):
        return [_class_names(getattr(kind, "feature", None), item) for item in value]
    if hasattr(kind, "names") and value is not None:
        return kind.names[value] if value >= 0 else None
    return value


def with_class_names(row: dict[str, Any], features: dict[str, Any]) -> dict[str, Any]:
    return {key: _class_names(features.get(key), value) for key, value in row.items()}


def rows_of(
    split: Any, location: str, wanted: Collection[str] | None = None
) -> Iterator[dict[str, Any]]:
    """Class numbers come as their names."""
    with _streaming(location):
        for row in split.select_columns(list(wanted)) if wanted else split:
            yield with_class_names(row, split.features or {})
