"""Read settings from YAML, check them against the schema, and say what is wrong."""

import copy
import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from helpers.errors import InputError
from helpers.settings import config
from helpers.settings.config import Settings

S = TypeVar("S", bound=Settings)
_MOST_ALIASED = 1000
_MOST_BYTES = 2**20


def _size(node: Any) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    pairs = node.value if isinstance(node, yaml.MappingNode) else [node.value]
    return 1 + sum(_size(child) for pair in pairs for child in pair)


class Loader(yaml.SafeLoader):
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
Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


@lru_cache(256)
def _loaded(text: str | bytes) -> Any:
    return yaml.load(text, Loader)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return copy.deepcopy(_loaded(text))
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "a character or value that it does not allow"
        raise InputError(f"{origin}{line}: not valid YAML: {problem}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a study file: the limit is 1 MiB.")
        content = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` settings.")
    return content


def as_value(value: Any) -> str:
    """As `--set` takes it."""
    return str(yaml.safe_dump(value, default_flow_style=True, width=2**30))


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean `{close[0]}`?)" if close else ""


def validated(schema: type[S], values: dict[str, Any], origin: str) -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        sections: list[type[Settings]] = [config.Generation, *Settings.__subclasses__()]
        known = {key for section in sections for key in section.model_fields}
        problems = [_problem(fault, known) for fault in error.errors()]
        raise InputError(f"{origin}: {'; '.join(problems)}.") from None


def _problem(fault: Any, known: set[str]) -> str:
    key = ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        word = str(fault["loc"][-1])
        message = "no such setting" + suggestion(word, known - {word})
    elif key and fault["type"] != "missing" and not isinstance(fault["input"], dict):
        message += f", not {fault['input']!r}"
    return f"`{key}`: {message}" if key else message
