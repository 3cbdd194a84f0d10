"""Stream a dataset through the `datasets` library: `hub:NAME` or `hub:NAME:CONFIGURATION`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.sources.catalog import HUB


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
        return {name: split.to_iterable_dataset() for name, split in splits.items()}


def rows_of(split: Any, location: str) -> Iterator[dict[str, Any]]:
    """Class numbers come as their names."""
    named = {
        key: kind.names for key, kind in (split.features or {}).items() if hasattr(kind, "names")
    }
    with _streaming(location):
        for row in split:
            for key, names in named.items():
                row[key] = names[row[key]] if row[key] is not None and row[key] >= 0 else None
            yield row
