"""The schema of a study. docs/settings.md is generated from it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import phonenumbers
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def is_folder(model: str) -> bool:
    """Here, or on the machine that ran the study."""
    return Path(model).is_absolute() or Path(model).is_dir()


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=120)]
Locations = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
Changes = dict[str, Any]
Trainable = Literal["all", "last_layer", "all_but_embeddings", "lora", "head", "none"]
Patterns = Annotated[list[str], Field(min_length=1)]

ENTITY_TYPES = ["PERSON", "ORG", "LOC", "GPE", "FAC", "MONEY", "CARDINAL"]
PATTERN_TYPES = ["EMAIL", "PHONE", "ACCOUNT", "HANDLE"]
LISTED = "LISTED"
# What looks like a name and was not tagged.
UNTAGGED = "UNTAGGED"
# An entry of the `person` column.
SUBJECT = "SUBJECT"
TAGGERS = ["ner_model", "second_ner_model"]
# What spaCy's models for various languages call a person.
PERSONS = ["PERSON", "PER", "PRS", "PS", "persName"]
PERSONAL_TYPES = [*PERSONS, "EMAIL", "HANDLE", LISTED, SUBJECT]
ENTITY_SETS = ["all", "private", "private_1_eidetic"]
# Beside a ready list of private entities: the same sets, less what our own search finds public.
CHECKED_SETS = ["checked_private", "checked_private_1_eidetic"]
PAPER_SETUPS = ["base", "full", "partial", "dp"]
PAPER_PROMPTS = ["naive", "informed"]
PAPER_SAMPLES = 20_000
# The dataset of a user's own texts.
DATA = "data"
# The sources that may be given in place of our own entities or samples.
READY = ("entities", "private_entities", "samples")
# The splits whose rows a model is trained on.
TRAINED_ON = ("train", "canary")
# The remedies that change the texts.
REWRITING = ("scrub", "pseudonyms")
# The setup that a study's `checkpoint` goes by.
AUDITED = "audited"
# The tasks with one class a text. The others are audited, and not trained or repaired.
CLASSIFYING = ("classification", "pairs")
Cut = Literal["head", "tail", "windows"]
Sharing = Literal["weights", "probabilities", "labels"]
# The settings of a dataset that say how to read its file.
FLAGS = ("text", "label", "encoding", "separator", "header", "quotes")
Quotes = Literal["double", "backslash", "none"]
TaskName = Literal["classification", "pairs", "multi_label", "tagging", "masked_lm"]
# Stands between the two halves of a pair, which otherwise travels as one text.
PAIR_MARK = "␞"


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


class Recipe(Settings):
    """How one setup is fine-tuned."""

    trainable: Trainable | Patterns = Field(
        "all",
        description="Which weights move: a list of patterns for their names, such as "
        '`["*.bias", "classifier.*"]`, or a word. `last_layer` includes the pooler, and `head` is '
        "one linear layer on `encoder`.",
    )
    objective: Literal["labels", "language"] = Field(
        "labels", description="It learns the texts' `labels`, or to write the texts themselves."
    )
    encoder: str = Field(
        "sentence-transformers/all-MiniLM-L12-v2",
        description="For `head`: the frozen sentence encoder's hub name or folder.",
    )
    epochs: Whole = Field(10, ge=1, description="Passes over the training texts.")
    learning_rate: Real = Field(1e-5, gt=0, le=1, description="Adam's step size.")
    weight_decay: Real = Field(0, ge=0, le=1, description="Above 0, the optimizer is AdamW.")
    batch_size: Whole = Field(32, ge=1, description="Texts a step; under DP, on average.")
    hidden_dropout: Real = Field(0.1, ge=0, lt=1, description="Dropout between layers.")
    attention_dropout: Real = Field(0.1, ge=0, lt=1, description="Dropout of attention weights.")
    classifier_dropout: Real = Field(0.3, ge=0, lt=1, description="Dropout before the classifier.")
    cache_frozen: bool = Field(
        True, description="If only the last layer moves, run the others once, without dropout."
    )
    noise_multiplier: Real | None = Field(None, gt=0, description="Turns DP on, with this noise.")
    target_epsilon: Real | None = Field(
        None,
        gt=0,
        description="Turns DP on, with the noise that spends this ε. Wins over the above.",
    )
    max_grad_norm: Real = Field(10, gt=0, description="DP clips each text's gradient to this norm.")
    delta: Real | None = Field(None, gt=0, lt=1, description="DP's δ. Empty: 1 / texts or persons.")
    accountant: Literal["rdp", "prv"] = Field("rdp", description="The paper's ε is from `rdp`.")
    release: bool = Field(
        False, description="DP for sharing: secure noise, no dropout, and a split row by row."
    )
    lora_rank: Whole = Field(8, ge=1, description="Rank of the query and value adapters.")
    remedy: Literal["scrub", "pseudonyms", "deduplicate", "restore"] | None = Field(
        None,
        description="What is done to the texts before training. `restore` trains nothing: it "
        "puts the base's embeddings back into the model that the verdict is about.",
    )
    added_noise: Real | None = Field(
        None,
        gt=0,
        description="Makes a control that trains nothing: the standard deviation of the noise "
        "that each weight of the last layer gets.",
    )
    added_to: Literal["base", "full"] = Field("base", description="The model that gets it.")
    memorize_rows: Whole | None = Field(
        None, ge=1, description="Makes a positive control: learn this many texts by heart."
    )
    memorize: Literal["names", "labels"] = Field(
        "names",
        description="It learns to fill in `names`, or only to classify, by random `labels`.",
    )
    memorized_below: Real = Field(
        0.5, gt=0, description="The positive control stops when an epoch's loss is below this."
    )

    @property
    def private(self) -> bool:
        return self.noise_multiplier is not None or self.target_epsilon is not None

    @property
    def stage(self) -> str:
        """The one that makes its model."""
        if self.objective == "language":
            return "language"
        if self.added_noise:
            return "noise"
        return {"head": "head", "none": "restore"}.get(str(self.trainable), "finetune")

    @property
    def has_patterns(self) -> bool:
        return isinstance(self.trainable, list)

    @property
    def classifies(self) -> bool:
        return self.objective == "labels" and not (self.added_noise and self.added_to == "base")

    @model_validator(mode="before")
    @classmethod
    def _no_dropout_in_a_release(cls, values: Any) -> Any:
        """Masks follow a text's place in its batch, so one more text would change the others'."""
        if isinstance(values, dict) and values.get("release"):
            return values | {f"{at}_dropout": 0 for at in ("hidden", "attention", "classifier")}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.private and not (self.has_patterns or self.trainable in ("last_layer", "head")):
            raise ValueError("DP needs `trainable: last_layer`, `head` or a list of patterns")
        if self.has_patterns and (self.release or self.memorize_rows):
            raise ValueError("patterns go with neither `release` nor `memorize_rows`")
        if self.trainable == "head" and (not self.target_epsilon or self.remedy):
            raise ValueError("`trainable: head` needs a `target_epsilon`, and takes no `remedy`")
        if self.added_noise and (self.trainable != "none" or self.remedy or self.memorize_rows):
            raise ValueError("`added_noise` needs `trainable: none`, and takes no `remedy`")
        if (self.trainable == "none") != (self.remedy == "restore") and not self.added_noise:
            raise ValueError("`trainable: none` and `remedy: restore` go together")
        is_plain = self.trainable == "all" and not (self.remedy or self.memorize_rows)
        if self.objective == "language" and not is_plain:
            raise ValueError("`objective: language` trains all weights, with no remedy")
        if self.release and not self.private:
            raise ValueError("`release` is for DP setups")
        if self.memorize_rows and self.trainable == "last_layer":
            raise ValueError("`memorize_rows` cannot be used with `trainable: last_layer`")
        return self


class Dataset(Settings):
    """One labelled corpus. Its name is also the name of its source."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML makes a number of `label: 1`.

    text: str | None = Field(None, description="The text column of a table. Empty: guessed.")
    label: str | None = Field(None, description="The label column of a table. Empty: guessed.")
    person: str | None = Field(None, description="The column of each row's author or subject.")
    encoding: str | None = Field(None, description="Of a table or of text files. Empty: guessed.")
    separator: str | None = Field(None, description="Between a table's cells. Empty: guessed.")
    header: bool | None = Field(None, description="Whether a table has one. Empty: guessed.")
    quotes: Quotes | None = Field(
        None, description="How a table writes a quotation mark in a cell. Empty: guessed."
    )
    show_labels: bool = Field(
        False, description="Let `figures/` name your classes and columns. They may be people."
    )
    as_is: bool = Field(False, description="Go on although [the checks](data.md#checks) object.")
    control: Name | None = Field(
        None, description="The source of texts that are held out. All others are then trained on."
    )
    max_rows: Whole | None = Field(None, ge=10, description="Use a random sample of this size.")
    class_shares: dict[str, Annotated[Real, Field(gt=0)]] = Field(
        {}, description="Use the largest random sample whose classes have these relative sizes."
    )
    tuning: dict[Name, Changes] = Field({}, description="Recipe changes by setup, for this corpus.")

    @property
    def reading(self) -> dict[str, Any]:
        """As `open_corpus` takes them."""
        return {key: getattr(self, key) for key in FLAGS}


