"""Find the text and the label among a table's columns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from entleak.readers import annotations, enron, plausible, table_limits, tags
from entleak.readers.records import (
    Corpus,
    Dropped,
    Fields,
    Item,
    Kind,
    Reading,
    Record,
    Rows,
    Table,
)
from helpers.errors import InputError
from helpers.settings.config import PAIR_MARK
from helpers.sources import files

TEXT_NAMES = ["text", "cleaned_text", "body", "content", "message", "description", "sentence"]
LABEL_NAMES = ["label", "labels", "class", "category", "topic", "target"]
_HINTS = {
    "text": {*TEXT_NAMES, "review", "comment", "note"},
    "label": {*LABEL_NAMES, "group", "team", "queue", "department", "intent", "sentiment"},
}
# Enough rows to see several labels in a file that is sorted by label.
_SAMPLE_ROWS = 50_000
_KAGGLE_ENRON = {"file", "message"}
# What pandas calls the row numbers that it adds. `distinct` names a column with an empty header.
_ROW_NUMBERS = re.compile(r"\x00\d+|unnamed: 0(\.\d+)?|index|__index_level_0__")
_BLOGS = {"gender", "age", "topic", "sign", "text"}
_BLOGS_BY_JOB = {"gender", "age", "job", "horoscope", "text"}


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).lower()


def parts(asked: str) -> list[str]:
    return [folded(name) for name in asked.split("+")]


def asked_names(reading: Reading) -> set[str]:
    return {name for one in (reading.text, reading.label) if one for name in parts(one)}


def known_names(reading: Reading) -> set[str]:
    asked = asked_names(reading) | {folded(one) for one in (reading.text, reading.label) if one}
    # A number names a column of a file without a header, where it may well be a cell too.
    ours = [*tags.WORD_NAMES, *tags.TAG_NAMES] * (reading.task == "tagging")
    return {
        *TEXT_NAMES,
        *LABEL_NAMES,
        *_KAGGLE_ENRON,
        *ours,
        *(n for n in asked if not n.isdecimal()),
    }


def is_known(name: str, reading: Reading) -> bool:
    """The user's word or one of ours, so it is nothing that their data gave."""
    known = known_names(reading).union(*_HINTS.values())
    return not known.isdisjoint([folded(name), folded(name).strip("[]")])


