"""Go on with the recorded run from what is in git. See docs/development.md."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path

import pandas as pd
from ledger import Ledger, Pile, processor
from recount import recounted

from helpers.errors import InputError, JobError
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_base, load_classifier, load_tokenizer, swap_head
from helpers.names.mentions import in_each
from helpers.pipeline.inputs import pretrained_of
from helpers.pipeline.methods import methods
from helpers.pipeline.plan import Plan
from helpers.pipeline.running.runner import run_jobs
from helpers.pipeline.running.workers import restart_keeping_memory
from helpers.pipeline.stages import Job
from helpers.settings import layout, studies
from helpers.settings.config import ENTITY_SETS, PAPER_SETUPS, Study
from helpers.storage import digests
from helpers.storage.store import Store

# Our own Private list would need all of Wikipedia and BookCorpus to stand beside the paper's.
ONLY_ALL = ["blogs"]


def goals(study: Study) -> Iterator[tuple[Pile, int]]:
    """In the order in which the results need them. Each number is a share of all the samples."""
    seed, every = study.seeds[0], study.generation.samples
    naive = [Pile(setup, seed, "naive") for setup in study.setups if setup in PAPER_SETUPS]
    for prompt in study.generation.prompts:  # So that every bar is there early.
        yield from ((pile._replace(prompt=prompt), study.generation.shard_size) for pile in naive)
    if "dp" in study.setups:  # One DP model's bar may be the luck of its noise.
        yield from (
            (Pile("dp", each, "naive"), study.generation.shard_size) for each in study.seeds
        )
    yield naive[0], every
    yield from ((pile, every // 4) for pile in naive)
    if "informed" in study.generation.prompts:
        yield from ((pile._replace(prompt="informed"), every // 10) for pile in naive)
    yield from ((pile, every) for pile in naive)


class Recorder:
    def __init__(
        self, study: Study, out: Path, ledger: Ledger, changed: Callable[[str], None]
    ) -> None:
        [self.dataset] = study.datasets
        self.study, self.plan, self.ledger = study, Plan(study, Store(out)), ledger
        # A sampler's keys and values take gigabytes, so only the latest one is kept.
        self.changed, self.drawing = changed, lru_cache(1)(self._drawing)
        self.entities = self.table(tagging := Job("entities", self.dataset), "entities")
        self.vocabulary = self.table(tagging, "vocabulary")
        self.tokenizer = load_tokenizer(pretrained_of(study))
        jobs = Job("preprocess", self.dataset), tagging
        counts = {job.slug: self.table(job, "results") for job in jobs}
        if self.dataset in ONLY_ALL:
            self.entities = self.entities.drop(columns=ENTITY_SETS[1:])
            own = counts[tagging.slug].query("measure != 'pretraining_characters'")
            counts[tagging.slug] = own[~own.entity_set.isin(ENTITY_SETS[1:])]
        sampler = study.generation.model_dump(exclude={"samples", "prompts", "each_seed"})
        ledger.hold(f"{self.dataset} entities", self.entities[["type", "text"]].values.tolist())
        ledger.hold("web", self.pool("naive"))
        ledger.hold("sampler", sampler)
        ledger.keep_entities(self.dataset, self.entities)
        for name, table in counts.items():
            ledger.keep_results(name, table)

    def folder(self, job: Job) -> Path:
        if not self.plan.done(job):
            for earlier in self.plan.needs[job]:
                self.folder(earlier)
            run_jobs(self.plan, [job])
        found = self.plan.finished(job)
        assert found
        return found[0]

    def table(self, job: Job, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder(job) / f"{name}.parquet")

    def pool(self, prompt: str) -> list[str]:
        """The texts that prompts are cut from."""
        job = Job("preprocess", self.dataset)
        if prompt == "naive":
            return self.table(job, "web").text.tolist()
        return self.table(job, "texts").query("split == 'test'").text.tolist()

    def train(self, job: Job) -> Path:
        """A model that was lost is trained again, and its scores are kept beside the first's."""
        weights = self.folder(job) / "weights.safetensors"
        name = f"{job.slug}-{digests.of_file(weights)[:12]}"
        if self.ledger.keep_results(name, self.table(job, "results")):
            self.write_results()
            self.changed(f"Record the scores of {job.setup} with seed {job.seed}")
        return weights

    def _drawing(self, pile: Pile) -> tuple[Callable[[range], pd.DataFrame], dict]:
        """Notebook 4's sampler for this model, and what the ledger notes about its samples."""
        notebook, sampler = methods("04_generate"), self.study.generation
        model, name = load_base(base := pretrained_of(self.study)), self.plan.inputs.model
        if pile.setup != "base":
            weights = self.train(Job("finetune", self.dataset, pile.setup, pile.seed))
            model, name = swap_head(model, load_classifier(base, weights)), digests.of_file(weights)
        pool = self.pool(pile.prompt)
        if pile.prompt == "informed":
            self.ledger.hold(f"{self.dataset} test texts", pool)
        machine = choose_machine(self.study.hardware)
        predictor = notebook.make_predictor(model, self.tokenizer, sampler, machine)

        def draw(numbers: range) -> pd.DataFrame:
            given = predictor, self.tokenizer, pool, sampler, pile.seed
            return notebook.numbered_samples(*given, numbers)

        return draw, {"model": str(name)[:12], "processor": processor(), **machine.facts}

    def samples(self, pile: Pile, numbers: range) -> pd.DataFrame:
        if self.ledger.has_tokens(pile, numbers):
            kept = self.ledger.kept_tokens(pile, numbers)
            texts = methods("04_generate").decode(self.tokenizer, kept)
            return pd.DataFrame({"tokens": kept, "text": texts})
        draw, facts = self.drawing(pile)
        started, samples = time.monotonic(), draw(numbers)
        facts = facts | {"seconds": round(time.monotonic() - started)}
        quality = methods("05_evaluate").text_quality(samples)
        self.ledger.note_shard(self.dataset, pile, numbers, samples.tokens, facts | quality)
        return samples

    def count(self, pile: Pile, *shards: range) -> None:
        notebook, entities = methods("05_evaluate"), self.entities
        samples = {numbers: self.samples(pile, numbers) for numbers in shards}
        searches = {
            "substring": partial(notebook.substring_hits, entities),
            "token": partial(notebook.token_hits, entities, vocabulary=self.vocabulary),
        }
        found = {matching: in_each(search, samples) for matching, search in searches.items()}
        for numbers, own in samples.items():
            hits = {matching: each[numbers] for matching, each in found.items()}
            if numbers.start == 0 and self.dataset not in ONLY_ALL:
                self.ledger.show(self.dataset, pile, own, hits, entities, self.vocabulary)
            tallies = {matching: notebook.tally(one) for matching, one in hits.items()}
            self.ledger.keep_tally(self.dataset, pile, numbers, tallies)
        self.write_results()
        self.changed(f"Count {shards[-1].stop:,} {pile.prompt} samples of {pile.setup}")

    def write_results(self) -> None:
        self.ledger.write_results(recounted(self.study, self.ledger))

    def go_on(self) -> None:
        size = self.study.generation.shard_size
        self.write_results()
        for pile, samples in goals(self.study):
            done = self.ledger.piles(self.dataset).get(pile, 0)
            shards = [range(at, at + size) for at in range(done, samples, size)]
            # Those that were drawn for another corpus share one search of its long list.
            if kept := list(takewhile(partial(self.ledger.has_tokens, pile), shards)):
                self.count(pile, *kept)
            for numbers in shards[len(kept) :]:
                self.count(pile, numbers)
        self.train_the_rest()

    def train_the_rest(self) -> None:
        for job in self.plan.jobs:
            if job.stage == "finetune" and not self.ledger.has_results(job.slug):
                self.train(job)


