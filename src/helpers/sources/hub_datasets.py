"""Stream a dataset through the `datasets` library: `hub:NAME` or `hub:NAME:CONFIGURATION`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources.catalog import HUB
from helpers.sources.records import Table


def is_saved_dataset(path: Path) -> bool:
    return (path / "dataset_dict.json").is_file() or (path / "state.json").is_file()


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
            name, _, configuration = location.removeprefix(HUB).partition(":")
            return dict(datasets.load_dataset(name, configuration or None, streaming=True))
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


def rows_of(
    split: Any, location: str, wanted: Collection[str] | None = None
) -> Iterator[dict[str, Any]]:
    """Class numbers come as their names."""
    with _streaming(location):
        for row in split.select_columns(list(wanted)) if wanted else split:
            yield {k: _class_names((split.features or {}).get(k), v) for k, v in row.items()}


def tables(location: str) -> dict[str, Table]:
    return {k: partial(rows_of, split, location) for k, split in open_splits(location).items()}
