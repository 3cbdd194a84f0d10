"""Search a pre-training corpus for many entities at once: in one pass, by shard, on all cores."""

import json
import multiprocessing
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ahocorasick_rs import AhoCorasick, Implementation
from joblib import cpu_count

from helpers.errors import InputError
from helpers.progress import track
from helpers.sources import catalog, files, hub_datasets
from helpers.storage import digests, writing

BLOCK = 1 << 20
SHARD_BYTES = 1 << 28
_DOC_TAG = re.compile(r"(?m)^</?doc\b[^\n]*>\r?$")


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count` of a file or a hub dataset's split."""

    location: str
    index: int = 0
    count: int = 1
    split: str | None = None


@dataclass(frozen=True)
class Search:
    found: set[str]
    characters: dict[str, int]


def fold(text: str) -> str:
    """Letter case and line breaks do not hide a name."""
    return " ".join(text.lower().split())


def shards(location: str) -> list[Shard]:
    if location == catalog.EMBEDDED:
        return [Shard(location)]
    if location.startswith(catalog.HUB) or hub_datasets.is_saved_dataset(Path(location)):
        return [
            Shard(location, index, split.num_shards, name)
            for name, split in hub_datasets.open_splits(location).items()
            for index in range(split.num_shards)
        ]
    parts = []
    for path in catalog.files_in(Path(location)):
        start = files.head(path)
        if not files.is_text(path):
            raise InputError(f"{path} is not text. Unpack it, or for Parquet give hub:FOLDER.")
        with path.open("rb") as stream:
            seekable = stream.read(len(start)) == start and b"\0" not in start
        count = 1 + path.stat().st_size // SHARD_BYTES if seekable else 1
        parts += [Shard(str(path), index, count) for index in range(count)]
    return parts


def _file_blocks(shard: Shard) -> Iterator[str]:
    """A shard holds the lines that start in its share of the bytes."""
    path = Path(shard.location)
    if shard.count == 1:
        with files.reading(path), files.open_text(path, errors="replace") as text:
            yield from iter(lambda: text.read(BLOCK) + text.readline(BLOCK), "")
        return
    start, end = (path.stat().st_size * i // shard.count for i in (shard.index, shard.index + 1))
    with files.reading(path), path.open("rb") as stream:
        if start:
            stream.seek(start - 1)
            stream.readline(BLOCK)
        while stream.tell() < end:
            content = stream.read(min(BLOCK, end - stream.tell()))
            if not content.endswith(b"\n"):
                content += stream.readline(BLOCK)
            yield files.decode(content)


def blocks(shard: Shard) -> Iterator[str]:
    if shard.location == catalog.EMBEDDED:
        yield "\n".join(catalog.public_text())
    elif shard.split is None:
        yield from (_DOC_TAG.sub("", block) for block in _file_blocks(shard))
    else:
        split = hub_datasets.open_splits(shard.location)[shard.split].shard(
            shard.count, shard.index
        )
        texts: list[str] = []
        size = 0
        for row in hub_datasets.rows_of(split, shard.location):
            if "text" not in row:
                raise InputError(f"{shard.location} has no column `text`.")
            texts.append(row["text"] or "")
            size += len(texts[-1])
            if size >= BLOCK:
                yield "\n".join(texts)
                texts = []
                size = 0
        yield "\n".join(texts)


def _next_shard_start(shard: Shard, size: int) -> str:
    """A name may be wrapped over the line where a file was divided."""
    start = ""
    for index in range(shard.index + 1, 0 if shard.split else shard.count):
        for block in blocks(Shard(shard.location, index, shard.count)):
            start = fold(f"{start} {block}")
            if len(start) >= size:
                return start[:size]
    return start


class _Finder:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.found: set[str] = set()
        self._patterns = patterns
        self._rebuild()

    def _rebuild(self) -> None:
        wanted = [pattern for pattern in self._patterns if pattern not in self.found]
        self._automaton = AhoCorasick(wanted, implementation=Implementation.ContiguousNFA)
        self._matches = 0

    def look(self, text: str) -> None:
        hits = self._automaton.find_matches_as_strings(text, overlapping=True)
        self.found.update(hits)
        self._matches += len(hits)
        if self._matches >= BLOCK:  # Common names match over and over, so drop the found ones.
            self._rebuild()


def scan(shard: Shard, patterns: Sequence[str]) -> tuple[list[str], int]:
    """The patterns that occur in a shard, and its size in characters."""
    finder = _Finder(patterns)
    overlap = max(map(len, patterns), default=1)
    characters = 0
    tail = ""
    for block in blocks(shard):
        characters += len(block)
        text = f"{tail} {fold(block)}".strip()
        finder.look(text)
        tail = text[-overlap:]
    finder.look(f"{tail} {_next_shard_start(shard, overlap)}")
    return sorted(finder.found), characters


def _scan_to_file(shard: Shard, patterns_file: Path, path: Path) -> None:
    scanned = scan(shard, json.loads(patterns_file.read_text()))
    with writing.checked(path) as temporary:
        temporary.write_text(json.dumps(scanned))


def _end_with_parent() -> None:
    """A pool's processes would wait for ever on a parent that was killed."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def wait_and_end() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_and_end, daemon=True).start()


def search(entities: Iterable[str], locations: Sequence[str], scratch: Path) -> Search:
    """Which entities occur, in any letter case. Finished shards are kept in `scratch`."""
    entities = list(entities)
    patterns = sorted(set(filter(None, map(fold, entities))))
    folder = scratch / f"search-{digests.of_value(patterns)[:16]}"
    writing.write_text(folder / "patterns.json", json.dumps(patterns))
    parts = {
        (location, shard): folder / f"{digests.of_value(vars(shard))[:16]}.json"
        for location in locations
        for shard in shards(location)
    }
    pending = [
        (shard, folder / "patterns.json", path)
        for (_, shard), path in parts.items()
        if not writing.is_intact(path)
    ]
    if len(pending) > 1:
        pool = ProcessPoolExecutor(
            min(cpu_count(), len(pending)), multiprocessing.get_context("spawn"), _end_with_parent
        )
        try:
            for future in track([pool.submit(_scan_to_file, *task) for task in pending], "files"):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    elif pending:
        _scan_to_file(*pending[0])

    occurring: set[str] = set()
    characters = dict.fromkeys(map(catalog.public_name, locations), 0)
    for (location, _), path in parts.items():
        hits, size = json.loads(path.read_text())
        occurring.update(hits)
        characters[catalog.public_name(location)] += size
    return Search({entity for entity in entities if fold(entity) in occurring}, characters)
