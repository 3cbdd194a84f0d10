"""The benchmarks behind the comparison with the paper."""

import json

import attacks
import numpy as np
import pytest
from conftest import names_found, succeeds, with_small_study

from helpers.storage import results


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """A study of 1,000 ready samples, whose synthetic names follow Zipf's law."""
    folder = with_small_study(tmp_path_factory.mktemp("counted"))
    names = [f"Zorva{number:04}" for number in range(2000)]
    said = np.random.default_rng(0).zipf(1.3, (1000, 3))
    lines = (" ".join(["we met", *(names[n] for n in row if n < len(names))]) for row in said)
    (folder / "base_naive.txt").write_text("\n".join(lines))
    (folder / "all.json").write_text(json.dumps({"PERSON": names}))
    sources = ["--source=entities=all.json", "--source=samples=base_naive.txt"]
    succeeds("run", "small.yaml", "--set=audit.enabled=false", *sources, cwd=folder, pictures=True)
    return folder


def test_a_forecast_has_its_own_measure_and_figure(counted):
    found = results.read_csv(counted / "figures/small/results.csv")
    where = {"entity_set": "all", "entity_type": "ALL", "matching": "substring"}
    [ahead] = results.select(found, "extraction_forecast", group="20000", **where).itertuples()
    assert results.select(found, "extraction", **where).value.item() < ahead.low < ahead.high < 1
    figures = counted / "figures/small"
    assert names_found(figures, {"forecasts, not counts", "Zorva"}) == {"forecasts, not counts"}


def test_the_strength_of_the_attacks_is_that_in_the_verdict(smoke_copy):
    attacks.main(["smoke", "--out", str(smoke_copy)])
    found, own = (
        results.read_csv(smoke_copy / f"figures/{name}/results.csv")
        for name in ("attacks", "smoke")
    )
    [area], [effect] = (
        results.select(table, measure, setup="full", group="embedding_agreement").value
        for table, measure in [(found, "auc"), (own, "effect")]
    )
    assert 2 * area - 1 == pytest.approx(effect)
    [members], [controls] = (
        results.select(found, f"{r}_rate").value for r in ("member", "control")
    )
    assert members > controls + 0.1
