"""Check what was read before it is used. A misread file would make any model look clean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from entleak.readers.records import Corpus, Reading
from helpers.errors import OVERRULE, InputError

# What a corpus's own rules leave out, and what is no row of it at all.
_EXPECTED = {
    *["other folder", "unknown topic", "hidden test label", "repeated header", "document mark"],
    *["another file", "on another sheet", "in another list", "neither text nor mail"],
}
_ADVICE = {
    "several labels": "For a model with several labels a text, give --task multi_label.",
    "no label": "Name the right column with --label.",
    "empty text": "Name the right column with --text.",
    "more cells than columns": "Check --separator and --quotes.",
    "not one tag a word": "Check --text, --label and --separator.",
}
_CELLS, _TEXT = "text label", "text label encoding"
# The flags that each form has a use for. The first that is part of a corpus's form counts.
_OBEYED = {
    "CSV": f"{_TEXT} separator header quotes",
    "JSON Lines": _TEXT,
    "JSON": f"{_TEXT} header",
    "Excel": f"{_CELLS} header",
    "Parquet": _CELLS,
    "datasets": _CELLS,
    "CoNLL": f"{_TEXT} separator",
    "text files": "label encoding",
    "text, a row": "encoding",
    "fastText": "encoding",
    "Enron mail": "",
    "synthetic": "",
    "mail": _TEXT,
}


def check_flags(corpus: Corpus, reading: Reading) -> None:
    """A flag is obeyed or refused, and never ignored."""
    forms = corpus.form.split(" and ")
    obeyed = " ".join(next((v for k, v in _OBEYED.items() if k in form), "") for form in forms)
    for flag in ("text", "label", "encoding", "separator", "header", "quotes"):
        if getattr(reading, flag) is not None and flag not in obeyed.split():
            raise InputError(
                f"--{flag} has no meaning for this form ({corpus.form}). Leave it out."
            )
    if reading.label and reading.task == "masked_lm":
        raise InputError("A masked language model has no labels. Leave out --label.")


def are_numbers(texts: Sequence[str]) -> bool:
    return 2 * sum(not re.search(r"[^\W\d]", text) for text in texts) > len(texts)


def _are_single_words(texts: Sequence[str]) -> bool:
    """Some scripts have no spaces, so a text in one of those is never a single word."""
    return 2 * sum(bool(re.fullmatch(r"[!-\u052f]*", text)) for text in texts) > len(texts)


def doubts(texts: Sequence[str], labels: Iterable[str], dropped: Counter[str]) -> list[str]:
    """Each is a sentence on what looks wrong, and one on what may mend it."""
    found, lost = [], Counter({why: n for why, n in dropped.items() if why not in _EXPECTED})
    if are_numbers(texts) or _are_single_words(texts):
        found.append(
            "Most texts are numbers or single words. Name the column of the texts with --text. A "
            "tagger's table with a word a row needs --task tagging and a column `sentence_id`."
        )
    if lost.total() > (len(texts) + lost.total()) / 5:
        [(why, _)] = lost.most_common(1)
        advice = _ADVICE.get(why, "`entleak inspect` shows what is read.")
        found.append(
            f"{lost.total():,} rows were dropped, and {len(texts):,} kept ({why}). {advice}"
        )
    if len(classes := set(labels)) > len(set(map(str.casefold, classes))):
        found.append("Some classes differ only in their letter case. Spell each one way.")
    return found


def check(source: str, texts: Sequence[str], labels: Iterable[str], dropped: Counter[str]) -> None:
    for doubt in doubts(texts, labels, dropped):
        raise InputError(f"`{source}` seems to be misread. {doubt} {OVERRULE}")


def check_no_guesses(corpus: Corpus) -> None:
    """For DP. One more row could turn such a guess, and so change every other row's text."""
    for note in corpus.notes:
        if guess := re.fullmatch(r"(read as|quotes:) (\S+) \(guessed\)", note):
            flag = "--quotes" if guess[1] == "quotes:" else "--encoding"
            raise InputError(
                "A privacy guarantee cannot rest on a guess about how the file is written. If "
                f"`entleak inspect` shows the texts rightly, add {flag} {guess[2]}."
            )
