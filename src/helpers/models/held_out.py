"""What every notebook that makes or opens a classifier stores about its held-out texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from helpers.storage.intervals import rate
from helpers.storage.results import Row


def answered(
    texts: pd.DataFrame, classes: Sequence[str], logits_of: Callable[[list[int]], Any]
) -> tuple[pd.DataFrame, list[Row]]:
    """The logits of all test rows, and the accuracy on those and on any validation rows."""
    answers = pd.DataFrame(columns=["row", "logits"])
    scores = []
    for split, measure in [("test", "accuracy"), ("validation", "validation_accuracy")]:
        rows = texts.index[texts.split == split].tolist()
        if not rows:
            continue
        logits = np.asarray(logits_of(rows))
        right = logits.argmax(1) == texts.label[rows].map(list(classes).index)
        scores.append({"measure": measure, **rate(right.sum(), len(rows))})
        if split == "test":
            constant = rate(texts.label[rows].value_counts().max(), len(rows))
            scores.append({"measure": "majority_accuracy", **constant})
            answers = pd.DataFrame({"row": rows, "logits": logits.tolist()})
    return answers, scores
