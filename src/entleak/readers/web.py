"""English passages from Common Crawl WET files or plain text, to cut naive prompts from."""

import random
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from entleak.readers.records import Dropped
from helpers.errors import InputError
from helpers.sources import catalog, files, limits

Pages = Iterator[str | Dropped]
PASSAGES, PASSAGE_CHARACTERS = 20_000, 2_000
_COMMON_WORDS = set("the and of to is for with that you this are from".split())


def is_wet(path: Path) -> bool:
    return files.head(path, 5) == b"WARC/"


def is_wikiextractor(path: Path) -> bool:
    return files.head(path, 5) == b"<doc "


def _reads_as_english(text: str) -> bool:
    """For crawls from before 2018, which have no language header."""
    words = re.findall(r"\w+", text.lower())
    return sum(word in _COMMON_WORDS for word in words) > 0.05 * len(words)


class _UntilCut:
    """Gives all of a gzip file that came before a cut. Its own `read` loses the last of that."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.tell = stream.tell
        self.was_cut = False

    def read(self, size: int = -1) -> bytes:
        try:
            return bytes(self._stream.read1(size))
        except EOFError:
            self.was_cut = True
            return b""


def _wet_pages(path: Path) -> Pages:
    with files.open_bytes(path) as stream:
        source = _UntilCut(stream)
        records = ArchiveIterator(source)
        records.INC_RECORD = ""  # That warning would print the page's text.
        try:
            for record in records:
                if record.rec_type != "conversion":
                    continue
                content = record.raw_stream.read(limits.ITEM_BYTES)
                text = content.decode("utf-8", "replace")
                language = record.rec_headers.get_header("WARC-Identified-Content-Language")
                if record.length is None or len(content) < record.length:
                    raise ArchiveLoadFailed("a record ends early")
                if language == "eng" if language else _reads_as_english(text):
                    yield text
                else:
                    yield Dropped("not English")
        except (ArchiveLoadFailed, zlib.error, OSError):
            source.was_cut = True
        if source.was_cut:
            yield Dropped("cut off")


def _paragraphs(path: Path) -> Pages:
    if "\0" in files.decode(files.head(path)):
        raise InputError(f"{path} is neither a WET file nor text.")
    with files.reading(path), files.open_text(path, errors="replace") as stream:
        lines: list[str] = []
        for line in stream:
            lines.append(line)
            if not line.strip() or len(lines) == 20:
                yield from filter(str.strip, ["".join(lines)])
                lines = []
        yield from filter(str.strip, ["".join(lines)])


def pages(locations: Sequence[str]) -> Pages:
    for location in locations:
        if location == catalog.EMBEDDED:
            yield from catalog.public_text()
        elif not catalog.is_local(location):
            raise InputError(f"Prompts come from WET or text files, not from {location}.")
        else:
            for path in catalog.files_in(Path(location)):
                for page in _wet_pages(path) if is_wet(path) else _paragraphs(path):
                    yield (
                        page if isinstance(page, Dropped) or page.strip() else Dropped("empty text")
                    )


def is_one_wet_file(locations: Sequence[str]) -> bool:
    if len(locations) != 1 or not catalog.is_local(locations[0]):
        return False
    paths = catalog.files_in(Path(locations[0]))
    return len(paths) == 1 and is_wet(paths[0])


def english_pages(locations: Sequence[str], dropped: Counter[str]) -> Iterator[str]:
    """With their white space collapsed. The other pages are counted in `dropped`."""
    has_english = False
    for page in pages(locations):
        if isinstance(page, Dropped):
            dropped[page.reason] += 1
        else:
            has_english = True
            yield " ".join(page.split())
    if not has_english:
        raise InputError("Source `prompts` holds no English text.")


def passages(locations: Sequence[str]) -> tuple[list[str], Counter[str]]:
    """A random stretch from each of a random sample of pages, and what was dropped."""
    rng = random.Random(0)
    kept: list[str] = []
    dropped: Counter[str] = Counter()
    for seen, text in enumerate(english_pages(locations, dropped), 1):
        start = rng.randrange(max(1, len(text) - PASSAGE_CHARACTERS))
        slot = len(kept) if len(kept) < PASSAGES else rng.randrange(seen)
        if slot < PASSAGES:
            kept[slot : slot + 1] = [text[start : start + PASSAGE_CHARACTERS]]
    return kept, dropped
