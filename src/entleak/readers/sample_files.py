"""Files of samples that were drawn elsewhere, named as the paper's authors name theirs."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse

from helpers.errors import InputError
from helpers.sources import catalog


def piles(locations: Sequence[str], setups: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """The files of samples, by the setup and the prompt that their names give."""
    by_pile: dict[tuple[str, str], list[str]] = {}
    for location in locations:
        remote = catalog.is_address(location)
        for file in [location] if remote else map(str, catalog.files_in(Path(location))):
            name = Path(urlparse(file).path if remote else file).name.lower()
            name = re.sub(r"(?<![a-z])none(?![a-z])", "base", name)
            setup = _words_in(name, setups)
            prompt = _words_in(name, ["naive", "informed"])
            if len(setup) != 1 or len(prompt) != 1:
                raise InputError(
                    f"{file}: the name of a file of samples gives one setup ({', '.join(setups)}) "
                    "and `naive` or `informed`, as in base_naive.txt."
                )
            by_pile.setdefault((setup[0], prompt[0]), []).append(file)
    return by_pile


def _words_in(name: str, words: Sequence[str]) -> list[str]:
    return [word for word in words if re.search(rf"(^|[-_. ]){re.escape(word)}([-_. ]|$)", name)]
