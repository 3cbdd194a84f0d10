"""How much there is to do in each job, whatever the machine."""

import itertools
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from entleak.planning.plan import Plan
from entleak.planning.stages import recipe_of
from entleak.readers.corpora import open_corpus
from entleak.readers.records import Record
from helpers.errors import InputError
from helpers.jobs.coordinates import Job
from helpers.models import hub
from helpers.models.hub import Shape
from helpers.settings import recipes
from helpers.sources import catalog

BERT_BASE = Shape("bert", 768, 12, 28_996, 512)
_MINILM = Shape("bert", 384, 12, 30_522, 512)
# Bytes to download or stream.
REMOTE_BYTES = {"enron": 443e6, "blogs": 800e6, "prompts": 140e6, "pretraining": 25e9}
# Usable rows and characters a row of the whole corpora.
_CORPORA = {"enron": (7_501, 900), "blogs": (430_269, 1_200)}
# A corpus up to this size is read, which takes about a second. A larger one goes by its size.
_MOST_BYTES_READ, _MOST_ROWS_READ = 10e6, 100_000
_CHARACTERS_A_TOKEN = 4
# Seconds on a usual core: for spaCy to tag a character, for a step of Adam to move a weight, and
# for the sampler's rules to look at a logit.
_TAGGING, _MOVING, _RANKING = 1.4e-5, 2e-9, 2.5e-9
# How much longer a model takes to read a token as transformers builds it, with padding.
_PLAIN_PATH = 1.3


class Work(NamedTuple):
    """`operations` are those of the matrix products, and `seconds` are for everything else."""

    seconds: float
    operations: float
    disk: float


class Texts(NamedTuple):
    rows: float
    characters: float
    tokens: float  # In a row, once it is cut.


