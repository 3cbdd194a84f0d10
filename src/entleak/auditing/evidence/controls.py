"""What the training of a positive control and the attacks on it must agree on."""

import numpy as np
import pandas as pd


def random_labels(texts: pd.DataFrame, classes: list[str]) -> pd.Series:
    """A class number for each text, the same for its copies. A canary's is random already."""
    copies, distinct = texts.text.factorize()
    drawn = np.random.default_rng(0).integers(len(classes), size=len(distinct))[copies]
    return texts.label.map(classes.index).where(texts.split == "canary", drawn)


def trained_pairs(units: pd.DataFrame, trained: set[int]) -> pd.DataFrame:
    """Without the members that this model was not trained on, and without their partners."""
    unseen = units.member & ~units.row.isin(trained)
    return units[~(unseen | units.pair.isin(units.pair[unseen & (units.pair >= 0)]))]
