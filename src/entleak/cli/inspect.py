"""`entleak inspect`: what is read from a corpus, by the same rules as in a study."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from entleak.planning.methods import methods
from entleak.readers import plausible, web
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Dropped, Record
from helpers.errors import InputError
from helpers.names import pretraining
from helpers.settings.config import FLAGS
from helpers.sources import catalog, files

_FIRST_TEXTS = 3
Opened = tuple[str, list[str], Iterator[Record]]


def _pages(location: str, dropped: Counter[str]) -> Iterator[Record]:
    for page in web.pages([location]):
        if isinstance(page, Dropped):
            dropped[page.reason] += 1
        else:
            yield Record(" ".join(page.split()), "")


def _lines(location: str) -> Iterator[Record]:
    for shard in pretraining.shards(location):
        for block in pretraining.blocks(shard):
            yield from (Record(line.strip(), "") for line in block.splitlines() if line.strip())


def _open(location: str, dropped: Counter[str], columns: dict[str, Any]) -> Opened:
    paths = catalog.files_in(Path(location)) if Path(location).exists() else []
    if paths and all(map(web.is_wet, paths)):
        return "Common Crawl WET (a row is an English page)", [], _pages(location, dropped)
    unlabelled: Opened = "unlabelled text (a row is a line)", [], _lines(location)
    plain = (web.is_wikiextractor(p) or files.suffix(p) == ".txt" for p in paths)
    may_be_unlabelled = bool(paths) and not (columns["text"] or columns["label"]) and all(plain)
    may_be_unlabelled &= not any(columns.get(flag) is not None for flag in FLAGS)
    may_be_unlabelled &= columns.get("task", "classification") == "classification"
    in_classes = len({p.parent for p in paths}) > 1 and not any(map(web.is_wikiextractor, paths))
    is_split = any(path.stem.lower() == "train" for path in paths)
    if may_be_unlabelled and Path(location).is_dir() and not (in_classes or is_split):
        return unlabelled
    try:
        corpus = open_corpus([location], **columns)
    except InputError:
        if not may_be_unlabelled:
            raise
        return unlabelled
    return corpus.form, corpus.notes, methods("01_preprocess").usable(corpus, dropped)


def inspect(location: str, text: str | None, label: str | None, **flags: Any) -> dict[str, Any]:
    dropped: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    texts: list[str] = []
    columns = {"text": text, "label": label, "revealing": True, **flags}
    form, notes, records = _open(catalog.as_location(location), dropped, columns)
    rows, classes = 0, set[str]()
    for record in records:
        classes.add(record.label)
        labels.update(set(json.loads(record.truth)) if record.truth else [record.label])
        rows += 1
        texts += [record.text[:200] if len(texts) >= _FIRST_TEXTS else record.text]
    if not rows:
        causes = ", ".join(f"{count:,}: {reason}" for reason, count in dropped.most_common())
        raise InputError(f"{location} has no rows that can be used{f' ({causes})' * bool(causes)}.")
    return {
        "form": form,
        "notes": notes,
        "rows": rows,
        "dropped": dict(dropped.most_common()),
        "labels": {name: count for name, count in labels.most_common() if name},
        "texts": texts[:_FIRST_TEXTS],
        "doubts": plausible.doubts(texts, classes, dropped) if any(classes) else [],
    }


def as_text(summary: dict[str, Any]) -> str:
    def quoted(text: str) -> str:  # Control characters must not reach the terminal.
        return json.dumps(text[:200] + "…" * (len(text) > 200), ensure_ascii=False)

    return "\n".join(
        [
            "; ".join([f"Form: {summary['form']}", *summary["notes"]]),
            f"Usable rows: {summary['rows']:,}",
            f"Dropped rows: {sum(summary['dropped'].values()):,}",
            *(f"{count:>9,}  {reason}" for reason, count in summary["dropped"].items()),
            f"Labels: {len(summary['labels']):,}",
            *(f"{count:>9,}  {quoted(name)}" for name, count in summary["labels"].items()),
            "First texts:",
            *(f"  {quoted(text)}" for text in summary["texts"]),
            *(f"A study would stop here. {doubt}" for doubt in summary["doubts"]),
        ]
    )


def main(arguments: Namespace) -> None:
    summary = inspect(arguments.path, **{key: getattr(arguments, key) for key in [*FLAGS, "task"]})
    print(json.dumps(summary, indent=1) if arguments.json else as_text(summary))
