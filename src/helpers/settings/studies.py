"""Read a study's file and those that it extends, and apply `--set`, `--source` and `--corpus`."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from helpers.errors import InputError
from helpers.settings import config, layout
from helpers.settings.config import Study
from helpers.settings.recipes import check_recipes
from helpers.settings.yaml_files import as_value, parse_yaml, read_yaml, validated
from helpers.sources import catalog
from helpers.sources.catalog import HUB, is_local


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Nested settings merge. An empty mapping clears what is below it."""
    merged = dict(below)
    for key, value in above.items():
        nested = value and isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = _merged(below[key], value) if nested else value
    return merged


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted keys, as `--set` takes them."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if value and isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def changed_settings(study: Study) -> list[str]:
    """Those that are not the study's own, each as KEY=VALUE."""
    shown = flattened(study.shareable_settings())
    return [f"{key}={as_text(shown[key])}" for key in study.changed if key in shown]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def find(study: str, folder: Path) -> Path | None:
    places = (folder / Path(study).expanduser(), layout.params_path(f"{study}.yaml"))
    return next(filter(Path.is_file, places), None)


def _find(study: str, folder: Path) -> Path:
    path = find(study, folder)
    if path is None:
        names = layout.params_names("*.yaml")
        raise InputError(f"No study `{study}`. Give a YAML file or one of: {', '.join(names)}.")
    return path


def anchored(location: Any, folder: Path) -> Any:
    """With each relative path made absolute, as seen from `folder`."""
    if isinstance(location, list):
        return [anchored(entry, folder) for entry in location]
    if isinstance(location, str) and location.startswith(HUB):
        name, colon, configuration = location.removeprefix(HUB).partition(":")
        is_folder = name and (folder / name).is_dir()
        return f"{HUB}{(folder / name).resolve()}{colon}{configuration}" if is_folder else location
    if isinstance(location, str) and location and is_local(location):
        return str((folder / Path(location).expanduser()).resolve())
    return location


def read_study(study: str, folder: Path, from_params: bool = False) -> dict[str, Any]:
    """A study file's values and those that it inherits, not yet checked."""
    path = layout.params_path(f"{study}.yaml") if from_params else _find(study, folder)
    return {"name": re.sub(r"[^A-Za-z0-9_.-]+", "-", path.stem), **_with_parents(path)}


