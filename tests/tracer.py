"""Runs as each kernel starts. It notes in a job's manifest the settings and files that it read."""


def trace_jobs():
    import sys

    import pandas as pd

    from helpers.jobs.saving import BatchJob
    from helpers.settings.config import Settings

    settings, files = set(), set()
    planning = ("jobs/current.py", "jobs/inputs.py", "settings/studies.py")
    planning += ("jobs/job.py", "settings/recipes.py", "entleak/policy.py")
    start, finish, read_parquet = BatchJob.__init__, BatchJob.finish, pd.read_parquet

    # They only say which sources there are, and a key lists the sources of its job.
    listing_sources = ("Study.source_names", "Study.ready")

    def is_planning(frame):
        while frame:
            code = frame.f_code
            if code.co_filename.endswith(planning) or code.co_qualname in listing_sources:
                return True
            frame = frame.f_back
        return False

    def get(self, name):
        if name in type(self).__pydantic_fields__:
            key = f"{type(self).__name__}.{name}"
            if key not in settings and not is_planning(sys._getframe()):
                settings.add(key)
        return object.__getattribute__(self, name)

    def starting(self, *arguments):
        settings.clear()
        files.clear()
        start(self, *arguments)

    def reading(path, **options):
        return read_parquet(loading(path), **options)

    def finishing(self, **outputs):
        self.facts["read"] = {"settings": sorted(settings), "files": sorted(files)}
        finish(self, **outputs)

    def loading(path):
        files.add("/".join(path.parts[-2:]))
        return path

    file = BatchJob.file
    BatchJob.file = lambda *arguments, **where: loading(file(*arguments, **where))
    Settings.__getattribute__, pd.read_parquet = get, reading
    BatchJob.__init__, BatchJob.finish = starting, finishing


def render_on_request():
    """In the warm kernel alone: see warm.py."""
    import os
    from pathlib import Path

    if "PICTURES_SWITCH" not in os.environ:
        return
    from helpers.views.plots import parts

    switch, save_figure = Path(os.environ["PICTURES_SWITCH"]), parts.save_figure

    def saving(figure, stem):
        if switch.exists():
            save_figure(figure, stem)

    parts.save_figure = saving


trace_jobs()
render_on_request()
