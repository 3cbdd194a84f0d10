"""The Blog Authorship Corpus in its original form: one almost-XML file a blogger."""

import re
from pathlib import Path, PurePosixPath

from entleak.readers import archives
from entleak.readers.records import Dropped, Record, Rows
from helpers.sources import files

_NAME = re.compile(r"\d+\.\w+\.\d+\.(?P<topic>[^.]+)\.\w+\.xml", re.IGNORECASE)


def topic_of(name: PurePosixPath) -> str | None:
    match = _NAME.fullmatch(name.name)
    return match["topic"] if match else None


def posts(content: str) -> list[str]:
    """No XML parser accepts these files: posts hold bare `&` and `<`."""
    return [part.partition("</post>")[0] for part in content.split("<post>")[1:]]


def read_blog_files(path: Path) -> Rows:
    for name, content in archives.members(path):
        topic = topic_of(name)
        if topic is None or content is None:
            yield Dropped("too large" if topic else "not a blog file")
        else:
            # Some files mix two encodings. The cleaning keeps ASCII alone, which both share.
            yield from (Record(post, topic) for post in posts(files.decode(content, "utf-8")))
