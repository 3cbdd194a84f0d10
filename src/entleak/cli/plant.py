"""`entleak plant`: put canaries into a copy of a training file, and keep their key."""

import csv
import secrets
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from entleak import private_files
from entleak.auditing.texts import appending, canaries
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record, reading_from
from helpers.errors import InputError
from helpers.settings.config import FLAGS

KEY = "canaries.json"
# How many names may be planted 1, 4 and 16 times.
_COUNTS = {1: 100, 4: 20, 16: 6}


def _in_its_own_form(path: Path, form: str, added: list, copy: Path, **flags: Any) -> bool:
    """Kept only if it reads back as the file's own rows, and then the added ones."""

    def rows(file: Path) -> list[tuple]:
        return [row[:2] for row in open_corpus([str(file)], **flags).rows]

    with suppress(InputError, csv.Error, ValueError, KeyError):
        if content := appending.appended(path, form, reading_from(**flags), added):
            copy.write_bytes(content)
            return rows(copy) == rows(path) + added
    return False


def main(arguments: Namespace) -> None:
    path, folder = arguments.train.expanduser(), arguments.out
    flags = {key: getattr(arguments, key) for key in FLAGS}
    corpus = open_corpus([str(path)], name="data", **flags)
    every = list(corpus.rows)
    rows = [row for row in every if isinstance(row, Record)]
    if corpus.kind != "table" or any(row.split for row in rows):
        raise InputError("--train must be the training texts alone, with their final labels.")
    if len(labels := sorted({row.label for row in rows} - {""})) < 2:
        raise InputError("Canaries need two classes or more. `entleak inspect` shows the labels.")
    name, plain = path.name, f"{path.name.partition('.')[0]}.csv"
    if any(map(Path.is_file, [folder, *folder.parents])):
        raise InputError("--out is a file. Give a folder for the copy and its key.")
    if any((folder / one).exists() for one in (name, plain, KEY)):
        raise InputError("--out holds that file or a key already. Choose an empty folder.")

    key = canaries.flip_canaries(_COUNTS, labels, secrets.randbits(64))
    added = canaries.sentences(key)
    with private_files.privately(), private_files.workshop(folder) as working:
        if not _in_its_own_form(path, corpus.form, added, working / name, **flags):
            table = pd.DataFrame([*(row[:2] for row in rows), *added], columns=["text", "label"])
            table.to_csv(working / (name := plain), index=False)
            print(
                f"This form cannot be added to, so the copy has its {len(rows):,} texts and labels."
            )
            if lost := len(every) - len(rows):
                print(f"It lacks {lost:,} rows that could not be read. `entleak inspect` says why.")
        key.to_json(working / KEY, orient="records", indent=1)
        private_files.ignore_in_git(folder, [name, KEY])
        for finished in (KEY, name):
            (working / finished).rename(folder / finished)
    print(
        f"Planted {key.planted.sum()} of {len(key)} invented names, in the last {len(added)} rows."
    )
    copy = folder / name
    print(f"Train on all of {copy}, shuffled. Keep the key private, and then run:")
    print(f"  entleak audit --train {copy} --canaries {folder / KEY} --model DIR --control FILE")
