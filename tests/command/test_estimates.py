"""A dry run's estimates follow the work that the jobs will do."""

import json

import pandas as pd
import pytest
from conftest import ROOT, TINY

from entleak.planning import estimates
from entleak.planning.estimates import costs
from entleak.planning.plan import Plan
from helpers.settings import studies
from helpers.storage.store import Store


def costs_of(stage, out, name, *settings):
    plan = Plan(studies.load_study(name, ["hardware.device=cpu", *settings]), Store(out))
    return [cost for job, cost in costs(plan, plan.jobs).items() if job.stage == stage]


def training_costs(out, *settings):
    return costs_of("finetune", out, "published_blogs", "setups=[partial]", *settings)


def test_only_the_first_job_pays_for_the_frozen_layers(tmp_path):
    first, second, third = training_costs(tmp_path, "datasets.blogs.max_rows=10000")
    assert second == third and second.seconds < first.seconds / 2
    assert first.disk - second.disk > 1e9


def test_a_cache_that_does_not_fit_saves_nothing(tmp_path):
    assert training_costs(tmp_path) == training_costs(tmp_path, "training.cache_frozen=false")


@pytest.mark.parametrize(
    ("record", "step", "settings"),
    [
        ("zen3", "sampler_exact", ["generation.window=null"]),
        ("zen3", "sampler_windowed", ["generation.window=2"]),
        ("zen3_windowed", "sampler_windowed", ["generation.window=2"]),
        ("zen5_windowed", "sampler_windowed", ["generation.window=2"]),
    ],
)
def test_the_forecast_meets_the_recorded_speed_of_each_processor(
    record, step, settings, tmp_path, monkeypatch
):
    """The Zen 5 ran in bfloat16, and the Zen 3 in float32."""
    recorded = json.loads((ROOT / f"docs/figures/speed/{record}.json").read_text())
    machine = recorded["machine"]
    monkeypatch.setattr(estimates, "measured_peak", lambda *_: machine["peak_gflops"] * 1e9)
    threads = f"hardware.threads={machine['threads']}"
    pile = costs_of("generate", tmp_path, "paper", threads, *settings)[0]
    assert 1 / 1.5 < pile.seconds / 20_000 / recorded["seconds"]["ours"][step] < 1.5


def test_the_processor_is_really_measured():
    """The usual core's rate stands in only if measuring fails."""
    assert 0 < estimates.measured_peak("float32", 1) != estimates._CORE


def test_a_corpus_goes_by_its_rows_and_by_what_is_read_of_them(tmp_path, tiny):
    def frozen_states(words):
        path = tmp_path / f"{words}.csv"
        texts = [f"Mail {number} says" + " abc" * words for number in range(1000)]
        pd.DataFrame({"text": texts, "label": ["a", "b"] * 500}).to_csv(path, index=False)
        own = [*studies.corpus_change(str(path), tmp_path), f"model={TINY}", "setups=[partial, dp]"]
        first, second = costs_of("finetune", tmp_path, "starter", *own)
        return first.disk - second.disk

    assert frozen_states(100) == frozen_states(1000) == 1000 * 64 * 128 * 2
    assert frozen_states(10) < frozen_states(100) / 3
