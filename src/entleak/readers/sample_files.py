"""Files of samples that were drawn elsewhere, named as the paper's authors name theirs."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse

from helpers.errors import InputError
from helpers.sources import catalog


def piles(locations: Sequence[str], setups: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """The files of samples, by the setup and the prompt that their names give."""
    found: dict[tuple[str, str], list[str]] = {}
    for location in locations:
        remote = catalog.is_address(location)
        for file in [location] if remote else map(str, catalog.files_in(Path(location))):
            name = Path(urlparse(file).path if remote else file).name.lower()
            name = re.sub(r"(?<![a-z])none(?![a-z])", "base", name)
            setup, prompt = (
                [
                    word
                    for word in words
                    if re.search(rf"(^|[-_. ]){re.escape(word)}([-_. ]|$)", name)
                ]
                for words in (setups, ["naive", "informed"])
            )
            if len(setup) != 1 or len(prompt) != 1:
                raise InputError(
                    f"{file}: the name of a file of samples gives one setup ({', '.join(setups)}) "
                    "and `naive` or `informed`, as in base_naive.txt."
                )
            found.setdefault((setup[0], prompt[0]), []).append(file)
    return found