def _with_parents(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself.")
    values = read_yaml(path)
    if isinstance(values.get("sources"), dict):
        sources = values["sources"].items()
        values["sources"] = {name: anchored(location, path.parent) for name, location in sources}
    if "checkpoint" in values:
        values["checkpoint"] = anchored(values["checkpoint"], path.parent)
    model = values.get("model")
    if isinstance(model, str) and (path.parent / model).is_dir():
        values["model"] = anchored(model, path.parent)
    if "extends" not in values:
        return values
    parent = _find(str(values.pop("extends")), path.parent)
    inherited = _with_parents(parent, (*children, path.resolve()))
    inherited.pop("name", None)
    if "datasets" in values:
        # Naming datasets replaces the parent's list of them, and keeps each one's settings.
        kept = values["datasets"] if isinstance(values["datasets"], dict) else {}
        inherited["datasets"] = {
            name: settings
            for name, settings in inherited.get("datasets", {}).items()
            if name in kept
        }
        values["datasets"] = {
            name: settings or inherited["datasets"].get(name, {}) for name, settings in kept.items()
        }
    return _merged(inherited, values)


def key_and_value(argument: str, flag: str, form: str) -> tuple[str, str]:
    key, equals, value = argument.partition("=")
    if not (key and equals and value):
        raise InputError(f"{flag} takes {form}, not `{argument}`.")
    return key.strip(), value


def _untune(values: Any, key: str, inside_tuning: bool = False) -> None:
    """`--set training.KEY` means every setup, so the file's `tuning` must not hide it."""
    if isinstance(values, dict):
        if inside_tuning:
            values.pop(key, None)
        for name, nested in values.items():
            _untune(nested, key, inside_tuning or name == "tuning")


def corpus_change(corpus: Any, folder: Path) -> list[str]:
    """`--corpus`, as the first of a study's changes."""
    if not corpus:
        return []
    location = os.fspath(corpus)
    if not (folder / location).exists():
        location = catalog.as_location(location)
    return [f"corpus={as_value(anchored(location, folder))}"]


def _with_corpus(values: dict[str, Any], location: Any) -> dict[str, Any]:
    """The user's texts take the place of every dataset, with the first one's recipe and size."""
    datasets = values.get("datasets") or {}
    first = next(iter(datasets.values()), None) or {}
    controls = [(dataset or {}).get("control") for dataset in datasets.values()]
    gone = {*datasets, *config.READY, *controls}
    sources = {name: at for name, at in values.get("sources", {}).items() if name not in gone}
    kept = {key: value for key, value in first.items() if key in ("tuning", "max_rows")}
    return values | {"datasets": {config.DATA: kept}, "sources": sources | {config.DATA: location}}


def _with_change(values: dict[str, Any], key: str, value: Any, own: dict) -> dict[str, Any]:
    """`own` has the study's settings by their dotted keys, as they were before any change."""
    if key.startswith("training."):
        _untune(values, key.removeprefix("training."))
    if key.count(".") == 2 and key.startswith("tuning."):  # Nor must a dataset's hide this.
        _, setup, name = key.split(".")
        for own_key in own:
            if own_key.endswith(f".{key}"):
                dataset = ".".join(own_key.split(".")[1:-3])
                values["datasets"][dataset]["tuning"][setup].pop(name, None)
    for part in reversed(key.split(".")):
        value = {part: value}
    return _merged(values, value)


def _anchor_models(values: dict[str, Any], folder: Path) -> None:
    """Kernels and cluster workers start in other folders than this one."""
    taggers = [(values.get("entities"), key) for key in config.TAGGERS]
    for section, key in [(values, "model"), *taggers]:
        if isinstance(section, dict) and (folder / str(section.get(key))).is_dir():
            section[key] = anchored(section[key], folder)


def load_study(
    study: str,
    changes: Sequence[str] = (),
    sources: Sequence[str] = (),
    folder: Path | None = None,
    needs_recipes: bool = True,
) -> Study:
    """A checked study. `changes` are KEY=VALUE, and `sources` are NAME=PATH."""
    folder = folder or Path.cwd()
    values = read_study(study, folder)
    origin = f"Study `{_find(study, folder).stem}`"
    return study_from(values, origin, changes, sources, folder, needs_recipes)


def study_from(
    values: dict[str, Any],
    origin: str,
    changes: Sequence[str],
    sources: Sequence[str],
    folder: Path,
    needs_recipes: bool = True,
) -> Study:
    own = flattened(values)
    for change in changes:
        key, text = key_and_value(change, "--set", "KEY=VALUE")
        value = parse_yaml(text, f"--set {key}")
        if key == "corpus":
            values = _with_corpus(values, value)
            own = flattened(values)
            continue
        if key.startswith("sources.") or key == "checkpoint":
            value = anchored(value, folder)
        values = _with_change(values, key, value, own)

    given: dict[str, list[str]] = {}
    for source in sources:
        name, location = key_and_value(source, "--source", "NAME=PATH")
        given.setdefault(name, []).append(anchored(location, folder))
    if given:
        values = _merged(values, {"sources": given})
    _anchor_models(values, folder)

    study = validated(Study, values, origin)
    unused = [name for name in given if name not in study.source_names]
    if unused:
        used = ", ".join(study.source_names)
        raise InputError(
            f"--source {unused[0]}: study `{study.name}` reads only these sources: {used}."
        )
    if needs_recipes:  # A finished run opens without the files of its setups.
        check_recipes(study)

    shown = flattened(study.shareable_settings())
    # A model's folder is spelt anew above, and is no change unless one was asked for.
    asked = tuple(change.partition("=")[0].strip() for change in changes)
    changed = list(study.changed)
    for key, value in flattened(values).items():
        if key in shown and key.startswith(asked) and (key not in own or value != own[key]):
            changed.append(key)
    return study.model_copy(update={"changed": list(dict.fromkeys(changed))})
