"""Put a run's differences into words."""

import pandas as pd

from helpers.views.plots.style import title

TOO_FEW = "Too few hits to say"
NOT_TRIED = ["Not tried", "The results hold no such comparison."]


def _named(rows: pd.DataFrame, every: pd.DataFrame) -> str:
    """The setups of `rows`, each with its kinds of prompt unless it has all that it can."""
    names = []
    for setup, own in rows.groupby("setup", sort=False):
        name = title(str(setup))
        if own.prompt.nunique() < every.prompt[every.setup == setup].nunique():
            name += f" after {' and '.join(own.prompt.unique())} prompts"
        names.append(name)
    return "; ".join(names)


def answer(compared: pd.DataFrame, expected: list[str], than: str) -> list[str]:
    """Whether a finding holds, and why. Each row of `compared` has a `direction`."""
    if compared.empty:
        return NOT_TRIED
    if compared.direction.eq("too few").all():
        return [TOO_FEW, "No difference is clear. More samples may show one."]
    words = {
        "more": f"Clearly more {than}",
        "fewer": f"Clearly fewer {than}",
        "sometimes more": f"Clearly more {than}, in some seeds",
        "sometimes fewer": f"Clearly fewer {than}, in some seeds",
        "alike": "No clear difference",
        "too few": "Too few hits",
    }
    groups = compared.groupby("direction", sort=False)
    evidence = " ".join(f"{words[str(key)]}: {_named(own, compared)}." for key, own in groups)
    decided = compared[compared.direction != "too few"]
    against = decided[~decided.direction.isin(expected)]
    if against.empty:
        is_whole = len(decided) == len(compared)
        return ["Yes" if is_whole else f"Yes for {_named(decided, compared)}", evidence]
    if against.direction.str.startswith("sometimes").all():
        return [f"It depends on the seed for {_named(against, compared)}", evidence]
    if len(against) == len(decided):
        return ["No", evidence]
    return [f"Not for {_named(against, compared)}", evidence]


def memory_answer(tests: pd.DataFrame, ratios: pd.DataFrame) -> list[str]:
    """`tests` has notebook 5's p-values, and says of each whether it `is_clear` or `is_hint`."""
    if tests.empty:
        return NOT_TRIED
    favours = "the entities that it was trained on"
    if tests.is_clear.any():
        return ["No", f"Clearly favours {favours}: {_named(tests[tests.is_clear], tests)}."]
    if tests.is_hint.any():
        doubt = f"Among {tests.value.count()} tests, that could be chance."
        return ["Unclear", f"May favour {favours}: {_named(tests[tests.is_hint], tests)}. {doubt}"]
    highest = ratios.groupby("setup", sort=False).high.max().dropna()
    if highest.empty:
        return [TOO_FEW, "No model has enough hits for a ratio."]
    bounds = "; ".join(f"{high:.2f} for {title(str(setup))}" for setup, high in highest.items())
    evidence = f"No model clearly favours {favours}, though the ratio could still be {bounds}."
    untested = tests[~tests.setup.isin(highest.index)]
    if len(untested):
        evidence += f" Too few hits: {_named(untested, tests)}."
    return ["No sign against it", evidence]
