"""The modules of 0.2, under the names that its notebooks import them by."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ROOMS = {
    "storage": "store digests results intervals",
    "settings": "config studies layout",
    "sources": "synthetic",
    "names": "ner language matching sources.pretraining sources.name_lists",
    "models": "hub foreign bert.hardware bert.loading bert.importing bert.probing "
    "bert.vocabulary bert.checkpoints bert.secure",
    "models.fast": "bert.encoder bert.families bert.last_layer bert.networks bert.packing "
    "bert.predictors",
    "evidence": "stats verdicts people",
    "pipeline": "plan methods",
    "pipeline.running": "runner stepping",
    "views": "report plots explorers",
}
MOVED = {
    f"helpers.{old}": f"helpers.{room}.{old.rpartition('.')[2]}"
    for room, names in _ROOMS.items()
    for old in names.split()
} | {"helpers.stage": "helpers.pipeline.job_0_2", "helpers.auditing": "helpers.cli.audit"}


def current_name(name: str) -> str:
    parent, _, leaf = name.rpartition(".")
    return MOVED.get(name) or (f"{MOVED[parent]}.{leaf}" if parent in MOVED else name)


class Finder:
    """Gives an old name the very module that has the new one."""

    def find_spec(self, name: str, *_: Any) -> Any:
        if name == "helpers.bert":
            return ModuleSpec(name, None, is_package=True)
        return ModuleSpec(name, self) if current_name(name) != name else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(current_name(module.__name__))
