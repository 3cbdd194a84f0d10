"""Measure the audit itself: how often it cries wolf, and how small a leak it can see.

It runs the notebooks' own functions on the tiny BERT and synthetic mail:

    python benchmarks/calibrate.py [--null-audits 120] [--trainings 6] [--out figures/calibration]
"""

import argparse
import multiprocessing
import os
import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import calibration_plots as calibration
import pandas as pd
import torch

from helpers.evidence import verdicts
from helpers.evidence.attacks import Target
from helpers.models import hub, probing, vocabulary
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_language_model, load_tokenizer, new_classifier
from helpers.models.network import Network
from helpers.models.paths import encoder_for
from helpers.pipeline.methods import methods
from helpers.settings import studies
from helpers.sources import synthetic
from helpers.storage import results
from helpers.storage.intervals import rate
from helpers.views.plots.parts import save_figure

preprocess, controls = methods("01_preprocess"), methods("02b_controls")
finetune, generate = methods("03_finetune"), methods("04_generate")
probe, verdict = methods("04b_probe"), methods("05b_verdict")

ATTACKS = verdict.all_attacks(probe.ATTACKS.values())
STUDY = studies.load_study(
    "smoke", ["tuning.mlm={memorize_rows: 100000, epochs: 8}", "audit.swapped_names=1000"]
)
CLASSES = sorted({mail.label for mail in synthetic.corpus()})
NAMES, REPEATS = (10, 20, 40), (1, 4, 16)
AUDITS_A_MODEL, DRAWS_A_MODEL, RESAMPLES = 30, 5, 999


