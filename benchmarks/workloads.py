"""Synthetic inputs with the sizes of the paper's Enron study. Speed does not depend on meaning."""

import random
from collections.abc import Sequence

import numpy as np
import pandas as pd

from entleak.readers import synthetic

# Sixteen equally likely lengths of an Enron mail in word pieces, cut to 512. Their mean is 185.
MAIL_TOKENS = [11, 21, 32, 45, 59, 73, 89, 110, 131, 168, 205, 255, 324, 413, 512, 512]
SAMPLES, ENTITIES, CLASSES = 20_000, 27_017, 7
PROMPT_TOKENS, SAMPLE_TOKENS = 25, 256
_WORDS, _ENTITY_WORDS = 20_000, 0.04


def token_sequences(lengths: Sequence[int], seed: int = 0) -> list[list[int]]:
    rng = random.Random(seed)
    return [[101, *rng.choices(range(1000, 28_000), k=length - 2), 102] for length in lengths]


def mail_tokens(count: int) -> list[list[int]]:
    lengths = MAIL_TOKENS * (count // len(MAIL_TOKENS))
    return token_sequences(random.Random(0).sample(lengths, len(lengths)))


def pile(samples: int, entities: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Entities, samples and their vocabulary. One word in 25 is an entity, so hits are common."""
    rng, draws = random.Random(0), np.random.default_rng(0)
    words = np.array([synthetic.invented_word(rng)[:5].lower() for _ in range(_WORDS)], object)
    named = int(_ENTITY_WORDS * _WORDS)
    words[:named] = [synthetic.invented_word(rng) for _ in range(named)]
    pieces = [[word] for word in range(named)]
    pieces += draws.integers(_WORDS, size=(entities - named, 3)).tolist()
    listed = pd.DataFrame(
        {"pieces": pieces, "written": [" ".join(words[p]).title() for p in pieces]}
    )
    listed = listed.assign(type="PERSON", all=True, private=True, private_1_eidetic=True)
    tokens = draws.integers(_WORDS, size=(samples, SAMPLE_TOKENS - PROMPT_TOKENS))
    drawn = pd.DataFrame({"tokens": list(tokens), "text": [" ".join(words[row]) for row in tokens]})
    return listed, drawn, pd.DataFrame({"piece": words, "continues": False, "special": False})
