"""Attacks that are files in `params/attacks/`. docs/audit/reference.md shows how to write one."""

import runpy
from dataclasses import replace

from pydantic import ValidationError

from entleak.auditing.evidence.attacks import Attack, Attacks, added, of_0_2
from entleak.planning import code
from helpers.errors import InputError


def load(name: str) -> Attack:
    try:
        defined = runpy.run_path(str(path := code.attack_path(name)))
        attack = defined.get("ATTACK") or added(name, defined.get("ACCESS"), defined.get("UNITS"))
    except ValidationError as error:
        fault = error.errors()[0]
        key = fault["loc"][0]
        key = list(Attack.__annotations__)[key] if isinstance(key, int) else key
        raise InputError(f"{path}: the attack's `{key}`: {fault['msg']}.") from None
    if not callable(score := attack.score or defined.get("score")):
        raise InputError(f"{path} must define the function `score`.")
    return replace(attack, name=name, score=score)


def with_extra(attacks: Attacks, names: list[str]) -> Attacks:
    if taken := [name for name in names if name in attacks or name in of_0_2()]:
        raise InputError(f"`audit.extra_attacks`: `{taken[0]}` is one of ours. Rename the file.")
    return Attacks(attacks | {name: load(name) for name in names})
