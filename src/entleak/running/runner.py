"""Run a study's unfinished jobs, in order, and say how far along it is."""

import copy
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from entleak.planning import preflight
from entleak.planning.estimates import costs, duration
from entleak.planning.plan import Plan
from entleak.running import job_states
from entleak.running.cluster import Cluster
from entleak.running.workers import (
    Failure,
    KernelSettings,
    Task,
    Worker,
    cores,
    gpu_for,
    gpus,
    threads_asked,
)
from helpers.errors import InputError, JobError
from helpers.jobs.coordinates import NOTEBOOKS, ROLES, Job
from helpers.settings import remembering


def jobs_until(plan: Plan, until: str | None) -> list[Job]:
    """A stage goes by its name, its notebook's name or its number."""
    if not until:
        return plan.jobs
    stages = list(NOTEBOOKS)
    for count, (stage, notebook) in enumerate(NOTEBOOKS.items(), 1):
        if until in (stage, notebook, notebook.split("_")[0]):
            in_its_place = [name for name in stages[count : count + 1] if ROLES.get(name) == stage]
            return [job for job in plan.jobs if job.stage in [*stages[:count], *in_its_place]]
    raise InputError(f"--until: no stage `{until}`. There are: {', '.join(stages)}.")


def _kernel_settings(plan: Plan, shares_cores: bool) -> KernelSettings:
    return KernelSettings(threads_asked(plan.study.hardware), shares_cores)


