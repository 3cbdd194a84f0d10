"""The time left that a run prints."""

from types import SimpleNamespace

from helpers import runner
from helpers.plan import Job


def test_the_time_left_counts_down_and_never_promises_an_overdue_job(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    ten_minutes_each = SimpleNamespace(cost=lambda job: SimpleNamespace(seconds=600))
    first, second = Job("preprocess", "enron"), Job("entities", "enron")
    clock = runner.Clock(ten_minutes_each, [first, second], slots=1)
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
