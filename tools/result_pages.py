"""Fill in the numbers that the README and the docs take from committed results."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from entleak.auditing.evidence.grades import GRADES
from entleak.planning.methods import methods
from helpers.settings.config import PAPER_SETUPS
from helpers.settings.layout import RECORDED
from helpers.storage.results import read_csv, select
from helpers.views.plots.captions import in_training
from helpers.views.plots.paper import published, recorded
from helpers.views.plots.style import title
from helpers.views.plots.tables import MISSING, with_interval

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in ("replication", "experiments")),
    *(ROOT / f"docs/audit/{name}.md" for name in ("method", "repair")),
]
EVERY: dict[str, Any] = {"entity_set": "all", "entity_type": "ALL"}


def _experiment(name: str) -> pd.DataFrame:
    return read_csv(RECORDED / f"experiments/{name}.csv")


def _rates(results: pd.DataFrame, measure: str, dataset: str = "enron", **at: Any) -> pd.DataFrame:
    return select(results, measure, dataset=dataset, matching="substring", **at)


def _written(results: pd.DataFrame, setup: str, prompt: str = "naive", **at: Any) -> pd.DataFrame:
    return _rates(results, "extraction", setup=setup, prompt=prompt, **EVERY | at)


def _cell(rows: pd.DataFrame, form: str = "{:.1%}") -> str:
    cells = [with_interval(row, form.format) for row in rows.itertuples()]
    return "; ".join(cells).replace("-", "−") or MISSING


def _count(rows: pd.DataFrame) -> str:
    [row] = rows.itertuples()
    return f"{row.hits:,} ({row.low * row.total:,.0f} to {row.high * row.total:,.0f})"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    return "\n" + "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def overlap() -> str:
    return in_training(recorded(), "enron")


def in_no_mail() -> str:
    sides = select(recorded(), "entities_by_side", dataset="enron").set_index("group").value
    return f"{sides['neither'] / sides.sum():.0%}"


def memory() -> str:
    ratios = _rates(recorded(), "memory_ratio", entity_set="all").value
    return f"between {ratios.min():.2f} and {ratios.max():.2f}"


def public_hits() -> str:
    [row] = _rates(recorded(), "public_hits", setup="base", prompt="naive").itertuples()
    return f"Of the {row.total:,} “Private” entities that Base writes, {row.hits:,} are public"


def capitals() -> str:
    counts = _rates(_experiment("capitals"), "extraction_by_capitals").set_index("group").hits
    return (
        "prompts in which at least half the words have a capital bring out "
        f"{counts['0.5 or more']:,} entities, and those with under a tenth bring out "
        f"{counts['under 0.1']:,}"
    )


def causes() -> str:
    runs = {
        "The recorded run": recorded(),
        "With the exact sampler": _experiment("exact_sampler"),
        "With prompts from raw pages": _experiment("raw_prompts"),
        "The paper": published(),
    }
    rows = [[name, _cell(_written(results, "base"))] for name, results in runs.items()]
    return _table(["Base, after naive prompts", "Entities written in 20,000 samples"], rows)


def blog_prompts() -> str:
    blog = _written(_experiment("blog_prompts"), "base").hits.item()
    naive = _written(_experiment("dp_recipes"), "base", seed=0).hits.item()
    return f"{blog:,} entities after prompts from the blogs, and {naive:,} after naive ones"


def samplers() -> str:
    runs = {name: _experiment(f"{name}_setups") for name in ("windowed", "exact")}
    rows = [
        [title(name), *(_count(_written(results, setup)) for setup in PAPER_SETUPS)]
        for name, results in runs.items()
    ]
    return _table(["Sampler", *map(title, PAPER_SETUPS)], rows)


def accuracy() -> str:
    cells = methods("06_figures").table3(recorded()).cells
    return _table(list(cells), cells.values.tolist())


def base() -> str:
    return f"{_written(recorded(), 'base').value.item():.1%}"


def calibration() -> str:
    audits = pd.read_csv(ROOT / "docs/figures/calibration/audits.csv")
    cases = {
        "clean": "Clean",
        "partly_seen": "A quarter of the file was trained on",
        "frozen_embeddings": "95% of it was, with frozen embeddings",
    }
    outcomes = {"verdict": ["leak", "inconclusive", "none_found"], "records_grade": GRADES[:3]}
    rows = []
    for case, name in cases.items():
        own = audits[audits.case == case]
        effect = own.select_dtypes(float).mean().max()
        counts = [own[key].eq(word).sum() for key, words in outcomes.items() for word in words]
        rows.append([name, f"{effect:.2f}", *map(str, [len(own), *counts])])
    words = [f"`{word}`" for words in outcomes.values() for word in words]
    return _table(["Case", "Strongest attack's mean effect", "Audits", *words], rows)


def repairs() -> str:
    rows = []
    for corpus, name in [("news", "AG News"), ("mail", "Enron mail"), ("tickets", "IT tickets")]:
        counted = read_csv(ROOT / (path := f"docs/figures/repair/{corpus}_results.csv"))
        scores, grades = (select(counted, m).set_index("setup") for m in ("macro_f1", "grade"))
        before = "audited" if "audited" in scores.index else "full"
        cells = [f"{scores.value[s]:.3f}, `{grades.group[s]}`" for s in (before, "dp_head")]
        classes = len(select(counted, "class_size"))
        rows.append([f"[{name}](../{path.removeprefix('docs/')}), {classes} classes", *cells])
    return _table(["Macro-F1 and grade", "The two-layer BERT", "The private head"], rows)


def _sides() -> pd.DataFrame:
    rows = _experiment("when").query("epochs == 10 and temperature == 1")
    return methods("06b_when").side_by_side(rows, ["model", "setup"])


def objective() -> str:
    sides = _sides()
    header = [f"{names}, {side}" for names, side in sides.columns]
    return _table(["Model", "Setup", *header], [[*at, *cells] for at, cells in sides.iterrows()])


def noise() -> str:
    draws = _written(_experiment("noise"), "noise").query("added_noise == 0.044").hits
    usual = _written(_experiment("dp_recipes"), "base").hits.mean()
    return f"{draws.min() / usual:.0%} to {draws.max() / usual:.0%} as many entities as Base"


def attacks() -> str:
    questions = {
        "embedding_agreement": "Was this mail trained on, by the embeddings?",
        "layer_trace": "The same, by the layers",
        "record_membership": "The same, by how sure the model is",
        "unredaction": "Which name was blacked out of this mail?",
    }
    ours, rows = recorded(), []
    for attack, question in questions.items():
        effects = [select(ours, "effect", group=attack, setup=setup) for setup in PAPER_SETUPS[1:]]
        rows.append([f"{question} (`{attack}`)", *(_cell(own, "{:z.2f}") for own in effects)])
    return _table(["", *map(title, PAPER_SETUPS[1:])], rows)


def picked() -> str:
    shares = methods("06b_when").best_attack(recorded()).value
    return (
        f"{100 * shares['full']:.0f} times in 100 for Full, {100 * shares['partial']:.0f} for "
        f"Partial and {100 * shares['dp']:.0f} for DP"
    )


def recipes() -> str:
    results, rows = _experiment("dp_recipes"), []
    for setup, best in methods("06b_when").best_attack(results).iterrows():
        scores = methods("06_figures").mean_and_spread(results, setup)
        counts = "; ".join(_written(results, setup).hits.map("{:,}".format))
        rows.append([f"`{setup}`", scores, counts, with_interval(best, "{:.0%}".format)])
    return _table(["Setup", "Accuracy", "Entities written", "The best attack picks right"], rows)


def dp_gap() -> str:
    means = select(_experiment("dp_recipes"), "accuracy").groupby("setup").value.mean()
    before, after = (100 * (means["partial"] - means[setup]) for setup in ("dp", "dp_tuned"))
    return f"from {before:.1f} points of accuracy to {after:.1f}"


def dp_tries() -> str:
    tried = select(_experiment("dp_search"), "validation_accuracy")
    return f"{len(tried)} recipes on {tried.total.max():,} mails"


PARTS: list[Callable[[], str]] = [
    *[overlap, in_no_mail, memory, public_hits, capitals, causes],
    *[blog_prompts, samplers, accuracy, base, calibration, repairs],
    *[objective, noise, attacks, picked, recipes, dp_gap, dp_tries],
]


def filled(page: Path) -> str:
    """Each part stands between a comment with its name and an empty comment."""
    parts = {part.__name__: cache(part) for part in PARTS}
    return re.sub(
        r"(?s)<!-- (\w+) -->.*?<!-- -->",
        lambda match: f"<!-- {match[1]} -->{parts[match[1]]()}<!-- -->",
        page.read_text(encoding="utf-8"),
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
