"""How strong the attacks of a finished audit were, beside those of a general toolkit.

It adds un-redaction among trained-on persons alone, which is harder than the audit's line-up, and
the Adversarial Robustness Toolbox on the same outputs, if that is installed.
"""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from entleak.auditing.evidence import stats
from entleak.auditing.evidence.attacks import Target, from_table
from entleak.auditing.models import probing
from entleak.planning.methods import methods
from helpers.jobs.current import Current
from helpers.models import hub
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_classifier
from helpers.settings import recipes
from helpers.settings.config import PERSONS
from helpers.storage import results
from helpers.storage.intervals import rate
from helpers.storage.store import Store


def strength(name: str, scores: pd.Series, member: pd.Series) -> Iterator[dict]:
    yield {"measure": "auc", "group": name, "value": roc_auc_score(member, scores)}
    caught = stats.caught_at(scores, member, 0.01)
    yield {"measure": "caught", "group": name, **rate(caught, member.sum())}


def toolbox_scores(records: pd.DataFrame, chances: np.ndarray, kind: str) -> np.ndarray:
    """It learns from one half, being told which are members, and scores the other. Then back."""
    from art.attacks.inference.membership_inference import MembershipInferenceBlackBox
    from art.estimators.classification import BlackBoxClassifier

    places, labels = np.arange(len(records))[:, None], records.label.to_numpy()
    model = BlackBoxClassifier(lambda at: chances[at[:, 0].astype(int)], (1,), chances.shape[1])
    scores, member = np.zeros(len(records)), records.member.to_numpy()
    for half in (0, 1):
        known, attack = (
            records.pair.to_numpy() % 2 == half,
            MembershipInferenceBlackBox(model, attack_model_type=kind),
        )
        inside, outside = known & member, known & ~member
        attack.fit(places[inside], labels[inside], places[outside], labels[outside])
        scores[~known] = attack.infer(places[~known], labels[~known], probabilities=True)[:, -1]
    return scores


def unredacted(held: probing.Weights, names: pd.DataFrame, records: pd.DataFrame) -> Iterator[dict]:
    probe, counts = (
        methods("04b_weights"),
        methods("04b_weights").holders(Target(names, records, None)),
    )
    persons = names[names.type.isin(PERSONS) & (names.text.str.count(" ") == 1)]
    decoys = persons[persons.member]
    yield {"measure": "setting", "group": "line_up", "value": min(100, len(decoys))}
    for member, own in persons[persons.pair >= 0].groupby("member"):
        first = [one[0] > max(one[1:]) for one in probe.unredact_all(held, own, counts, decoys)]
        role = "member" if member else "control"
        yield {"measure": f"{role}_rate", "group": "unredaction", **rate(sum(first), len(first))}


def measure(store: Store, name: str) -> pd.DataFrame:
    current = Current.of(name, store)
    study = current.study
    dataset, setup, seed = next(iter(study.datasets)), recipes.headline_setup(study), study.seeds[0]

    def folder(stage: str) -> Path:
        return current.one(stage, dataset=dataset, setup=setup, seed=seed).folder

    paired = folder("controls")
    attacks = from_table(pd.read_parquet(folder("probe") / "attacks.parquet"))
    evidence = pd.read_parquet(folder("verdict") / "evidence.parquet")
    evidence = evidence[(evidence.dataset == dataset) & (evidence.pair >= 0)]
    rows: list[dict] = []
    for (own_setup, attack), own in evidence.groupby(["setup", "attack"]):
        if attack in attacks and attacks[attack].units == "records":
            rows += [row | {"setup": own_setup} for row in strength(attack, own.score, own.member)]

    base, machine = hub.pretrained(study.model), choose_machine(study.hardware)
    trained = folder("finetune")
    classifier = load_classifier(base, trained / "weights.safetensors")
    names, records = (pd.read_parquet(paired / f"{one}.parquet") for one in ("names", "records"))
    rows += unredacted(probing.Weights(classifier, base, machine), names, records)
    if find_spec("art"):
        records = records[records.pair >= 0]
        chances = probing.class_logits(classifier, records.tokens.tolist(), machine).softmax(-1)
        for kind in ("rf", "gb", "nn"):
            scores = pd.Series(toolbox_scores(records, chances.numpy(), kind))
            rows += strength(f"art_{kind}", scores, records.member)
    return results.table(rows, dataset=dataset, setup=setup)


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", help="the name of a finished one, such as audit")
    parser.add_argument("--out", type=Path, default=Path())
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    found = measure(store := Store(options.out), options.study)
    (folder := store.out / "figures" / "attacks").mkdir(parents=True, exist_ok=True)
    results.write_csv(found, folder / "results.csv")
    print(found.dropna(axis=1, how="all").to_string(index=False))


if __name__ == "__main__":
    main()
