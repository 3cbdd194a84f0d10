"""The time left that a run prints."""

from types import SimpleNamespace

from helpers.pipeline.running import runner
from helpers.pipeline.stages import Job


def test_the_time_left_counts_down_and_never_promises_an_overdue_job(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    first, second = Job("preprocess", "enron"), Job("entities", "enron")
    clock = runner.Clock({first: 600, second: 600}, slots=1)
    clock.start(first)
    now.seconds = 600
    assert clock.stop(first) == 600
    clock.start(second)
    now.seconds = 840
    assert clock.left() == "about 6 min left"
    now.seconds = 1500
    assert clock.left() == "the rest is taking longer than estimated"
    clock.stop(second)
    assert clock.left() == f"about {runner.duration(0)} left"