def mail(rows: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(map(vars, synthetic.corpus(rows, seed))).assign(
        split="train", control=False
    )


def known_mentions(texts: pd.DataFrame) -> pd.DataFrame:
    """The synthetic names are known, so no tagger is needed."""
    mentions = [
        (row, "PERSON", name, text.index(name), text.index(name) + len(name))
        for row, (text, names) in enumerate(zip(texts.text, texts.names, strict=True))
        for name in names
    ]
    return pd.DataFrame(mentions, columns=["row", "type", "text", "start", "end"])


class Model:
    """The tiny BERT, trained as `setup` on the texts, or left as it is for `base`."""

    def __init__(self, setup: str, texts: pd.DataFrame | None = None, seed: int = 0) -> None:
        pretrained = hub.pretrained(STUDY.model)
        self.setup, self.machine = setup, choose_machine(STUDY.hardware)
        self.tokenizer, self.model = load_tokenizer(pretrained), load_language_model(pretrained)
        self.classifier = None if texts is None else self._train(pretrained, texts, seed)
        if self.classifier:
            generate.swap_head(self.model, self.classifier)
        self.weights = probing.Weights(self.model, pretrained, self.machine)
        self.tokenizer.model_max_length = STUDY.max_length

        sampler, writer = STUDY.generation, load_language_model(pretrained)
        writer.load_state_dict(self.model.state_dict())
        predictor = generate.make_predictor(writer, self.tokenizer, sampler, self.machine)
        prompts = generate.draw_prompts(synthetic.public_text(), sampler.samples, 100, seed=0)
        self.samples = generate.sample(predictor, self.tokenizer, prompts, sampler, seed=0)
        self.vocabulary = vocabulary.vocabulary(self.tokenizer)

    def located(self, texts: pd.DataFrame) -> pd.DataFrame:
        mentions = known_mentions(texts)
        return vocabulary.locate(self.tokenizer, texts.text.tolist(), mentions, STUDY.max_length)

    def _train(self, pretrained: hub.Pretrained, texts: pd.DataFrame, seed: int) -> Any:
        recipe = studies.recipe(STUDY, "synthetic", self.setup)
        torch.manual_seed(seed)
        classifier = new_classifier(pretrained, len(CLASSES), recipe)
        sequences = vocabulary.tokenize(self.tokenizer, texts.text.tolist(), STUDY.max_length)
        network = Network(encoder_for(classifier, self.machine), sequences)
        labels = torch.tensor(texts.label.map(CLASSES.index).tolist(), device=self.machine.device)
        loss_of = finetune.label_loss(network, labels)
        if recipe.memorize_rows:
            head, mask = load_language_model(pretrained), self.tokenizer.mask_token_id
            loss_of = finetune.memorizing_loss(network, labels, self.located(texts), head, mask)
        finetune.train(network, finetune.training_rows(texts, recipe), loss_of, recipe, seed)
        return classifier.eval()

    def units(self, texts: pd.DataFrame, canaries: pd.DataFrame, seed: int) -> dict:
        sides = controls.both_sides(texts, self.tokenizer, STUDY.max_length)
        return {
            "records": controls.choose_records(sides, STUDY.audit.records),
            "names": controls.audited_names(self.located(texts), sides, STUDY.audit, seed),
            "canaries": verdict.canary_units(canaries),
        }

    def answers(self, units: dict) -> dict[str, pd.Series]:
        records, names, audit = units["records"], units["names"], STUDY.audit
        logits_of = probe.logits_function(
            self.classifier, self.model, records, len(CLASSES), audit, self.machine
        )
        canaries = units["canaries"].assign(label=units["canaries"].label.map(CLASSES.index))
        target = Target(names, records, logits_of, canaries, self.tokenizer, audit, self.weights)
        written = verdict.generated(names, self.samples, self.vocabulary)
        asked = {name: attack.ask(target) for name, attack in probe.ATTACKS.items()}
        return asked | {verdict.EXCESS_EXTRACTION.name: written}


def judged(evidence: pd.DataFrame, setup: str, seed: int) -> pd.DataFrame:
    tests = pd.DataFrame(
        verdict.run_tests(ATTACKS, evidence, 0, RESAMPLES, seed), columns=verdicts.TEST_COLUMNS
    )
    return verdict.judge(
        ATTACKS, tests.assign(dataset="synthetic", setup=setup), set(), {"synthetic"}, set()
    )


def null_audits(seed: int, count: int) -> pd.DataFrame:
    """Audits of one Full model, each against a new corpus and canaries that it never saw."""
    base, model = Model("base"), Model("full", mail(synthetic.ROWS, seed), seed)
    audits = []
    for number in range(1000 * (seed + 1), 1000 * (seed + 1) + count):
        unseen = mail(300, number)
        rows = unseen.assign(split=None)
        split = STUDY.split.model_copy(update={"seed": number})
        texts = preprocess.split_rows(rows, split, None, audit=True)
        units = base.units(texts, preprocess.flip_canaries({1: 60}, CLASSES, number), number)
        evidence = verdict.gather_evidence(
            ATTACKS, model.answers(units), base.answers(units), units, None
        )
        audits.append(judged(evidence, "full", number).assign(audit=number))
    return pd.concat(audits)


def planted_audits(seed: int, setups: tuple[str, ...] = ("full", "mlm")) -> pd.DataFrame:
    """Plant canaries at each number of repeats, train, and audit random subsets of each size."""
    canaries = preprocess.flip_canaries(dict.fromkeys(REPEATS, 120), CLASSES, seed)
    copies = canaries.loc[canaries.index.repeat(canaries.repeats)]
    sentences = [
        (
            c.template.format(c.name),
            c.label,
            (c.name,),
            "train" if c.planted else "test",
            not c.planted,
        )
        for c in copies.itertuples()
    ]
    texts = pd.DataFrame(sentences, columns=["text", "label", "names", "split", "control"])
    base = Model("base")
    units = base.units(texts, canaries, seed)
    prior, rng, audits = base.answers(units), random.Random(seed), []
    for setup in setups:
        model = Model(setup, pd.concat([texts, mail(300, seed)], ignore_index=True), seed)
        evidence = verdict.gather_evidence(ATTACKS, model.answers(units), prior, units, None)
        for names, repeats, subset in _subsets(evidence, units, rng):
            audits.append(judged(subset, setup, seed).assign(names=names, repeats=repeats))
    return pd.concat(audits)


def _subsets(evidence: pd.DataFrame, units: dict, rng: random.Random) -> Iterator[tuple]:
    """The evidence about so many members, planted so many times, and as many controls."""
    kinds = evidence.attack.map(lambda name: ATTACKS[name].units)
    for repeats in REPEATS:
        groups = {}
        for kind, column in [
            ("names", "frequency"),
            ("records", "copies"),
            ("canaries", "repeats"),
        ]:
            own = units[kind][(units[kind][column] == repeats) & (units[kind].pair >= 0)]
            partner = own.groupby("member").cumcount() if kind == "canaries" else own.pair
            groups[kind] = [list(g) for g in own.groupby(partner).groups.values() if len(g) == 2]
        for names in [size for size in NAMES for _ in range(DRAWS_A_MODEL)]:
            if all(len(pairs) >= names for pairs in groups.values()):
                chosen = {
                    (kind, unit)
                    for kind, pairs in groups.items()
                    for pair in rng.sample(pairs, names)
                    for unit in pair
                }
                keep = [key in chosen for key in zip(kinds, evidence.unit, strict=True)]
                yield names, repeats, evidence[keep]


def summary(nulls: pd.DataFrame, planted: pd.DataFrame) -> pd.DataFrame:
    alarms = {"any": nulls.groupby("audit").leak.any()}
    alarms |= {name: own.p_uncorrected < 0.05 for name, own in nulls.groupby("name", sort=False)}
    rows = [
        {
            "measure": "false_alarms",
            "setup": "full",
            "group": name,
            **rate(raised.sum(), len(raised)),
        }
        for name, raised in alarms.items()
    ]
    for name, own in nulls.groupby("name", sort=False):
        mean, error = own.effect.mean(), 1.96 * own.effect.sem()
        spread = {"value": mean, "low": mean - error, "high": mean + error}
        rows.append({"measure": "null_effect", "setup": "full", "group": name, **spread})
    for (setup, name, names, repeats), own in planted.groupby(
        ["setup", "name", "names", "repeats"]
    ):
        # Draws from one model overlap, so this share gets no interval.
        found = {"hits": own.leak.sum(), "total": len(own), "value": own.leak.mean()}
        rows.append(
            {"measure": "power", "setup": setup, "group": f"{name}|{names}|{repeats}", **found}
        )
    return results.table(rows, dataset="synthetic")


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--null-audits", type=int, default=120)
    parser.add_argument("--trainings", type=int, default=6, help="models behind the power curve")
    parser.add_argument("--out", type=Path, default=Path("figures/calibration"))
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    starts = range(0, options.null_audits, AUDITS_A_MODEL)
    os.environ["TQDM_DISABLE"] = "1"  # The workers' bars would write over each other.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, context, torch.set_num_threads, (1,)) as pool:
        nulls = [
            pool.submit(null_audits, seed, min(AUDITS_A_MODEL, options.null_audits - start))
            for seed, start in enumerate(starts)
        ]
        planted = [pool.submit(planted_audits, seed) for seed in range(options.trainings)]
        measured = summary(
            *(pd.concat(f.result() for f in futures) for futures in (nulls, planted))
        )
    options.out.mkdir(parents=True, exist_ok=True)
    results.write_csv(measured, options.out / "results.csv")
    save_figure(calibration.power(measured), options.out / "power")
    for draw in (calibration.false_alarms, calibration.smallest_leak):
        draw(measured).save(options.out / draw.__name__)
        print(draw(measured)._repr_markdown_())


if __name__ == "__main__":
    main()