class Workload:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._study = plan, plan.study
        folder = hub.cached_folder(plan.study.model)
        self.shape = hub.shape(folder) if folder else BERT_BASE
        self._is_decoder = bool(folder and hub.is_decoder(folder))
        self._layer = 12 * self.shape.width**2  # Its weights.
        self._embeddings = self.shape.vocabulary * self.shape.width
        self._a_token = self._to_read_a_token(self.shape)
        self._texts: dict[str, Texts] = {}
        self._have_a_cache: set[str | None] = set()

    def _to_read_a_token(self, shape: Shape) -> float:
        is_fast = shape.is_bert_shaped and self._study.hardware.fast_path
        return 24 * shape.width**2 * shape.layers * (1 if is_fast else _PLAIN_PATH)

    @cached_property
    def _bytes(self) -> dict[str, float]:
        sizes = {}
        for name in self._study.source_names:
            places = [at for at in self._plan.inputs.locations(name) if at != catalog.EMBEDDED]
            if all(map(catalog.is_local, places)):
                files = (file for at in places for file in catalog.files_in(Path(at)))
                sizes[name] = float(sum(file.stat().st_size for file in files))
            else:
                sizes[name] = REMOTE_BYTES.get(name, 100e6)
        return sizes

    def _lengths(self, dataset: str, source: str) -> list[int]:
        """The characters in each row. Empty if it is too large, or cannot be read."""
        if self._bytes[source] > _MOST_BYTES_READ:
            return []
        flags = self._study.datasets[dataset].reading | {"task": self._study.task}
        with suppress(InputError):  # The run will say what is wrong.
            places = self._plan.inputs.locations(source)
            corpus = open_corpus(places, name=source, is_second=True, **flags)
            rows = itertools.islice(corpus.rows, _MOST_ROWS_READ)
            return [len(row.text) for row in rows if isinstance(row, Record)]
        return []

    def _source(self, dataset: str, source: str) -> Texts:
        if source not in self._texts:
            most, usual = _CORPORA.get(source, (float("inf"), 500))
            lengths = self._lengths(dataset, source)
            rows = len(lengths) or min(most, self._bytes[source] / usual)
            lengths = lengths or [usual]
            tokens = (2 + length / _CHARACTERS_A_TOKEN for length in lengths)
            cut = fmean(min(count, self._study.max_length) for count in tokens)
            self._texts[source] = Texts(rows, fmean(lengths), cut)
        return self._texts[source]

    def _split(self, dataset: str) -> tuple[Texts, float]:
        """The training texts, and the number of held-out ones."""
        settings = self._study.datasets[dataset]
        texts = self._source(dataset, dataset)
        rows = min(texts.rows, settings.max_rows or texts.rows)
        if settings.control:
            return texts._replace(rows=rows), self._source(dataset, settings.control).rows
        held_out = rows * self._study.split.test_share
        return texts._replace(rows=rows - held_out), held_out

    def _training(self, job: Job, texts: Texts, held_out: float) -> Work:
        recipe, hardware = recipe_of(self._study, job), self._study.hardware
        passes = min(recipe.memorize_rows or texts.rows, texts.rows) * recipe.epochs
        steps = passes / recipe.batch_size
        a_text = texts.tokens * self._a_token
        testing = 0 if recipe.memorize_rows else held_out * a_text
        if recipe.trainable != "last_layer":
            if recipe.objective == "language":
                a_text += texts.tokens * 2 * self._embeddings
            if recipe.has_patterns or recipe.trainable == "lora":
                # The pass back goes through the frozen weights, but makes no gradient for them.
                return Work(1, 2 * passes * a_text + testing, 4 * self._layer)
            weights = self._layer * self.shape.layers + self._embeddings
            return Work(1 + steps * weights * _MOVING, 3 * passes * a_text + testing, 4 * weights)

        # The last layer runs for one token of a text, which attends to the others.
        seconds = 1 + steps * self._layer * _MOVING
        last = passes * 2 * self._layer * (3 + texts.tokens / 20) * (2 if recipe.private else 1)
        cache = (texts.rows + held_out) * texts.tokens * self.shape.width
        cache *= 4 if hardware.precision == "float32" else 2
        if not recipe.cache_frozen or cache > hardware.cache_gigabytes * 1e9:
            return Work(seconds, last + passes * a_text + testing, 4 * self._layer)
        if job.dataset in self._have_a_cache:  # A corpus's jobs share the frozen layers' output.
            return Work(seconds, last, 4 * self._layer)
        self._have_a_cache.add(job.dataset)
        return Work(seconds, last + texts.rows * a_text + testing, 4 * self._layer + cache)

    def _sampling(self) -> Work:
        sampler = self._study.generation
        prompt = min(sampler.prompt_characters / _CHARACTERS_A_TOKEN, sampler.length / 2)
        if self._is_decoder:
            read_again = 1.0
        elif sampler.window:
            blank = 4 if sampler.next_token == "masks" else 1
            read_again = sampler.window + blank
        else:
            read_again = (prompt + sampler.length) / 2
        samples = sampler.samples * sampler.beams
        steps = samples * (sampler.length - prompt)
        operations = (samples * prompt + steps * read_again) * self._a_token
        operations += steps * 2 * self._embeddings
        seconds = 1 + steps * self.shape.vocabulary * _RANKING
        return Work(seconds, operations, 12 * sampler.samples * sampler.length)

    def _attacking(self, job: Job, texts: Texts, held_out: float) -> Work:
        audit = self._study.audit
        pairs = min(texts.rows, held_out)
        if job.setup in recipes.positive_controls(self._study):
            pairs = min(pairs, recipe_of(self._study, job).memorize_rows or pairs)
        records, names = 2 * min(pairs, audit.records), 2 * min(pairs, audit.names)
        if job.stage == "probe":
            line_up = audit.swapped_candidates or audit.candidates
            asked = records + min(names, 2 * audit.swapped_names) * line_up
            return Work(2, asked * texts.tokens * self._a_token, 1e6)
        # Fill-in asks about three lengths of name, and the layer trace goes forward and back.
        tokens = names * 3 * min(2 * audit.context, texts.tokens)
        tokens += 0 if job.setup == "base" else 2 * records * texts.tokens
        return Work(4 + self._embeddings / 2e6, tokens * self._a_token, 1e6)

    def _on_a_head(self, job: Job, texts: Texts, held_out: float) -> Work:
        """Its own encoder reads each text once. Half of what a probe asks about is new to it."""
        folder = hub.cached_folder(recipe_of(self._study, job).encoder)
        a_token = self._to_read_a_token(hub.shape(folder) if folder else _MINILM)
        if job.stage == "head":
            return Work(5, (texts.rows + held_out) * texts.tokens * a_token, 1e6)
        work = self._attacking(job, texts, held_out)
        share = a_token / self._a_token / 2 if job.stage == "probe" else 0
        return work._replace(operations=work.operations * share)

    def of(self, job: Job) -> Work:
        """The jobs are asked about in the order in which they run."""
        if not job.dataset:
            return Work(2.5, 0, 2e6)
        texts, held_out = self._split(job.dataset)
        if job.stage == "generate":
            return self._sampling()
        is_trained = job.setup in recipes.trained_setups(self._study)
        if is_trained and recipe_of(self._study, job).stage == "head":
            return self._on_a_head(job, texts, held_out)
        if job.stage in ("finetune", "language", "remedy", "references"):
            return self._training(job, texts, held_out)
        if job.stage in ("weights", "probe"):
            return self._attacking(job, texts, held_out)
        if job.setup:  # It makes or opens a model, and scores it.
            return Work(5, held_out * texts.tokens * self._a_token, 4 * self._layer)
        characters = (texts.rows + held_out) * texts.characters
        seconds = 2 + sum(self._bytes[name] for name in self._plan.sources(job)) / 1e7
        if job.stage == "entities":
            seconds += characters * _TAGGING
        return Work(seconds, 0, characters)
