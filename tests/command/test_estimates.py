"""A dry run's estimates follow the work that the jobs will do."""

from entleak.planning.estimates import costs
from entleak.planning.plan import Plan
from helpers.settings import studies
from helpers.storage.store import Store


def training_costs(out, *settings):
    study = studies.load_study("published_blogs", ["setups=[partial]", *settings])
    plan = Plan(study, Store(out))
    return list(costs(plan, [job for job in plan.jobs if job.stage == "finetune"]).values())


def test_only_the_first_job_pays_for_the_frozen_layers(tmp_path):
    first, second, third = training_costs(tmp_path, "datasets.blogs.max_rows=10000")
    assert second == third and second.seconds < first.seconds / 2
    assert first.disk - second.disk > 1e9


def test_a_cache_that_does_not_fit_saves_nothing(tmp_path):
    assert training_costs(tmp_path) == training_costs(tmp_path, "training.cache_frozen=false")
