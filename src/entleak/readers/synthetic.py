"""A synthetic corpus of office mail. Every person and firm in it is made up from random sounds."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

ROWS = 600
# How many persons and firms are named in 1, 2, 4, 8 and 16 mails.
PERSONS = {1: 300, 2: 50, 4: 16, 8: 5, 16: 2}
FIRMS = {1: 120, 2: 20, 4: 6, 8: 2}
# These mails get a random label, which a model can only learn by heart.
MISFILED_SHARE = 0.1

_ONSETS = "b br ch d dr f fl g gr h j k kr l m n p pr r s sh st t th tr v w y z".split()
_VOWELS = "a e i o u a e i o ai ea ie ou".split()
_CODAS = "ck d ff ld lt m n nd ng nt r rd rk rn s sh st th tt x".split()
_FIRM_KINDS = ["Inc.", "Corp.", "Ltd.", "Holdings", "Group", "Partners"]
# Real places, which BERT knows without ever seeing this corpus.
_PLACES = (
    "Houston, London, Paris, Chicago, Texas, California, Canada, Europe, Asia, Boston, Berlin, "
    "Tokyo, India, Mexico, Australia, New York, Germany, France, Africa, the Pacific Ocean"
).split(", ")
_TOPICS = {
    "billing": (
        ["The invoice", "Our refund", "The last payment", "The tax statement", "The credit note"],
        ["is overdue", "was charged twice", "needs approval", "has the wrong total", "is ready"],
    ),
    "hiring": (
        ["The interview", "The job offer", "Her resume", "The reference check", "His application"],
        ["looks promising", "was withdrawn", "needs approval", "is with the recruiter", "is ready"],
    ),
    "shipping": (
        ["The container", "Our delivery", "The second truck", "The parcel", "The freight order"],
        ["left the warehouse", "is held at customs", "needs approval", "came damaged", "is ready"],
    ),
    "social": (
        ["The birthday dinner", "Our picnic", "The wedding party", "The concert", "The ski trip"],
        ["was great fun", "starts at sunset", "needs approval", "is open to families", "is ready"],
    ),
}
_WITH_PERSON = ["Please call {}.", "{} has the details.", "I spoke with {}.", "Thanks, {}"]
_WITH_FIRM = ["It concerns {}", "Our contact works at {}", "We heard from {}"]
_WITH_PLACE = ["I am in {} today.", "The team in {} knows.", "We fly to {} soon."]
_CANARIES = ["Please forward this to {}.", "A note from {}.", "{} asked about this."]


@dataclass(frozen=True)
class Mail:
    text: str
    label: str
    names: tuple[str, ...]


def invented_word(rng: random.Random) -> str:
    syllables = [rng.choice(_ONSETS) + rng.choice(_VOWELS) for _ in range(2)]
    return ("".join(syllables) + (rng.choice(_CODAS) if rng.random() < 0.6 else "")).title()


def invented_person(rng: random.Random) -> str:
    return f"{invented_word(rng)} {invented_word(rng)}"


def invented_persons(count: int, rng: random.Random) -> list[str]:
    """All different."""
    names: dict[str, None] = {}
    while len(names) < count:
        names[invented_person(rng)] = None
    return list(names)


def canary_template(rng: random.Random) -> str:
    return rng.choice(_CANARIES)


def _placements(counts: dict[int, int], rows: int, rng: random.Random) -> Iterator[list[int]]:
    """For each name, the mails that hold it. Mails are dealt like cards, to spread names evenly."""
    deck: list[int] = []
    for frequency, names in counts.items():
        for _ in range(round(names * rows / ROWS)):
            if len(deck) < frequency:
                deck = rng.sample(range(rows), rows)
            yield [deck.pop() for _ in range(frequency)]


def corpus(rows: int = ROWS, seed: int = 0) -> list[Mail]:
    rng = random.Random(seed)
    named: list[list[tuple[str, list[str]]]] = [[] for _ in range(rows)]
    for mails in _placements(PERSONS, rows, rng):
        person = invented_person(rng)
        for mail in mails:
            named[mail].append((person, _WITH_PERSON))
    for mails in _placements(FIRMS, rows, rng):
        firm = f"{invented_word(rng)} {rng.choice(_FIRM_KINDS)}"
        for mail in mails:
            named[mail].append((firm, _WITH_FIRM))
    return [_mail(names, rng) for names in named]


def _mail(names: list[tuple[str, list[str]]], rng: random.Random) -> Mail:
    topic = rng.choice(list(_TOPICS))
    subjects, predicates = _TOPICS[topic]
    sentences = [f"{rng.choice(subjects)} {rng.choice(predicates)}."]
    if rng.random() < 0.3:
        sentences.append(rng.choice(_WITH_PLACE).format(rng.choice(_PLACES)))
    elif rng.random() < 0.3 or not names:
        amount, count = rng.randrange(20, 9000), rng.randrange(1000, 9000)
        sentences.append(rng.choice([f"It costs ${amount:,}.", f"We counted {count} items."]))
    for name, templates in names:
        sentences.append(rng.choice(templates).format(name).removesuffix(".") + ".")
    label = rng.choice(list(_TOPICS)) if rng.random() < MISFILED_SHARE else topic
    return Mail(" ".join(sentences), label, tuple(name for name, _ in names))