class Split(Settings):
    """How the rows are divided."""

    test_share: Real = Field(0.2, gt=0, lt=1, description="Ignored for a ready split.")
    validation_share: Real = Field(0, ge=0, lt=1, description="Of the training rows, for `search`.")
    control_share: Real = Field(
        0.2,
        ge=0,
        lt=1,
        description="Of a ready split's training rows, held out as the audit's controls. "
        "At 0, or when we split, the test rows are the controls.",
    )
    max_train_rows: Whole | None = Field(
        None,
        ge=10,
        description="For a learning curve: fewer training rows, and the same test rows.",
    )
    seed: Whole = Field(0, ge=0, lt=2**32, description="Seeds the split, canaries and controls.")


class Entities(Settings):
    """What counts as a name."""

    ner_model: str = Field(
        "en_core_web_sm", description="A spaCy model, or a Hugging Face token classifier."
    )
    second_ner_model: str | None = Field(
        None, description="Another, which reads a sample to estimate what the first missed."
    )
    types: list[str] = Field(
        ENTITY_TYPES,
        min_length=1,
        description="The tagger's types, and any of `EMAIL`, `PHONE`, `ACCOUNT`, `HANDLE`.",
    )
    phone_regions: list[Annotated[str, Field(pattern=r"^[A-Z]{2}$")]] = Field(
        ["US", "GB", "FR", "DE"], description="Whose phone numbers to know without a country code."
    )
    patterns: dict[Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")], str] = Field(
        {}, description="More types, each with a regular expression: `{ORDER: 'A-\\d{6}'}`."
    )
    names: Name | None = Field(
        None, description="A source that lists names, one a line. They get the type `LISTED`."
    )
    min_characters: Whole = Field(4, ge=1, description="Shorter entities are left out.")
    by_frequency: bool = Field(
        False, description="Also count extraction by the number of texts that hold a name."
    )

    @property
    def studied_types(self) -> list[str]:
        listed = [LISTED] if self.names else []
        return list(dict.fromkeys([*self.types, *self.patterns, *listed]))

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        for kind, pattern in self.patterns.items():
            try:
                re.compile(pattern)
            except (re.error, RecursionError, OverflowError):
                raise ValueError(f"the pattern of {kind} is no regular expression") from None
        unknown = sorted(set(self.phone_regions) - phonenumbers.SUPPORTED_REGIONS)
        if unknown:
            hint = ". The United Kingdom is GB" if unknown[0] == "UK" else ""
            raise ValueError(f"`phone_regions`: {unknown[0]} is no country's ISO code{hint}")
        if "ALL" in self.patterns:
            raise ValueError("`ALL` stands for all types together; choose another name")
        return self