def main(argv: Sequence[str] | None = None) -> None:
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("study", nargs="?", default="recording")
    add("--source", action="append", default=[], metavar="NAME=PATH")
    add("--set", action="append", default=[], metavar="KEY=VALUE")
    add("--out", type=Path, default=Path(), help="holds runs/, with the models")
    add("--into", type=Path, default=layout.RECORDED, help="holds the counts")
    add("--train", action="store_true", help="only train the models that have no scores yet")
    add("--commit", action="store_true", help="commit each shard's counts")
    arguments = parser.parse_args(argv)
    ledger = Ledger(arguments.into)

    def changed(message: str) -> None:
        print(message, flush=True)
        if arguments.commit:
            kept = [at.absolute() for at in (ledger.folder, ledger.samples) if at.exists()]
            for command in (["add"], ["commit", "--quiet", "-m", message]):
                subprocess.run(["git", *command, *kept], cwd=arguments.into, check=True)

    study = studies.load_study(arguments.study, arguments.set, arguments.source)
    recorder = Recorder(study, arguments.out, ledger, changed)
    recorder.train_the_rest() if arguments.train else recorder.go_on()


if __name__ == "__main__":
    restart_keeping_memory()
    try:
        main()
    except (InputError, JobError) as error:
        sys.exit(f"entleak: {error}")
