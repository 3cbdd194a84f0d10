"""The named sources, and where each is found when the user gives no other location."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from helpers.errors import InputError

EMBEDDED = "embedded"
HUB = "hub:"
DEFAULTS = {
    "synthetic": [EMBEDDED],
    "enron": [
        "https://www.cs.cmu.edu/~enron/enron_mail_20150507.tar.gz"
        "#sha256=b3da1b3fe0369ec3140bb4fbce94702c33b7da810ec15d718b3fadf5cd748ca7"
    ],
    "blogs": ["hub:tasksource/blog_authorship_corpus"],
    "prompts": [
        "https://data.commoncrawl.org/crawl-data/CC-MAIN-2021-21/segments/1620243988696.23/wet/"
        "CC-MAIN-20210505203909-20210505233909-00000.warc.wet.gz"
    ],
    "pretraining": ["hub:wikimedia/wikipedia:20231101.en", "hub:rojagtap/bookcorpus"],
}
PUBLIC_TEXT = Path(__file__).parents[1] / "data" / "public.txt"


def is_address(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_local(location: str) -> bool:
    return not (location == EMBEDDED or location.startswith(HUB) or is_address(location))


def as_location(given: str) -> str:
    """`owner/name` is a hub dataset, unless it could be a mistyped path."""
    owner = given.partition("/")[0]
    on_hub = re.fullmatch(r"\w[\w-]*/[\w-]+(:[\w.-]+)?", given) and not Path(owner).exists()
    return HUB + given if on_hub else given


def is_public(location: str) -> bool:
    """A path or a private address could hold a name or a token."""
    return any(location in listed for listed in DEFAULTS.values())


def public_name(location: str) -> str:
    """What results call a location."""
    if is_public(location):
        return location
    return "local files" if is_local(location) else "a remote source"


def advice(name: str) -> str:
    return f"To use a copy on disk, pass --source {name}=PATH."


def locations(name: str, given: Mapping[str, list[str]]) -> list[str]:
    chosen = given.get(name) or DEFAULTS.get(name)
    if not chosen:
        raise InputError(f"Source `{name}` has no default location. {advice(name)}")
    for path in map(Path, filter(is_local, chosen)):
        if not path.exists():
            raise InputError(f"Source `{name}`: {path} does not exist.")
        if not os.access(path, os.R_OK):
            raise InputError(f"Source `{name}`: {path} is not readable.")
        if path.is_dir() and not any(map(Path.is_file, path.rglob("*"))):
            raise InputError(f"Source `{name}`: the folder {path} holds no files.")
    return chosen


def fetched(name: str, given: Mapping[str, list[str]], downloads: Path) -> list[str]:
    """A source's locations, with each address downloaded and each hub dataset at its commit."""
    from helpers.sources.download import fetch
    from helpers.sources.hub_datasets import pinned

    return [
        str(fetch(at, downloads, advice(name))) if is_address(at) else pinned(at, downloads)
        for at in locations(name, given)
    ]


def is_clutter(parts: tuple[str, ...]) -> bool:
    """Hidden files, and what programs leave behind. A maildir's folders start with a dot too."""
    leftovers = ("__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS")
    if len(parts) > 2 and parts[-2] in ("cur", "new"):
        parts = (*parts[:-3], parts[-1])
    return any(part.startswith((".", "~$")) and part != ".." or part in leftovers for part in parts)


def files_in(path: Path) -> list[Path]:
    """A file itself, or the files below a folder, in a fixed order."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.is_file())
    return sorted(file for file in files if not is_clutter(file.relative_to(path).parts))


@contextmanager
def without_paths(locations: Sequence[str], source: str) -> Iterator[None]:
    """People paste error messages, and the names of their files may be people's."""
    try:
        yield
    except InputError as error:
        message = str(error)
        whole = f"source `{source}`" if source else "corpus"
        for path in map(Path, filter(is_local, locations)):
            for root in (path.resolve(), path):
                for below in sorted(map(str, root.rglob("*")), key=len, reverse=True):
                    message = message.replace(below, f"a file of the {whole}")
                named = rf"(?<![^ ]){re.escape(str(root))}(?=[ ,:])"
                message = re.sub(named, f"the {whole}", message, count=1)
        raise InputError(re.sub("^(the|a) ", lambda word: word[0].title(), message)) from None


def public_text() -> list[str]:
    """Paragraphs that stand in for the web, and for BERT's pre-training text."""
    return PUBLIC_TEXT.read_text(encoding="utf-8").strip().split("\n\n")
