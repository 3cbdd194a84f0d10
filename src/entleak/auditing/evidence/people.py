"""The private table of people and entities: its columns, and looking a name up in it."""

import json
import re
import unicodedata
from pathlib import Path

import pandas as pd

from helpers.storage.results import as_text

MEANINGS = {
    "exposed": "The model shows that it was trained on it.",
    "at risk": "An attack flags it, but among so many that may be chance.",
    "not tested": "No attack that works on these data settled it. This does not clear it.",
    "no evidence": "The audit did not single it out, which is not proof of safety.",
    "not read": "The model was not trained on it.",
}
STATUSES = list(MEANINGS)
COLUMNS = {
    **dict.fromkeys(["dataset", "name", "aliases", "type", "status"], "string"),
    **dict.fromkeys(["texts", "texts_read", "own_pieces"], "Int64"),
    "all_pieces_moved": "boolean",
    # A stored table always has these. Any other attack that gives a chance adds its own.
    **dict.fromkeys(
        "fill_in name_inference excess_extraction record_membership".split(), "float64"
    ),
    **dict.fromkeys(["chance", "false_discovery_rate"], "float64"),
    "rows": "string",
}
UNKNOWN = (
    "No entity found in the training texts has these words. Someone who is only in the held-out "
    "texts has no row here. Otherwise try a part of the name. If the training texts do hold it, "
    "the tagger missed it and it was not tested: list it with --names, and audit again."
)
_OVERALL = ("chance", "false_discovery_rate")
_TITLES = {"mr", "mrs", "ms", "dr", "prof", "s"}  # The last is what "Roe's" leaves.
_WORD = re.compile(r"[^\W_]+")


def alias_key(name: str) -> str:
    """A name's words in order of the alphabet, without initials or a mail domain."""
    words = re.findall(r"[^\W_]{2,}", name.lower().split("@")[0])
    return " ".join(sorted(words)) or name


def table(parts: list[pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return joined.reindex(columns=list(dict.fromkeys([*COLUMNS, *joined]))).astype(COLUMNS)


def write_csv(people: pd.DataFrame, path: Path) -> None:
    # The mark tells Excel that the names are UTF-8.
    people.map(as_text).to_csv(path, index=False, float_format="%.3g", encoding="utf-8-sig")


def read(folder: Path, name: str | None) -> pd.DataFrame:
    ranked = pd.read_parquet(folder / "people.parquet")
    return ranked if name is None else find(ranked, name)


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return _WORD.findall("".join(one for one in letters if not unicodedata.combining(one)))


def _is_short_for(asked: set[str], name: set[str]) -> bool:
    """As "J. Roe" and "Dr. Roe" are for Jane Roe."""
    initials = {word for word in asked if len(word) == 1}
    whole = asked - initials - _TITLES
    initials_fit = not initials or any(word[0] in initials for word in name - whole)
    return bool(whole) and whole <= name and initials_fit


def _holds(spellings: str, name: list[str]) -> bool:
    # A long number may be grouped otherwise, or have a country code in place of its zero.
    if (number := "".join(name).lstrip("0")).isdecimal() and len(number) >= 7:
        return any(number in "".join(_words(one)) for one in spellings.split("; "))
    # "Roe", "J. Roe" and "Jane" may each be Jane Roe.
    words, initials = set(name), {word[0] for word in name}
    parts = [set(_words(one.partition("@")[0])) for one in spellings.split("; ")]
    is_a_part = any(part & words and part <= words | initials | _TITLES for part in parts)
    is_short_for = any(_is_short_for(words, part) for part in parts)
    return bool(name) and (is_a_part or is_short_for or words <= set(_words(spellings)))


def find(people: pd.DataFrame, name: str) -> pd.DataFrame:
    """Every row that may be that name, whatever its order, case or accents."""
    wanted = _words(name)
    held = [_holds(spellings, wanted) for spellings in people.name + "; " + people.aliases]
    return people[pd.Series(held, people.index, bool)]


def _by_luck(chance: float) -> str:
    if chance < 0.001:
        return "luck would give this less than once in 1,000"
    out_of = 1000 if chance < 0.01 else 100
    times = round(chance * out_of)
    often = "once" if times == 1 else f"{times} times"
    return f"luck would give this about {often} in {out_of:,}"


def evidence(person: pd.Series) -> list[str]:
    """One row's evidence, in words."""
    if person.get("in_tokenizer"):
        return ["the tokenizer's files list it, or a word of it, as an added token"]
    if not person.texts_read:
        doubt = ", and the model may have read further" * (person.status != "not read")
        return [f"occurs only past the point where the audit cut the texts{doubt}"]
    if pd.isna(person.own_pieces):
        found = ["the model read only its start, where texts are cut"]
    elif pd.isna(person.all_pieces_moved):
        found = ["the weights were not tested"]
    elif person.own_pieces:
        found = [f"the weights show {person.own_pieces} word piece(s) that only its texts hold"]
    else:
        share = "all" if person.all_pieces_moved else "only some or none"
        found = [f"the weights show {share} of its word pieces, and none that is its alone"]
    if (overall := person.get("chance", 1)) < 1:  # A table of 0.2 has none.
        found.append(f"all the attacks that leak, together: {_by_luck(overall)}")
    return found + [
        f"{attack.replace('_', ' ')}: {_by_luck(chance)}"
        for attack, chance in person.items()
        if isinstance(chance, float) and chance < 1 and attack not in _OVERALL
    ]


def file_rows(person: pd.Series, most: int = 12) -> str:
    """Empty for a table that was stored without them."""
    rows = person["rows"].split() if isinstance(person.get("rows"), str) else []
    return ", ".join(rows[:most]) + ", …" * (len(rows) > most)


def as_answer(found: pd.DataFrame, most: int = 10) -> str:
    lines = []
    for _, person in found.head(most).iterrows():
        # Quoted, since control characters must not reach the terminal.
        names = json.dumps("; ".join(filter(None, person[["name", "aliases"]])), ensure_ascii=False)
        texts = f"{person.texts} text{'' if person.texts == 1 else 's'}"
        lines.append(f"{names} ({person.type}, in {texts}): {person.status}")
        lines += [f"  {line}" for line in [MEANINGS[person.status], *evidence(person)]]
        lines += [f"  rows of your file: {rows}"] if (rows := file_rows(person)) else []
    lines += [f"And {len(found) - most} more."] * (len(found) > most)
    return "\n".join(lines) or UNKNOWN