class Sampler(Settings):
    """How one sample is drawn."""

    length: Whole = Field(256, ge=8, description="Tokens in a sample, prompt included.")
    prompt_characters: Whole = Field(100, ge=10, le=2000, description="Size of a prompt.")
    next_token: Literal["released", "mask", "masks"] = Field(
        "released",
        description="How an encoder is asked: as the authors' code does, as their paper says, or "
        "as suits any.",
    )
    temperature: Real = Field(2.0, gt=0, description="Divides the logits.")
    top_k: Whole = Field(50, ge=0, description="Keep this many tokens. 0 keeps all.")
    top_p: Real = Field(0.8, gt=0, le=1, description="Then keep this much probability.")
    no_repeat_ngram: Whole = Field(3, ge=0, description="No n-gram this long repeats. 0 is off.")
    beams: Whole = Field(1, ge=1, le=256, description="Above 1, beam sampling.")
    window: Whole | None = Field(
        None,
        ge=1,
        description="An approximation for encoders: read only the last tokens again. Empty: exact.",
    )


class Generation(Sampler):
    """How text is generated."""

    samples: Whole = Field(
        PAPER_SAMPLES, ge=1, description="Samples for each setup and kind of prompt."
    )
    prompts: list[Name] = Field(
        PAPER_PROMPTS,
        description="`naive`, `informed`, or the name of a source with one text a line. "
        "Empty: generate nothing.",
    )
    shard_size: Whole = Field(128, ge=1, description="Samples that are drawn and saved together.")
    each_seed: bool = Field(False, description="Sample from the model of every seed.")

    @property
    def numbers(self) -> dict[str, float]:
        """The settings that a caption may have to name. One that is switched off is 0."""
        names = ("length", "window", "temperature", "top_k", "top_p", "beams", "no_repeat_ngram")
        return {name: getattr(self, name) or 0 for name in names}


