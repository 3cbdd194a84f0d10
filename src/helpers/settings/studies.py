"""Read study files, apply `--set` and `--source`, and resolve each setup's recipe."""

import copy
import difflib
import itertools
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from helpers.errors import InputError
from helpers.settings import config, layout
from helpers.settings.config import Recipe, Settings, Study
from helpers.sources import catalog
from helpers.sources.catalog import HUB, is_local
from helpers.storage import digests
from helpers.storage.store import Store, write_text

S = TypeVar("S", bound=Settings)


_MOST_ALIASED, _MOST_BYTES = 1000, 2**20


def _size(node: Any) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    pairs = node.value if isinstance(node, yaml.MappingNode) else [node.value]
    return 1 + sum(_size(child) for pair in pairs for child in pair)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which PyYAML would quietly overwrite."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        # Aliases of aliases grow without bound when they are written out.
        if self.check_event(yaml.AliasEvent):
            target = self.anchors.get(self.peek_event().anchor)
            if target is not None and _size(target) > _MOST_ALIASED:
                mark = self.peek_event().start_mark
                raise yaml.MarkedYAMLError(None, None, "an alias stands for too much", mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.MarkedYAMLError(
                    None, None, f"`{key.value}` is set twice", key.start_mark
                )
        return super().construct_mapping(node, deep)


# PyYAML reads `1e-5` as a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


@lru_cache(256)
def _loaded(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return copy.deepcopy(_loaded(text))
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "a character or value that it does not allow"
        raise InputError(f"{origin}{line}: not valid YAML: {problem}.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a study file: the limit is 1 MiB.")
        content = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` settings.")
    return content


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean `{close[0]}`?)" if close else ""


def _validated(schema: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        sections: list[type[Settings]] = [config.Generation, *Settings.__subclasses__()]
        known = {key for section in sections for key in section.model_fields}
        problems = []
        for found in error.errors():
            key = ".".join(map(str, found["loc"]))
            message = found["msg"].removeprefix("Value error, ")
            if found["type"] == "extra_forbidden":
                word = str(found["loc"][-1])
                message = "no such setting" + suggestion(word, known - {word})
            elif key and found["type"] != "missing" and not isinstance(found["input"], dict):
                message += f", not {found['input']!r}"
            problems.append(f"`{key}`: {message}" if key else message)
        raise InputError(f"{origin}: {'; '.join(problems)}.") from None


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Nested settings merge. An empty mapping clears what is below it."""
    merged = dict(below)
    for key, value in above.items():
        nested = value and isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = _merged(below[key], value) if nested else value
    return merged


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted keys, as `--set` takes them."""
    found: dict[str, Any] = {}
    for key, value in settings.items():
        name = f"{prefix}{key}"
        found |= (
            flattened(value, f"{name}.") if value and isinstance(value, dict) else {name: value}
        )
    return found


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
    if not (path := find(study, folder)):
        names = layout.params_names("*.yaml")
        raise InputError(f"No study `{study}`. Give a YAML file or one of: {', '.join(names)}.")
    return path


def anchored(location: Any, folder: Path) -> Any:
    if isinstance(location, list):
        return [anchored(one, folder) for one in location]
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
    values = _read(path)
    if isinstance(values.get("sources"), dict):
        values["sources"] = {k: anchored(v, path.parent) for k, v in values["sources"].items()}
    if "checkpoint" in values:
        values["checkpoint"] = anchored(values["checkpoint"], path.parent)
    if isinstance(model := values.get("model"), str) and (path.parent / model).is_dir():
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


def _pair(argument: str, flag: str, form: str) -> tuple[str, str]:
    key, equals, value = argument.partition("=")
    if not (key and equals and value):
        raise InputError(f"{flag} takes {form}, not `{argument}`.")
    return key.strip(), value


def swept(argument: str) -> tuple[str, list[str]]:
    """The key and the values of `--sweep`. A comma inside brackets belongs to its value."""
    key, text = _pair(argument, "--sweep", "KEY=A,B,C")
    listed = f"[{text}]"
    if len(_parse(listed, f"--sweep {key}")) < 2 or key == "name":
        raise InputError(f"--sweep takes a setting and two or more values, not `{argument}`.")
    nodes = yaml.compose(listed, _Loader).value
    return key, [listed[node.start_mark.index : node.end_mark.index] for node in nodes]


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
    location = location if (folder / location).exists() else catalog.as_location(location)
    return [f"corpus={as_value(anchored(location, folder))}"]


def _with_corpus(values: dict[str, Any], location: Any) -> dict[str, Any]:
    """The user's texts take the place of every dataset, with the first one's recipe and size."""
    datasets = values.get("datasets") or {}
    first = next(iter(datasets.values()), None) or {}
    gone = {*datasets, *config.READY, *((one or {}).get("control") for one in datasets.values())}
    sources = {name: at for name, at in values.get("sources", {}).items() if name not in gone}
    return values | {
        "datasets": {config.DATA: {k: v for k, v in first.items() if k in ("tuning", "max_rows")}},
        "sources": sources | {config.DATA: location},
    }


def load_study(
    study: str,
    changes: Sequence[str] = (),
    sources: Sequence[str] = (),
    folder: Path | None = None,
    needs_recipes: bool = True,
) -> Study:
    """A checked study. `changes` are KEY=VALUE, and `sources` are NAME=PATH."""
    folder = folder or Path.cwd()
    values, origin = read_study(study, folder), f"Study `{_find(study, folder).stem}`"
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
        key, text = _pair(change, "--set", "KEY=VALUE")
        value = _parse(text, f"--set {key}")
        if key == "corpus":
            own = flattened(values := _with_corpus(values, value))
            continue
        if key.startswith("sources.") or key == "checkpoint":
            value = anchored(value, folder)
        if key.startswith("training."):
            _untune(values, key.removeprefix("training."))
        if key.count(".") == 2 and key.startswith("tuning."):  # Nor must a dataset's hide this.
            _, setup, name = key.split(".")
            for place in (at.split(".") for at in own if at.endswith(f".tuning.{setup}.{name}")):
                values["datasets"][".".join(place[1:-3])]["tuning"][setup].pop(name, None)
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merged(values, value)
    given: dict[str, list[str]] = {}
    for source in sources:
        name, location = _pair(source, "--source", "NAME=PATH")
        given.setdefault(name, []).append(anchored(location, folder))
    if given:
        values = _merged(values, {"sources": given})
    # Kernels and cluster workers start in other folders than this one.
    taggers = [(values.get("entities"), key) for key in config.TAGGERS]
    for section, key in [(values, "model"), *taggers]:
        if isinstance(section, dict) and (folder / str(section.get(key))).is_dir():
            section[key] = anchored(section[key], folder)
    loaded = _validated(Study, values, origin)
    for name in given.keys() - set(loaded.source_names):
        used = ", ".join(loaded.source_names)
        raise InputError(
            f"--source {name}: study `{loaded.name}` reads only these sources: {used}."
        )
    if needs_recipes:  # A finished run opens without the files of its setups.
        _check_recipes(loaded)
    shown = flattened(loaded.shareable_settings())
    changed = [k for k, v in flattened(values).items() if k in shown and v != own.get(k, ...)]
    # A model's folder is spelt anew above, and may be no change.
    asked = [k for k in changed if any(k.startswith(c.partition("=")[0].strip()) for c in changes)]
    return loaded.model_copy(update={"changed": list(dict.fromkeys([*loaded.changed, *asked]))})


def _check_recipes(study: Study) -> None:
    shared = {"trainable": "all" if study.training.get("memorize_rows") else "last_layer"}
    _validated(Recipe, shared | study.training, f"Study `{study.name}`, `training`")
    for dataset, settings in study.datasets.items():
        for setup in [*trained_setups(study), *study.tuning, *settings.tuning]:
            recipe(study, dataset, setup)
        for setup in trained_setups(study):
            own, origin = recipe(study, dataset, setup), f"Study `{study.name}`, setup `{setup}`"
            if own.stage == "restore" and not (study.checkpoint or "full" in study.setups):
                raise InputError(f"{origin}: it needs a checkpoint or `full` to start from.")
            if own.added_noise and own.added_to == "full" and "full" not in study.setups:
                raise InputError(f"{origin}: it needs `full` to start from.")
            if not own.classifies and (study.audit.enabled or study.search):
                raise InputError(
                    f"{origin}: it is no classifier, so it can be neither audited nor searched. "
                    "Set audit.enabled=false."
                )
            is_plain = own.stage == "finetune" and not (own.private or own.remedy)
            is_plain &= own.memorize == "labels" or not own.memorize_rows
            if study.task not in config.CLASSIFYING and not is_plain:
                raise InputError(f"{origin}: it is for models with one class a text.")


def setup_file(setup: str) -> dict[str, Any]:
    if not (path := layout.params_path(f"setups/{setup}.yaml")).is_file():
        names = layout.params_names("setups/*.yaml")
        raise InputError(f"No setup `{setup}` to fine-tune. There are: {', '.join(names)}.")
    return _read(path)


def _lineage(setup: str, children: tuple[str, ...] = ()) -> list[tuple[str, dict[str, Any]]]:
    """A setup's file and those that it extends, oldest first."""
    if setup in children:
        raise InputError(f"{layout.params_path(f'setups/{setup}.yaml')} extends itself.")
    values = setup_file(setup)
    if values.pop("setup", setup) != setup:  # Papermill goes by that name, and we by the file's.
        raise InputError(f"The file of the setup `{setup}` must say `setup: {setup}`, or no setup.")
    parent = values.pop("extends", None)
    return [*(_lineage(parent, (*children, setup)) if parent else []), (setup, values)]


def recipe(study: Study, dataset: str, setup: str) -> Recipe:
    """Later wins: the setup's file, `training`, `tuning`, the dataset's `tuning`, the grid point.

    A setup that extends another starts from that one's finished recipe.
    """
    name, _, point = setup.partition("@")
    values: dict[str, Any] = {}
    for generation, (ancestor, from_file) in enumerate(_lineage(name)):
        values |= from_file
        values |= study.training if generation == 0 else {}
        values |= study.tuning.get(ancestor, {})
        values |= study.datasets[dataset].tuning.get(ancestor, {})
    values |= dict(pair.split("=") for pair in point.split(",") if pair)
    return _validated(Recipe, values, f"Study `{study.name}`, setup `{name}`")


def trained_setups(study: Study) -> list[str]:
    """Those that we train. Under `search`, each at every grid point: `full@epochs=3,...`."""
    if "samples" in study.ready:
        return []
    names = [setup for setup in study.setups if setup not in ("base", config.AUDITED)]
    if not study.search:
        return names
    points = [
        ",".join(f"{key}={value:g}" for key, value in zip(study.search, values, strict=True))
        for values in itertools.product(*study.search.values())
    ]
    return [f"{name}@{point}" for name in names for point in points]


def positive_controls(study: Study) -> set[str]:
    trained = itertools.product(study.datasets, trained_setups(study))
    return {setup for dataset, setup in trained if recipe(study, dataset, setup).memorize_rows}


def headline_setup(study: Study) -> str:
    """The setup that the verdict is about. A positive control is meant to leak."""
    tuned = [setup for setup in study.setups if setup != "base"]
    if config.AUDITED not in tuned and "full" not in tuned:
        tuned.sort(key=positive_controls(study).__contains__)
    return next((s for s in (config.AUDITED, "full", *tuned) if s in study.setups), "base")


def stage_of(study: Study, dataset: str, setup: str) -> str:
    """`finetune` trains as the paper does, and `remedy` in any other way."""
    own = recipe(study, dataset, setup)
    has_units = own.private and (study.datasets[dataset].person or study.cut == "windows")
    is_other = own.remedy or own.memorize_rows or own.release or has_units
    only_freezes = own.has_patterns or own.trainable in ("all", "last_layer")
    is_papers = only_freezes and study.task in config.CLASSIFYING
    return "remedy" if own.stage == "finetune" and (is_other or not is_papers) else own.stage


def made_by(study: Study, dataset: str, stage: str) -> list[str]:
    return [name for name in trained_setups(study) if stage_of(study, dataset, name) == stage]


def needs_own_split(study: Study) -> bool:
    """Whether the paper's split of the texts will not do."""
    is_given = study.trained_elsewhere or any(one.control for one in study.datasets.values())
    is_special = study.cut == "windows" or any(has_a_release(study, d) for d in study.datasets)
    has_canaries = study.audit.planted or study.plants_canaries
    return bool(study.audit.enabled or has_canaries or is_given or is_special)


def _has_other_training(study: Study) -> bool:
    trained = itertools.product(study.datasets, trained_setups(study))
    return not {stage_of(study, *at) for at in trained} <= {"finetune", "language", "noise"}


def needs_an_encoder(study: Study) -> bool:
    is_audit = study.audit.enabled or study.trained_elsewhere or study.cut == "windows"
    return is_audit or _has_other_training(study)


def has_a_release(study: Study, dataset: str) -> bool:
    return any(recipe(study, dataset, setup).release for setup in trained_setups(study))


def imitated_setup(study: Study) -> str | None:
    """The one whose recipe the reference models get. For a checkpoint, `full` stands in."""
    setup = "full" if config.AUDITED in study.setups else headline_setup(study)
    if study.predictions or setup in ("base", *positive_controls(study)):
        return None
    return setup if recipe(study, next(iter(study.datasets)), setup).stage == "finetune" else None


def as_value(value: Any) -> str:
    """As `--set` takes it."""
    return str(yaml.safe_dump(value, default_flow_style=True, width=2**30))


def remember(study: Study, store: Store) -> Path:
    """Store the study as it was resolved, with `--set` and `--source` in it, as the latest one."""
    settings = as_yaml(study)
    path = store.home(study.name) / f"{digests.of_value(settings)[:16]}.yaml"
    write_text(path, settings)
    write_text(store.latest(study.name), settings)
    (store.home(study.name) / "live" / "changes.json").unlink(missing_ok=True)  # Of release 0.4.
    if store.studies()[0] != study.name:  # It ran before, with the same settings.
        store.latest(study.name).touch()
    return path


def start_run(study: Study, store: Store) -> None:
    """With other settings than before, none of the study's results is current any more."""
    latest = store.latest(study.name)
    is_of_0_4 = (store.home(study.name) / "live" / "changes.json").is_file()
    if is_of_0_4 or (latest.is_file() and load_study(str(latest)) != study):
        store.point_only(study.name, {})
    remember(study, store)


def as_yaml(study: Study) -> str:
    return str(yaml.safe_dump(study.model_dump(), sort_keys=False, allow_unicode=True))
