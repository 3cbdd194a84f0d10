"""Run a study's unfinished jobs, in order, and say how far along it is."""

import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack

from tqdm import tqdm

from helpers import digests, preflight, store, studies
from helpers.estimates import Forecast, duration
from helpers.plan import NOTEBOOKS, Job, Plan
from helpers.workers import Failure, Worker


def jobs_until(plan: Plan, stage: str | None) -> list[Job]:
    stages = list(NOTEBOOKS)
    wanted = stages[: stages.index(stage) + 1] if stage else stages
    return [job for job in plan.jobs if job.stage in wanted]


class Clock:
    """Time left: the forecast, corrected by how the finished jobs compared with theirs."""

    def __init__(self, forecast: Forecast, jobs: Sequence[Job], slots: int) -> None:
        self._expected = {job: forecast.cost(job).seconds for job in jobs}
        self._started: dict[Job, float] = {}
        self._slots = slots
        # Starting both at a minute keeps the first short job from swaying the ratio.
        self._took, self._forecast = 60.0 * slots, 60.0

    def start(self, job: Job) -> None:
        self._started[job] = time.monotonic()

    def stop(self, job: Job) -> float:
        expected = self._expected.pop(job)
        if job not in self._started:
            return 0
        took = time.monotonic() - self._started.pop(job)
        self._took, self._forecast = self._took + took, self._forecast + expected
        return took

    def left(self) -> str:
        now, ratio = time.monotonic(), self._took / self._forecast
        seconds = sum(
            max(1, ratio * expected - (now - self._started.get(job, now)))
            for job, expected in self._expected.items()
        )
        return f"about {duration(seconds / self._slots)} left"


class Run:
    def __init__(self, plan: Plan, jobs: list[Job], slots: int) -> None:
        self.plan, self.waiting, self.total = plan, list(jobs), len(jobs)
        self.failures: list[Failure] = []
        self.running: dict[Future, tuple[Job, Worker]] = {}
        self.ended = 0
        self._announced: set[Job] = set()
        forecast = Forecast(plan)
        self.clock = Clock(forecast, jobs, slots)
        self.idle = [Worker(slot, slots, forecast.machine["gpus"]) for slot in range(slots)]
        # The notebooks read the study as it was resolved here, with `--set` and `--source` in it.
        settings = studies.as_yaml(plan.study)
        self.home = plan.store.root / "studies" / plan.study.name
        self.study_file = self.home / f"{digests.of_value(settings)[:16]}.yaml"
        for path in (self.study_file, self.home / "latest.yaml"):
            store.write_text(path, settings)

    def _report(self, job: Job, outcome: str) -> None:
        self.ended += 1
        left = f"; {self.clock.left()}" if self.ended < self.total else ""
        tqdm.write(f"[{self.ended}/{self.total}] {job}: {outcome}{left}")

    def _taken(self, job: Job) -> bool:
        """Is another run on the same folder working on this job?"""
        folder = self.plan.folder(job)
        taken = folder is not None and store.is_locked(folder)
        if taken and job not in self._announced:
            self._announced.add(job)
            tqdm.write(f"{job}: another run or an open notebook has it, so waiting")
        return taken

    def _start_ready(self) -> None:
        for job in list(self.waiting):
            inputs = self.plan.needs[job].files
            unsettled = {*self.waiting, *(job for job, _ in self.running.values())}
            if not self.idle or not unsettled.isdisjoint(inputs):
                continue
            blocked = not all(map(self.plan.done, inputs))
            if not blocked and self._taken(job):
                continue
            self.waiting.remove(job)
            if blocked or self.plan.done(job):
                self.clock.stop(job)
                self._report(job, "not run, as an input failed" if blocked else "up to date")
                continue
            self.clock.start(job)
            parameters = {"study": str(self.study_file), "out": str(self.plan.store.out)}
            executed = self.home / f"{str(job).replace(' ', '-')}.ipynb"
            worker = self.idle.pop()
            self.running[worker.submit(job, parameters | job.coordinates, executed)] = job, worker

    def _collect(self, future: Future) -> None:
        job, worker = self.running.pop(future)
        self.idle.append(worker)
        failure = future.result()
        if failure is None and not self.plan.done(job):
            cause = "Does the notebook call `job.finish`? Were code or data edited during the run?"
            failure = Failure(job, f"{job} stored no result. {cause}")
        self.failures += [failure] if failure else []
        self._report(job, f"{'FAILED after ' if failure else ''}{duration(self.clock.stop(job))}")

    def execute(self) -> None:
        with ExitStack() as stack:
            for worker in self.idle:
                stack.callback(worker.close)
            line = stack.enter_context(tqdm(bar_format="{desc}", leave=False, disable=None))
            while self.waiting or self.running:
                self._start_ready()
                if self.waiting and not self.running:
                    time.sleep(0.5)
                for future in wait(self.running, 1, FIRST_COMPLETED).done:
                    self._collect(future)
                doing = [f"{job} {worker.progress()}" for job, worker in self.running.values()]
                line.set_description_str(" | ".join([self.clock.left(), *doing]))


def run_jobs(plan: Plan, jobs: Sequence[Job], slots: int = 1) -> list[Failure]:
    """Run those that are not done, and return the failures. A failure stops only what needs it."""
    preflight.check_settings(plan)
    pending = [job for job in jobs if not plan.done(job)]
    print(f"{plan.study.name}: {len(jobs) - len(pending)} of {len(jobs)} jobs are done already.")
    if not pending:
        return []
    plan.store.create()
    preflight.fetch_inputs(plan, {source for job in pending for source in plan.needs[job].sources})
    run = Run(plan, pending, slots)
    run.execute()
    return run.failures