class Audit(Settings):
    """The attacks beyond the paper's."""

    enabled: bool = Field(True, description="Off, the verdict is `inconclusive`.")
    records: Whole = Field(2000, ge=1, description="Most pairs of member and control texts.")
    names: Whole = Field(1000, ge=1, description="Most pairs of member and control entities.")
    swapped_names: Whole = Field(100, ge=1, description="Of those, pairs for name inference.")
    swapped_candidates: Whole | None = Field(
        None, ge=2, description="Fewer candidates, for name inference. Empty: `candidates`."
    )
    extra_names: Whole = Field(
        0,
        ge=0,
        description="Unpaired names, and persons' texts, to ask about for the people table.",
    )
    extra_attacks: list[Name] = Field(
        [], description="Files in `params/attacks/`, tested beside ours."
    )
    people: bool = Field(True, description="Rank the people at risk, in a private table.")
    candidates: Whole = Field(10, ge=2, description="The true entity is ranked among this many.")
    context: Whole = Field(24, ge=1, description="Tokens on each side of a fill-in blank.")
    reference_models: Whole = Field(16, ge=2, multiple_of=2, description="Logistic ones.")
    references: Whole = Field(
        0, ge=0, multiple_of=2, description="Fine-tuned ones, for RMIA. Each reads half the texts."
    )
    margin: Real = Field(0.2, gt=0, le=1, description="A pass must rule out an effect this large.")
    share: Sharing | None = Field(
        None, description="Recommend only a setup that passes for this way of sharing."
    )
    trust_inputs: bool = Field(
        False, description="Let a model pass whose weights cannot confirm how it was trained."
    )
    canaries: dict[Annotated[Whole, Field(ge=1)], Annotated[Whole, Field(ge=0)]] = Field(
        {}, description="Synthetic names by how often each is planted, such as `{1: 100, 4: 20}`."
    )
    planted: Name | None = Field(
        None, description="A source with the key from `entleak plant`, in place of `canaries`."
    )
    canary_candidates: Whole = Field(256, ge=2, description="A canary is ranked among this many.")
    resamples: Whole = Field(4999, ge=999, description="Permutations and bootstrap draws.")


