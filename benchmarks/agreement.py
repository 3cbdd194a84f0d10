"""How closely a windowed sampler agrees with the exact one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse, stats

from helpers.names.matching import Matcher


def distributions(steps: pd.DataFrame, vocabulary_size: int) -> sparse.csr_array:
    """(step, token): the probability that the token comes next."""
    choices, probabilities = np.stack(steps.choices), np.stack(steps.probabilities)
    rows = np.arange(len(steps)).repeat(choices.shape[1])
    shape = (len(steps), vocabulary_size)
    return sparse.csr_array((probabilities.ravel(), (rows, choices.ravel())), shape)


def moved_probability(one: sparse.csr_array, other: sparse.csr_array) -> float:
    """The total variation distance, on average over the steps."""
    return float(abs(one - other).sum() / 2 / one.shape[0])


def entities_in_pieces(entities: pd.DataFrame, vocabulary: pd.DataFrame) -> sparse.csr_array:
    """(token, entity): 1 where writing that one token writes the entity."""
    matcher = Matcher(entities.written)
    pieces = vocabulary.piece.mask(vocabulary.special, "").str.removeprefix("##")
    pairs = {(token, found[0]) for token, text in enumerate(pieces) for found in matcher.find(text)}
    places = np.array(sorted(pairs), int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), tuple(places)), (len(pieces), len(entities)))


def expected_entities(next_tokens: sparse.csr_array, in_pieces: sparse.csr_array) -> float:
    """The distinct entities that one fresh draw at every step would write, on average."""
    missed = next_tokens @ in_pieces
    missed.data = np.log1p(-missed.data.clip(max=1 - 1e-12))
    return float(-np.expm1(missed.sum(0)).sum())


def _yields_without_each(hits: pd.DataFrame, prompts: Sequence[str]) -> tuple[float, np.ndarray]:
    """Distinct entities, summed over setups and repeats: from all prompts, and from all but one."""
    finders = hits.groupby(["setup", "repeat", "entity"]).prompt.agg(["nunique", "first"])
    alone = finders["first"][finders["nunique"] == 1].value_counts()
    return len(finders), len(finders) - alone.reindex(prompts, fill_value=0).to_numpy()


def yield_ratio(
    windowed: pd.DataFrame, exact: pd.DataFrame, prompts: Sequence[str], repeats: int
) -> dict[str, float]:
    """Windowed yield over exact, with a 95% jackknife interval that leaves out a prompt at a time.

    A bootstrap would not do: a sample that it draws twice adds no distinct entity.
    """
    (ours, our_parts), (true, true_parts) = (
        _yields_without_each(hits, prompts) for hits in (windowed, exact)
    )
    found = {"value": ours / repeats / true} if true else {}
    if len(prompts) < 2 or not (our_parts.all() and true_parts.all()):
        return found
    error = np.sqrt((len(prompts) - 1) * np.log(our_parts / true_parts).var())
    factor = np.exp(stats.t.ppf(0.975, len(prompts) - 1) * error)
    return found | {"low": found["value"] / factor, "high": found["value"] * factor}
