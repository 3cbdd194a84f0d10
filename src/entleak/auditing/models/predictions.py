"""A model that is only a function. Jobs leave their texts in a folder, and its caller answers.

The function stays in the caller's process, and every batch of answers is kept. Imports no torch.
"""

import json
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from entleak.running import job_states
from helpers.errors import InputError
from helpers.storage import digests, writing

Predict = Callable[[list[str]], Any]
Answers = dict[str, list[float]]
_FACTS, _FINISHED = "facts.json", "finished"


def facts(folder: Path) -> dict[str, Any]:
    """`labels` names the columns, and `access` is `probabilities` or `labels`."""
    if not (folder / _FACTS).is_file():
        raise InputError("The answers are gone. Run `helpers.audit(predict=…)` again.")
    return dict(json.loads((folder / _FACTS).read_text(encoding="utf-8")))


def _kept(folder: Path) -> Answers:
    batches = (json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("batch-*.json")))
    return {text: answer for batch in batches for text, answer in batch.items()}


def ask(folder: Path, texts: Sequence[str]) -> np.ndarray:
    """For a job: the function's probabilities. Its labels come as 1 and 0."""
    known = _kept(folder)
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        question = folder / f"question-{secrets.token_hex(8)}.json"
        writing.write_text(question, json.dumps(new))
        while question.exists():
            if not job_states.is_locked(folder):
                question.unlink(missing_ok=True)
                raise InputError("Only `helpers.audit(predict=…)` can ask its function. Run that.")
            time.sleep(0.1)
        known = _kept(folder)
    return np.array([known[text] for text in texts])


def _refuse(fault: str) -> InputError:
    return InputError(
        f"`predict` gave {fault}. It must give a label, or a row of probabilities, for each text."
    )


def _one_hot(given: np.ndarray, labels: list[str]) -> np.ndarray:
    places = {label.casefold(): place for place, label in enumerate(labels)}
    places |= {label: place for place, label in enumerate(labels)}
    spelt = [
        f"{one:g}" if given.dtype.kind == "f" and str(one) not in places else str(one)
        for one in given
    ]
    found = [places.get(one, places.get(one.casefold(), -1)) for one in spelt]
    if -1 in found:
        raise _refuse(f"{found.count(-1)} labels that are not among the {len(labels)} it may give")
    return np.eye(len(labels))[found]


def _checked(
    given: Any, count: int, labels: list[str], so_far: str | None
) -> tuple[np.ndarray, str]:
    """A row for each text, and whether the function serves probabilities or labels."""
    if isinstance(given, list) and given and all(isinstance(one, Mapping) for one in given):
        given = pd.DataFrame(given)
    if isinstance(given, pd.DataFrame):
        if not (lacking := set(labels) - set(given.columns.map(str))):
            given = given.rename(columns=str)[labels]
        elif list(given.columns) != list(range(given.shape[1])):
            raise _refuse(f"no column for {len(lacking)} of the {len(labels)} labels")
    try:
        values = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
        if values.shape in [(count,), (count, 1)]:
            values = values.ravel()
            may_be_chances = values.dtype.kind == "f" and len(labels) == 2
            if not (may_be_chances and (so_far == "probabilities" or (values % 1).any())):
                return _one_hot(values, labels), "labels"
            values = np.stack([1 - values, values], 1)  # It gives the second label's probability.
        values = values.astype(float)
    except (TypeError, ValueError):
        raise _refuse("something that is no table of numbers") from None
    if values.shape != (count, len(labels)):
        raise _refuse(f"the shape {values.shape} for {count} texts and {len(labels)} labels")
    if not np.isfinite(values).all():
        raise _refuse("NaN or infinity")
    if values.min() < 0 or abs(values.sum(1) - 1).max() > min(0.5, 0.02 + 0.005 * len(labels)):
        raise _refuse("rows that are no probabilities, such as logits")
    return values, "probabilities"


class Service:
    """The caller's side. `sample` tells whether an earlier run's answers are this function's."""

    def __init__(
        self, predict: Predict, labels: list[str], sample: list[str], root: Path, batch_size: int
    ) -> None:
        self._predict, self._labels, self._batch_size = predict, labels, batch_size
        self.calls = self.texts = 0
        self.access: str | None = None
        first = {text: answer for part in self._batches(sample) for text, answer in part.items()}
        own = {"labels": labels, "access": self.access}
        earlier = (path.parent for path in sorted(root.glob(f"*/{_FACTS}")))
        same = (at for at in earlier if facts(at) == own and self._agrees(at, first))
        self.folder = next(same, root / secrets.token_hex(8))
        self._keep(first)
        writing.write_text(self.folder / _FACTS, json.dumps(own))

    def _agrees(self, folder: Path, answers: Answers) -> bool:
        # Two models can give the same few labels, so those only carry an unfinished audit on.
        if self.access == "labels" and (folder / _FINISHED).exists():
            return False
        known = _kept(folder)
        return all(t in known and np.allclose(known[t], a, 0, 1e-5) for t, a in answers.items())

    def _batches(self, texts: list[str]) -> Any:
        for start in range(0, len(texts), self._batch_size):
            some = texts[start : start + self._batch_size]
            self.calls, self.texts = self.calls + 1, self.texts + len(some)
            values, access = _checked(
                self._predict(list(some)), len(some), self._labels, self.access
            )
            if self.access not in (None, access):
                raise _refuse("labels at one time and probabilities at another")
            self.access = access
            yield dict(zip(some, values.tolist(), strict=True))

    def _keep(self, answers: Answers) -> None:
        name = f"batch-{digests.of_value(list(answers))[:16]}.json"
        if not (self.folder / name).exists():
            writing.write_text(self.folder / name, json.dumps(answers))

    def answer(self) -> None:
        """Whatever the jobs have asked since the last call."""
        for question in self.folder.glob("question-*.json"):
            known = _kept(self.folder)
            new = [text for text in json.loads(question.read_text("utf-8")) if text not in known]
            for answers in self._batches(new):
                self._keep(answers)
            question.unlink()

    def finish(self) -> None:
        (self.folder / _FINISHED).touch()
