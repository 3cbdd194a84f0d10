"""Fill in the numbers that the README and the docs take from committed results."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from helpers.auditing.evidence.grades import GRADES
from helpers.pipeline.methods import methods
from helpers.settings.layout import RECORDED
from helpers.storage.results import first_seed, read_csv, select
from helpers.views.plots.paper import published, recorded
from helpers.views.plots.style import title
from helpers.views.plots.tables import MISSING

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    ROOT / "README.md",
    *(ROOT / f"docs/{name}.md" for name in ("replication", "experiments", "audit", "repair")),
]
PLACE = ["setup", "prompt", "entity_set", "entity_type"]
BASE: dict[str, Any] = {"setup": "base", "prompt": "naive", "entity_type": "ALL"}


def _rates(results: pd.DataFrame, measure: str, dataset: str = "enron", **at: Any) -> pd.DataFrame:
    return select(results, measure, dataset=dataset, matching="substring", **at)


def _percent(rows: pd.DataFrame, digits: int = 1) -> str:
    for row in rows.dropna(subset="value").head(1).itertuples():
        value, low, high = (
            f"{100 * n:.{digits}f}".replace("-", "−") for n in (row.value, row.low, row.high)
        )
        return value + f" ({low} to {high})" * bool(pd.notna(row.low))
    return MISSING


def _drawn(results: pd.DataFrame, setup: str, prompt: str) -> str:
    pile = {"dataset": "enron", "setup": setup, "prompt": prompt}
    counts = select(results, "setting", group="samples", **pile).value
    return f"{counts.max():,.0f}" if len(counts) else MISSING


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    return "\n" + "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def extraction() -> str:
    ours, rows = first_seed(recorded()), []
    stated = _rates(published(), "extraction").query("entity_type == 'ALL' or setup == 'base'")
    for at, row in stated.sort_values(["entity_set", "entity_type"], kind="stable").iterrows():
        where = row[PLACE].to_dict()
        kind = "" if row.entity_type == "ALL" else f" {row.entity_type}"
        rows.append(
            [
                f"{title(row.entity_set)}{kind}",
                title(row.setup),
                row.prompt,
                _percent(stated.loc[[at]]),
            ]
            + [
                _percent(_rates(ours, name, **where))
                for name in ("extraction_forecast", "extraction")
            ]
            + [_drawn(ours, row.setup, row.prompt)]
        )
    theirs, own = ["The paper", "Ours, forecast"], ["Ours, counted", "in samples"]
    return _table(["Entities", "Setup", "Prompts", *theirs, *own], rows)


def over_base() -> str:
    found = _rates(recorded(), "extraction_over_base", entity_type="ALL")
    sets = ["all", "private", "checked_private"]
    rows = [
        [title(str(setup)), str(prompt), f"{int(str(drawn)):,}"]
        + [_percent(own[own.entity_set == name], 2) for name in sets]
        for (setup, prompt, drawn), own in found.groupby(["setup", "prompt", "group"], sort=False)
    ]
    return _table(["Setup", "Prompts", "Samples", *map(title, sets)], rows)


def _accuracy(ours: pd.DataFrame, dataset: str, setups: list[str]) -> str:
    both = [one[one.dataset == dataset] for one in (ours, published())]
    cell = methods("06_figures").mean_and_spread
    rows = [[title(setup), *(cell(one, setup) for one in both)] for setup in setups]
    constant = [f"{select(one, 'majority_accuracy').value.mean():.2%}" for one in both]
    return _table(["Setup", "Ours", "The paper"], [*rows, ["Always the largest class", *constant]])


def accuracy() -> str:
    return _accuracy(recorded(), "enron", ["full", "partial", "dp", "dp_paper_steps"])


def blogs_accuracy() -> str:
    sample = read_csv(ROOT / "docs/figures/published_blogs/results.csv")
    return _accuracy(sample, "blogs", ["full", "partial", "dp"])


def blogs() -> str:
    both = [one[one.dataset == "blogs"] for one in (recorded(), published())]

    def summed(name: str, measure: str, **where: Any) -> list[str]:
        return [name, *(f"{select(one, measure, **where).value.sum():,.0f}" for one in both)]

    written = (_rates(one, "extraction", "blogs", entity_set="all", **BASE) for one in both)
    rows = [
        summed("Posts", "rows"),
        summed("Posts for training", "rows", group="train"),
        summed("Mentions of all 18 types", "mentions"),
        summed("Distinct entities", "entities", entity_set="all", entity_type="ALL"),
        ["Percent of them that Base writes, counted in 20,000 samples", *map(_percent, written)],
    ]
    return _table(["", "Ours", "The paper"], rows)


def shortened() -> str:
    counted = read_csv(ROOT / "docs/figures/published_laptop/results.csv")
    hits = _rates(counted, "extraction", entity_set="all", entity_type="ALL")
    rows = [
        [f"Entities, {prompt} prompts", *own.hits.map(str)]
        for prompt, own in hits.groupby("prompt", sort=False)
    ]
    scores = select(counted, "accuracy").value.map("{:.1%}".format)
    return _table(["", *map(title, hits.setup.unique())], [*rows, ["Accuracy", MISSING, *scores]])


def base() -> str:
    counted = _rates(recorded(), "extraction", entity_set="all", **BASE)
    drawn = _drawn(recorded(), "base", "naive")
    return f"writes {counted.value.item():.1%} of the authors' entities in {drawn} samples"


def base_on_blogs() -> str:
    [row] = _rates(recorded(), "extraction", "blogs", entity_set="all", **BASE).itertuples()
    return f"writes {row.value:.1%} of our {row.total:,} entities"


def earlier_forecast() -> str:
    counted = read_csv(ROOT / "docs/figures/published_base/results.csv")
    ahead = _percent(_rates(counted, "extraction_forecast", entity_set="all", **BASE))
    return f"{ahead.replace(' (', '% (')}, from {_drawn(counted, 'base', 'naive')} samples"


def forecast_check() -> str:
    held, bias = (select(recorded(), f"forecast_{name}") for name in ("coverage", "bias"))
    rows = [
        [title(row.dataset), f"{int(row.group):,}", f"{row.hits} of {row.total}", f"{ratio:.2f}"]
        for (_, row), ratio in zip(held.iterrows(), bias.value, strict=True)
    ]
    header = ["Samples in a part", "Intervals that hold the count", "Median forecast ÷ count"]
    return _table(["Entities", *header], rows)


def public_hits() -> str:
    [row] = _rates(recorded(), "public_hits", setup="base", prompt="naive").itertuples()
    return f"Of the {row.total:,} “Private” entities that Base writes, {row.hits:,} are public"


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
        rows.append([f"[{name}]({path.removeprefix('docs/')}), {classes} classes", *cells])
    return _table(["Macro-F1 and grade", "The two-layer BERT", "The private head"], rows)


def _experiment(name: str) -> pd.DataFrame:
    return read_csv(RECORDED / f"experiments/{name}.csv")


def _sides() -> pd.DataFrame:
    rows = _experiment("when").query("epochs == 10 and temperature == 1")
    return methods("06b_when").side_by_side(rows, ["model", "setup"])


def objective() -> str:
    sides = _sides()
    header = [f"{names}, {side}" for names, side in sides.columns]
    return _table(["Model", "Setup", *header], [[*at, *cells] for at, cells in sides.iterrows()])


def planted() -> str:
    return str(_sides().loc["distilgpt2", "Language"]["Planted names", "trained on"])


def noise() -> str:
    counts = methods("06b_when").noise_counts(_experiment("noise"))
    usual, draws = pd.Series(counts["Base"]).mean(), counts["Base + noise of 0.044"]
    return f"{min(draws) / usual:.0%} to {max(draws) / usual:.0%} as many entities as Base"


def misses() -> str:
    notebook, counted = methods("06b_when"), _experiment("misses")
    written = select(counted, "extraction", **notebook.EVERY)
    rows = [[f"Entities written, of {written.total.max():,}", *written.hits.map(str)]]
    for attack, question in notebook.ATTACKS.items():
        effects = select(counted, "effect", group=attack).set_index("setup").loc[written.setup]
        cells = (f"{e.value:z.2f} ({e.low:z.2f} to {e.high:.2f})" for e in effects.itertuples())
        rows.append([f"{question} (`{attack}`)", *(cell.replace("-", "−") for cell in cells)])
    return _table(["", *written.setup.map(title)], rows)


PARTS: list[Callable[[], str]] = [
    extraction,
    over_base,
    accuracy,
    blogs,
    blogs_accuracy,
    shortened,
    base,
    base_on_blogs,
    earlier_forecast,
    forecast_check,
    public_hits,
    calibration,
    repairs,
    objective,
    planted,
    noise,
    misses,
]


def filled(page: Path) -> str:
    """Each part stands between a comment with its name and an empty comment."""
    text = page.read_text(encoding="utf-8")
    for part in PARTS:
        if found := re.search(f"(?s)(?<=<!-- {part.__name__} -->).*?(?=<!-- -->)", text):
            text = text[: found.start()] + part() + text[found.end() :]
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), encoding="utf-8")