def distinct(header: list[str]) -> list[str]:
    """An empty or repeated name gets its place added, after a character that no name has."""
    first = {folded(name): at for at, name in reversed(list(enumerate(header))) if name.strip()}
    return [n if first.get(folded(n)) == at else f"{n}\0{at}" for at, n in enumerate(header)]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Nested fields go by dotted names. A list's items share one."""
    pending = [(name, value)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{name}.{folded(str(k))}", v) for k, v in reversed(value.items())]
        elif isinstance(value, list | tuple) and value:
            pending += [(name, Item(v) if isinstance(v, str) else v) for v in reversed(value)]
        else:
            yield name, value


def _fields(row: dict[str, Any], origin: str) -> Fields:
    found: Fields = {}
    for key, cell in row.items():
        for name, value in _leaves(folded(key), cell):
            values = found.setdefault(name, [])
            if value not in (None, "", []) and value == value:
                value = files.decode(value, "utf-8") if isinstance(value, bytes) else value
                values.append(value if isinstance(value, str) else str(value))
                table_limits.check_cell(origin, values[-1])
    return found


class _Columns:
    """A table's columns, as its first rows show them."""

    def __init__(self, table: Table, origin: str, reading: Reading) -> None:
        self.origin, self.reading = origin, reading
        self.keys: dict[str, None] = {}
        self.cells: Fields = {}
        self.first: list[Fields] = []
        self.rows, cause = 0, ""
        for row in table_limits.sampled(table(None), _SAMPLE_ROWS):
            if isinstance(row, Dropped):
                cause = f" ({row.reason})"
                continue
            self.rows += 1
            self.keys |= dict.fromkeys(row)
            self.first += [fields := _fields(row, origin)][: 1000 - len(self.first)]
            for name, values in fields.items():
                self.cells.setdefault(name, []).append(" ".join(values))
            table_limits.check_columns(origin, len(self.cells))
        if not self.rows:
            raise InputError(f"{origin} has no rows that can be read{cause}.")
        self.names = list(self.cells)

    def shown(self, name: str) -> str:
        is_safe = self.reading.revealing or is_known(name, self.reading)
        is_plain = name.isprintable() and len(name) <= 60
        return f"`{name}`" if is_safe and is_plain else str(self.names.index(name) + 1)

    def _listing(self, names: list[str]) -> str:
        listed = ", ".join(map(self.shown, names[:30])) + ", …" * (len(names) > 30)
        return listed if self.reading.revealing else f"{listed}; `entleak inspect` names them"

    def _by_name(self, name: str) -> str:
        if count := sum(other.partition("\0")[0].strip() == name for other in self.names) - 1:
            raise InputError(
                f"{self.origin} has {count + 1} columns named {self.shown(name)}. Give --text and "
                "--label as numbers, from 1."
            )
        return name

    def named(self, asked: str | None) -> list[str]:
        """The columns that the user names, by header or by number. `a+b` joins two."""
        found = []
        whole = folded(asked or "")
        for name in [whole] if whole in self.names else parts(whole) if whole else []:
            if name in self.names:
                found.append(self._by_name(name))
            elif name.isdecimal() and 0 < int(name) <= len(self.names):
                found.append(self.names[int(name) - 1])
            else:
                has = self._listing(self.names)
                raise InputError(f"{self.origin} has no column `{name}`. It has: {has}.")
        return found

    def _likely(self, role: str, names: list[str]) -> list[str]:
        if role == "text":
            sizes = {name: sum(map(len, self.cells[name])) for name in names}
            likely = [name for name in names if sizes[name] > max(sizes.values()) / 2]
        else:
            kinds = {name: len(set(self.cells[name]) - {""}) for name in names}
            few, some = (
                [n for n in names if 1 < kinds[n] <= share * self.rows] for share in (0.25, 0.8)
            )
            likely = names if len(names) == 1 else few or some
        hinted = [name for name in likely if set(re.findall(r"[a-z]+", name)) & _HINTS[role]]
        return hinted if len(hinted) == 1 else likely

    def _refuse_without_labels(self, names: list[str]) -> None:
        """Where the likeliest column would be a row's number, or a mail's sender."""
        if any(enron.MARKS.search(cells[0]) for cells in self.cells.values()):
            raise InputError(
                f"{self.origin} is a reworked copy of Enron's mail. The paper's classes need the "
                "raw mail: the CMU archive, or Kaggle's `file,message`. For other classes, name "
                "their column with --label."
            )
        values = set(self.cells[names[0]])
        if len(names) == 1 and self.rows >= 5 and len(values) > 0.8 * self.rows:
            raise InputError(
                f"{self.origin} has no label column: column {self.shown(names[0])} differs in "
                "nearly every row. If that is the label, name it with --label."
            )

    def guess(self, role: str, taken: list[str]) -> list[str]:
        names = [name for name in self.names if name not in taken]
        if not names:
            raise InputError(
                f"{self.origin} has no {role} column. If its cells were not told apart, name the "
                "character between them with --separator."
            )
        for name in TEXT_NAMES if role == "text" else LABEL_NAMES:
            if name in names and not any(other.startswith(f"{name}.") for other in names):
                return [self._by_name(name)]
        if role == "label":
            self._refuse_without_labels(names)
        if len(likely := self._likely(role, names)) != 1:
            raise InputError(
                f"{self.origin}: cannot tell which column is the {role} (candidates: "
                f"{self._listing(likely or names)}). Name it with --{role}, "
                f"or in the dataset's `{role}` setting."
            )
        return likely

    def _guess_text(self, taken: list[str]) -> list[str]:
        [name] = self.guess("text", taken)
        if name in LABEL_NAMES or (
            name not in TEXT_NAMES and plausible.are_numbers(self.cells[name])
        ):
            raise InputError(
                f"{self.origin} seems to have no text: its longest column holds labels or numbers. "
                "If it has one, name it with --text."
            )
        return [name]

    def _tags_under(self, name: str) -> list[str]:
        return annotations.offset_columns(self.names, name) or [name] * (name in self.names)

    def sample(self, names: list[str]) -> list[Fields]:
        return [{name: row.get(name, []) for name in names} for row in self.first]

    def sentence_column(self, words: list[str]) -> list[str]:
        """Of a tagger's table that has a word in each row."""
        cells = (cell for row in self.sample(words) for cell in row.values())
        if any(
            len(cell) > 1 or isinstance(cell[0], Item) or cell[0][:2] in ("['", '["')
            for cell in cells
            if cell
        ):
            return []
        is_short = 2 * sum(" " in cell for cell in self.cells[words[0]]) < self.rows
        plain = {re.sub(r"[\W_]", "", name): name for name in self.names if name not in words}
        return [plain[name] for name in tags.SENTENCE_NAMES if name in plain and is_short][:1]

    def roles(self) -> tuple[list[str], list[str], list[str]]:
        """The columns of the text, the label and the person."""
        reading = self.reading
        spans = annotations.offset_columns(self.names, folded(reading.label or ""))
        texts, persons = map(self.named, (reading.text, reading.person))
        labels = spans if spans and reading.task == "tagging" else self.named(reading.label)
        if set(texts) & set(labels):
            raise InputError(f"{self.origin}: one column cannot be both the text and the label.")
        if reading.task == "pairs" and (len(texts) != 2 or texts[0] == texts[1]):
            raise InputError("A pair model needs its two columns, as in --text question+answer.")
        if reading.task == "tagging":
            labels = labels or next(filter(None, map(self._tags_under, tags.TAG_NAMES)), [])
            # Offsets count characters, so they go with the text and not with its tokens.
            has_words = not annotations.are_offsets(self.sample(labels))
            texts = texts or [n for n in tags.WORD_NAMES if n in self.names and has_words][:1]
        texts = texts or self._guess_text(labels + persons)
        if reading.task == "masked_lm":
            return texts, [], persons
        if not labels and set(self.names) >= _BLOGS_BY_JOB:
            labels = ["job"]
        others = [name for name in persons if name not in LABEL_NAMES]
        return texts, labels or self.guess("label", texts + others), persons

    def read(self, table: Table, names: Iterable[str]) -> Iterator[Fields | Dropped]:
        paths = [f"{name}." for name in names]
        wanted = [k for k in self.keys if any(p.startswith(f"{folded(k)}.") for p in paths)]
        tops = set(map(folded, wanted))
        for row in table(wanted):
            if isinstance(row, Dropped):
                yield row
            else:
                yield _fields({k: v for k, v in row.items() if folded(k) in tops}, self.origin)


def _for_task(task: str, is_coded: bool, texts: Fields, labels: Fields) -> Record | Dropped:
    values = [value for cell in texts.values() for value in cell]
    if task == "masked_lm":
        return annotations.unlabelled(" ".join(values))
    if task == "multi_label":
        return annotations.with_labels(" ".join(values), labels, is_coded)
    if task == "tagging":
        return annotations.with_tags(values, labels, is_coded)
    classes = list(map(dict.fromkeys, labels.values()))
    if any(len(one) > 1 for one in classes):
        return Dropped("several labels")
    if task == "pairs" and any(map(str.strip, values)):
        first, second = (" ".join(cell).replace(PAIR_MARK, " ") for cell in texts.values())
        values = [first, PAIR_MARK, second]
    return Record(" ".join(values), " ".join(value for one in classes for value in one).strip())


def _record(fields: Fields, task: str, is_coded: bool, *roles: list[str]) -> Record | Dropped:
    """`is_coded` says that the labels are marks, or that the tags are offsets."""
    texts, labels, persons = ({name: fields.get(name, []) for name in one} for one in roles)
    if isinstance(record := _for_task(task, is_coded, texts, labels), Dropped):
        return record
    return record._replace(person=" ".join(" ".join(map(" ".join, persons.values())).split()))


def as_label(cell: Any) -> str:
    return unicodedata.normalize("NFC", " ".join(_fields({"": cell}, "")[""]).strip())


def plain_keys(table: Table, origin: str, reading: Reading) -> tuple[list[str], str, str] | None:
    """All keys, the text's and the label's. None if one of those is nested or joined."""
    found = _Columns(table, origin, reading)
    keys = {folded(key): key for key in reversed(found.keys)}
    text, label = (keys.get(names[0]) if len(names) == 1 else None for names in found.roles()[:2])
    return (list(found.keys), text, label) if text and label else None


def _kaggle_mail(fields: Fields) -> Record | Dropped:
    message, file = ("".join(fields.get(name, [])) for name in ("message", "file"))
    return enron.parse_mail(message, PurePosixPath(file))


def labelled(form: str, table: Table, origin: str, reading: Reading) -> Corpus:
    """A table's rows as records. The Kaggle mail and the blogs are known by their columns."""
    found = _Columns(table, origin, reading)
    own_columns = {name for name in found.names if not _ROW_NUMBERS.fullmatch(name)}
    if own_columns == _KAGGLE_ENRON and not (reading.label or reading.person):
        every = found.read(table, _KAGGLE_ENRON)
        mails = (row if isinstance(row, Dropped) else _kaggle_mail(row) for row in every)
        return Corpus(f"Enron mail, {form}", "mail", mails)

    texts, labels, persons = found.roles()
    task, sample = reading.task, found.sample(labels)
    is_coded = task == "tagging" and annotations.are_offsets(sample)
    is_coded |= task == "multi_label" and annotations.are_marks(row[labels[0]] for row in sample)
    sentences = found.sentence_column(texts) if task == "tagging" and not persons else []
    found.cells.clear()
    records: Rows = (
        row if isinstance(row, Dropped) else _record(row, task, is_coded, texts, labels, persons)
        for row in found.read(table, texts + labels + persons)
    )
    if sentences:
        names = [*sentences, texts[0], labels[0]]
        records = annotations.in_sentences(found.read(table, names), *names)
    notes = [
        f"{role} from column {' + '.join(map(found.shown, names))}"
        + " (guessed)" * (not getattr(reading, role))
        for role, names in [("text", texts), ("label", labels), ("person", persons)]
        if names
    ]
    kind: Kind = "blog" if own_columns >= _BLOGS or own_columns >= _BLOGS_BY_JOB else "table"
    return Corpus(f"blog posts, {form}" if kind == "blog" else form, kind, records, notes)