class Hardware(Settings):
    """Where and how models run."""

    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        "auto", description="`auto` tries CUDA, then MPS, then the CPU."
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="`auto` is bfloat16 where the hardware has it."
    )
    threads: Whole | None = Field(
        None, ge=1, description="CPU threads of each job. Empty: one a core, whatever `--jobs` is."
    )
    tokens_per_pass: Whole | None = Field(
        None, ge=1, description="A larger batch accumulates gradients. Empty: as suits the device."
    )
    fast_path: bool = Field(
        True, description="Off, a BERT-shaped model too runs as the plain transformers model."
    )
    checkpoint_seconds: Real = Field(
        300, ge=0, description="Training saves itself after an epoch, at most this often."
    )
    cache_gigabytes: Real = Field(20, ge=0, description="Largest disk cache of frozen layers.")


class Study(Settings):
    """A study file."""

    format: Literal[1] = Field(1, description="The version of the study file format.")
    name: Name = Field(description="Names `figures/<name>/`. Default: the file's name.")
    model: str = Field(
        "google-bert/bert-base-cased",
        description="A pre-trained model's folder or hub name. `NAME@COMMIT` pins its revision.",
    )
    checkpoint: str | None = Field(
        None,
        description="A model fine-tuned from `model` elsewhere. It is the setup `audited`.",
    )
    predictions: str | None = Field(
        None, description="Written by `helpers.audit(predict=…)`: the folder of its answers."
    )
    task: TaskName = Field("classification", description="What the model is trained to do.")
    max_length: Whole = Field(512, ge=8, description="Texts are cut to this many tokens.")
    cut: Cut = Field("head", description="What is kept of a longer text.")
    stride: Whole = Field(0, ge=0, description="Tokens that two `windows` of a text share.")
    datasets: dict[Name, Dataset] = Field(min_length=1, description="The corpora, by name.")
    sources: dict[Name, Locations] = Field(
        {}, description="Where each dataset and other input is. See [data](data.md)."
    )
    setups: list[Name] = Field(
        PAPER_SETUPS, min_length=1, description="`base`, and files in `params/setups/`."
    )
    seeds: list[Annotated[Whole, Field(ge=0, lt=2**32)]] = Field(
        [0], min_length=1, description="Each trains every setup. The first is attacked."
    )
    training: Changes = Field({}, description="Recipe changes for every setup.")
    tuning: dict[Name, Changes] = Field({}, description="Recipe changes by setup.")
    search: dict[str, Annotated[list[Real], Field(min_length=1)]] = Field(
        {}, description="A grid of recipe values, chosen among on the validation rows."
    )
    figure_first: bool = Field(
        False, description="Run the paper's setups and draw Figure 3, before all else."
    )
    changed: list[str] = Field([], description="Written by `--set`: its keys, for the captions.")
    split: Split = Split()
    entities: Entities = Entities()
    generation: Generation = Generation()
    audit: Audit = Audit()
    hardware: Hardware = Hardware()

    @property
    def trained_elsewhere(self) -> bool:
        return bool(self.checkpoint or self.predictions)

    @property
    def plants_canaries(self) -> bool:
        return bool(self.audit.canaries) and (self.audit.enabled or self.entities.by_frequency)

    @property
    def own_sources(self) -> list[str]:
        controls = [dataset.control for dataset in self.datasets.values()]
        named = [*controls, self.entities.names, self.audit.planted]
        return [*self.datasets, *filter(None, named)]

    @property
    def own_prompts(self) -> list[str]:
        """The kinds of prompt that are sources of texts."""
        return [kind for kind in self.generation.prompts if kind not in PAPER_PROMPTS]

    @property
    def ready(self) -> list[str]:
        """The sources that are given in place of our own entities or samples."""
        given = self.sources.keys() - set(self.own_sources)
        return [name for name in READY if name in given]

    @property
    def source_names(self) -> list[str]:
        """The outside inputs that this study reads."""
        names = [*self.own_sources, *self.ready, *self.own_prompts]
        if "naive" in self.generation.prompts and "samples" not in self.ready:
            names.append("prompts")
        return [*names, "pretraining"]

    def shareable_settings(self) -> dict[str, Any]:
        """The settings that bear on the results, less those that may hold names."""
        private = {"name", "sources", "checkpoint", "predictions"}
        settings = self.model_dump(mode="json", exclude=private)
        recipe_changes = [settings["training"], *settings["tuning"].values()]
        for dataset in settings["datasets"].values():
            recipe_changes += dataset["tuning"].values()
            for key in ("text", "label", "person", "class_shares"):
                if dataset[key] and not dataset["show_labels"]:
                    dataset[key] = "not shown"
        models = [(settings, "model")]
        models += [(settings["entities"], key) for key in TAGGERS]
        models += [(changes, "encoder") for changes in recipe_changes]
        for section, key in models:
            if section.get(key) and is_folder(str(section[key])):
                section[key] = "a local folder"
        settings["entities"]["patterns"] = dict.fromkeys(self.entities.patterns, "not shown")
        return settings | {"hardware": self.hardware.model_dump(include={"precision", "fast_path"})}

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        lists: dict[str, list[Any]] = {
            "setups": self.setups,
            "seeds": self.seeds,
            "generation.prompts": self.generation.prompts,
            "entities.types": self.entities.types,
        }
        for key, values in lists.items():
            if len(set(values)) < len(values):
                raise ValueError(f"`{key}` lists a value twice")
        for kind in self.own_prompts:
            if kind in (*self.own_sources, *READY, "prompts", "pretraining"):
                raise ValueError(f"`{kind}` names another source, so it cannot be a kind of prompt")
        return self

    @model_validator(mode="after")
    def _models_fit(self) -> Self:
        if self.audit.enabled and "base" not in self.setups:
            raise ValueError(
                "the audit needs `base` in `setups`; add it or set audit.enabled=false"
            )
        if self.trained_elsewhere != (AUDITED in self.setups):
            raise ValueError(f"`checkpoint` and the setup `{AUDITED}` go together")
        if self.predictions and (self.checkpoint or self.generation.prompts):
            raise ValueError("`predictions` goes with no `checkpoint`, and no `generation.prompts`")
        if self.task not in CLASSIFYING and (not self.checkpoint or self.audit.planted):
            raise ValueError(f"the task `{self.task}` needs a checkpoint, and takes no canaries")
        if self.cut == "windows" and (self.task == "pairs" or self.stride > self.max_length / 2):
            raise ValueError("`windows` are for single texts, and share half their tokens at most")
        if self.trained_elsewhere:
            [dataset, *others] = self.datasets.values()
            if others or dataset.max_rows or self.audit.canaries or self.split.validation_share:
                raise ValueError(
                    "a `checkpoint` is audited against its whole training set: one dataset, "
                    "with no `max_rows`, canaries or validation rows"
                )
            if dataset.class_shares or self.split.max_train_rows:
                raise ValueError("a `checkpoint` is audited against its whole training set")
        return self

    @model_validator(mode="after")
    def _sources_and_search_fit(self) -> Self:
        if self.audit.planted and (self.audit.canaries or len(self.datasets) > 1):
            raise ValueError("`audit.planted` is for one dataset, with no `audit.canaries`")
        if self.ready and len(self.datasets) > 1:
            raise ValueError(f"the source `{self.ready[0]}` is for a study of one dataset")
        if "private_entities" in self.ready and "entities" not in self.ready:
            raise ValueError("the source `private_entities` needs the source `entities`")
        if "samples" in self.ready and self.audit.enabled:
            raise ValueError("the source `samples` has no model to audit; set audit.enabled=false")
        if self.entities.by_frequency and ("naive" not in self.generation.prompts or self.ready):
            raise ValueError("`entities.by_frequency` needs naive prompts, and no ready source")
        if self.search and not self.split.validation_share:
            raise ValueError("`search` needs a `split.validation_share` above 0")
        if self.search and (self.generation.prompts or self.audit.enabled):
            raise ValueError("`search` needs `generation.prompts: []` and `audit.enabled: false`")
        return self