def _local_workers(plan: Plan, slots: int) -> list[Worker]:
    settings = _kernel_settings(plan, slots > 1)
    count = gpus() if slots > 1 and plan.study.hardware.device != "cpu" else 0
    if count:  # Then the CPU's threads compute no weights, and can be shared out.
        settings = replace(settings, threads=settings.threads or max(1, cores() // slots))
    return [Worker(replace(settings, gpu=gpu_for(slot, count))) for slot in range(slots)]


class Run:
    def __init__(self, plan: Plan, jobs: list[Job], slots: int, scheduler: str | None) -> None:
        self.plan = plan
        self.waiting = list(jobs)
        self.total = len(jobs)
        self.failures: list[Failure] = []
        self.running: dict[Future, tuple[Job, Worker | Cluster, float]] = {}
        self.ended = self._blocked = 0
        self._announced: set[Job] = set()
        self.study_file = remembering.remember(plan.study, plan.store)
        self.idle: list[Worker | Cluster]
        if scheduler:
            self.idle = [Cluster(scheduler, _kernel_settings(plan, shares_cores=True))] * len(jobs)
        else:
            self.idle = [*_local_workers(plan, slots)]
        self._began = time.monotonic()
        self._costs = costs(plan, jobs)

    def _unfinished(self) -> list[Job]:
        return [*self.waiting, *(job for job, *_ in self.running.values())]

    def _time_left(self) -> str:
        """The estimates, corrected by how long the finished jobs took beside theirs."""
        left = sum(self._costs[job].seconds for job in self._unfinished())
        whole = sum(cost.seconds for cost in self._costs.values())
        # The same time on both sides keeps the first short jobs from swaying the ratio.
        ballast = max(60, whole / 10)
        took = time.monotonic() - self._began
        return duration(left * (took + ballast) / (whole - left + ballast))

    def _report(self, job: Job, outcome: str) -> None:
        self.ended += 1
        left = f"; about {self._time_left()} left" if self.ended < self.total else ""
        tqdm.write(f"[{self.ended}/{self.total}] {job}: {outcome}{left}")

    def _taken(self, job: Job) -> bool:
        """Is another run on the same folder working on this job?"""
        folder = self.plan.folder(job)
        taken = folder is not None and job_states.is_locked(folder)
        if taken and job not in self._announced:
            self._announced.add(job)
            tqdm.write(f"{job}: another run or an open notebook has it, so waiting")
        return taken

    def _start_ready(self) -> None:
        for job in list(self.waiting):
            inputs = self.plan.needs[job]
            if not self.idle or not set(self._unfinished()).isdisjoint(inputs):
                continue
            blocked = not all(map(self.plan.done, inputs))
            if not blocked and self._taken(job):
                continue
            self.waiting.remove(job)
            if blocked:
                self.ended += 1
                self._blocked += 1
                continue
            if self.plan.done(job):
                del self._costs[job]  # It says nothing about the machine's speed.
                self._report(job, "up to date")
                continue
            worker = self.idle.pop()
            future = worker.submit(Task.of(self.plan, job, self.study_file))
            self.running[future] = job, worker, time.monotonic()

    def _collect(self, future: Future) -> None:
        job, worker, started = self.running.pop(future)
        self.idle.append(worker)
        failure = future.result()
        folder = self.plan.folder(job)
        assert folder
        if failure is None and not self._has_its_key(job, folder):
            shutil.rmtree(folder, ignore_errors=True)
            failure = Failure(job, f"{job}: its code or data were edited while the study ran.")
        if failure is None and not self.plan.done(job):
            failure = Failure(job, f"{job} stored no result. Does the notebook call `job.finish`?")
        took = duration(time.monotonic() - started)
        if failure:
            self.failures.append(failure)
            job_states.record_failure(folder, failure.message)
            self._report(job, f"FAILED after {took}")
        else:
            self.plan.make_current()
            self._report(job, took)

    def _has_its_key(self, job: Job, folder: Path) -> bool:
        """Whether the files that the job has read are still those that its key was made from."""
        now = copy.copy(self.plan)
        now.look_again()
        now.finished = self.plan.finished  # type: ignore[method-assign]
        try:
            return now.folder(job) == folder
        except InputError:
            return False

    def execute(self, watch: Callable[[], None] | None = None) -> None:
        """`watch` is called a few times a second, and before each new job. It may raise."""
        with ExitStack() as stack:
            for worker in set(self.idle):
                stack.callback(worker.close)
            line = stack.enter_context(tqdm(bar_format="{desc}", leave=False, disable=None))
            while self.waiting or self.running:
                self._start_ready()
                if self.waiting and not self.running:
                    time.sleep(0.5)
                for future in wait(self.running, 0.3 if watch else 1, FIRST_COMPLETED).done:
                    self._collect(future)
                if watch:
                    watch()
                doing = [f"{job} {worker.progress()}" for job, worker, _ in self.running.values()]
                line.set_description_str(" | ".join(doing))
        if self._blocked:
            print(f"{self._blocked} of {self.total} jobs were not run, as an input failed.")


def run_jobs(
    plan: Plan,
    jobs: Sequence[Job],
    slots: int = 1,
    scheduler: str | None = None,
    watch: Callable[[], None] | None = None,
) -> None:
    """Run those that are not done. A failure stops only what needs it, and is raised at the end."""
    if slots < 1:
        raise InputError("--jobs must be 1 or more.")
    preflight.check_settings(plan)
    plan.store.create()
    plan.renew(jobs)
    pending = [job for job in jobs if not plan.done(job)]
    print(f"{plan.study.name}: {len(jobs) - len(pending)} of {len(jobs)} jobs are done already.")
    if not pending:
        plan.make_current(is_start=True)
        return
    preflight.fetch_inputs(plan, pending)
    plan.make_current(is_start=True)
    run = Run(plan, pending, slots, scheduler)
    run.execute(watch)
    plan.make_current()
    if run.failures:
        messages = {failure.job: failure.message for failure in run.failures}
        if not all(failure.bad_input for failure in run.failures):
            raise JobError("\n".join(messages.values()))
        error = InputError("\n".join(messages.values()))
        error.failures = messages
        raise error


def run_early(plan: Plan, job: Job) -> Path:
    """Run a job without those of its optional inputs that are unfinished. Gives its folder."""
    if not plan.finished(job):
        [worker] = _local_workers(plan, 1)
        with closing(worker):
            task = Task.of(plan, job, remembering.remember(plan.study, plan.store))
            failure = worker.submit(task).result()
            if failure:
                raise (InputError if failure.bad_input else JobError)(failure.message)
    result = plan.finished(job)
    assert result
    return result.folder
