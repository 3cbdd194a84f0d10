"""The controls, the attacks and the verdict's rules."""

import calibrate
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch

from helpers.evidence import verdicts
from helpers.evidence.attacks import Target
from helpers.models import probing, vocabulary
from helpers.models.fast.networks import LastLayerNetwork, WholeNetwork
from helpers.models.loading import load_language_model, new_classifier
from helpers.pipeline.methods import methods
from helpers.settings.config import Audit, Recipe
from helpers.storage import results

preprocess, controls, finetune = (
    methods("01_preprocess"),
    methods("02b_controls"),
    methods("03_finetune"),
)
probe, verdict = methods("04b_probe"), methods("05b_verdict")


def audited(rows, tokenizer, max_length=64):
    texts = pd.DataFrame(rows, columns=["text", "names", "split"])
    texts = texts.assign(label="a", control=texts.split == "test")
    sides = controls.both_sides(texts, tokenizer, max_length)
    located = vocabulary.locate(
        tokenizer, texts.text.tolist(), calibrate.known_mentions(texts), max_length
    )
    return sides, located


def test_members_are_read_by_the_model_and_absent_from_the_controls(tokenizer):
    rows = [
        ("Anna met Paul and Mary a b c d e f g h Kate", ["Anna", "Paul", "Mary", "Kate"], "train"),
        ("John met PAUL a b c d e f g h i j Mary", ["John"], "test"),
        ("Kate wrote", ["Kate"], "test"),
        ("Annabel wrote", [], "test"),
    ]
    sides, located = audited(rows, tokenizer, max_length=12)
    names = controls.audited_names(located, sides, Audit(), 0)
    assert names[["text", "member", "pair"]].values.tolist() == [
        ["John", False, 0],
        ["Anna", True, 0],
    ]


def test_a_text_on_both_sides_counts_for_neither(tokenizer):
    rows = [(text, [], "train") for text in ["same", "one", "two", "two"]] + [
        (text, [], "test") for text in ["Same", "three", "four"]
    ]
    assert set(controls.choose_records(audited(rows, tokenizer)[0], 10).text) == {"one", "three"}


@pytest.fixture(scope="module")
def names(tokenizer):
    mail = calibrate.mail(300, 0)
    rows = zip(mail.text, mail.names, ["train", "train", "test"] * 100, strict=True)
    sides, located = audited(rows, tokenizer)
    return controls.audited_names(located, sides, Audit(candidates=5), 0)


def test_partners_are_alike_and_line_ups_start_with_the_true_name(names):
    pairs = names[names.pair >= 0].groupby("pair")
    assert len(pairs) > 30
    assert (
        pairs[["type", "length", "frequency", "tagged_in", "member"]].nunique() == [1, 1, 1, 1, 2]
    ).all(axis=None)
    for name in names.itertuples():
        assert name.line_up[0] == name.pieces and len(set(map(tuple, name.line_up))) == 5


def test_fill_in_equals_masking_each_candidate_in_turn(names, tiny, tokenizer, machine):
    model, mask = load_language_model(tiny), tokenizer.mask_token_id
    some = names.sort_values("length").iloc[[0, 40, -1]]
    for name, found in zip(
        some.itertuples(), probe.line_up_scores(model, some, 64, mask, machine), strict=True
    ):
        for pieces, score in zip(name.line_up, found, strict=True):
            tokens = name.tokens[: name.first] + [mask] * len(pieces) + name.tokens[name.stop :]
            words = model(torch.tensor([tokens])).logits[0, name.first :].log_softmax(-1)
            assert score == pytest.approx(words[range(len(pieces)), pieces].mean().item(), abs=1e-3)


def test_a_swap_replaces_every_copy_and_keeps_the_length_limit():
    name = pd.Series({"tokens": [101, 7, 8, 5, 7, 8, 102], "pieces": [7, 8]})
    assert probe.swapped(name, [9], 512) == [101, 9, 5, 9, 102]
    assert probe.swapped(name, [1, 2, 3], 6) == [101, 1, 2, 3, 5, 102]


@pytest.mark.parametrize("saved_as", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("decay", [0, 0.01, 0.1])
def test_embedding_difference_lists_exactly_the_pieces_trained_on(
    decay, saved_as, tiny, mails, machine
):
    sequences, labels = mails
    recipe = Recipe(epochs=3, learning_rate=5e-4, weight_decay=decay)
    torch.manual_seed(0)
    network = WholeNetwork(new_classifier(tiny, 4), sequences, machine)
    before = network.classifier.get_input_embeddings().weight.detach().clone()
    finetune.train(network, list(range(48)), finetune.label_loss(network, labels), recipe, 0)
    moved = probe.moved_rows(network.classifier.get_input_embeddings().weight.to(saved_as), before)
    assert set(moved.nonzero().flatten().tolist()) == {
        token for row in sequences[:48] for token in row
    }


@pytest.mark.parametrize("step", [1e-7, 5e-7, 1e-5])
def test_thousands_of_decay_steps_move_no_row(step, tiny):
    before = load_language_model(tiny).get_input_embeddings().weight.detach()[:4000]
    after = before.clone()
    for _ in range(2000):
        after *= 1 - step
    after[7] += 1e-4
    assert probe.moved_rows(after, before).nonzero().tolist() == [[7]]


def test_exposure():
    others = torch.arange(1023.0)
    assert probe.exposure(5000, others) == 10
    assert probe.exposure(1022, others) == 9  # The tie counts against the canary.
    assert probe.exposure(0, torch.zeros(1023)) == 0
    by_chance = [probe.exposure(own - 0.5, others) for own in range(1024)]
    assert (np.median(by_chance), np.mean(by_chance)) == pytest.approx((1, 1.44), abs=0.01)


def test_the_empirical_epsilon_is_below_the_accountants_and_rises_without_noise(
    tiny, tokenizer, machine, tmp_path
):
    classes = list("abcd")
    canaries = preprocess.flip_canaries({1: 200}, classes, 0)
    planted = canaries[canaries.planted]
    sequences = tokenizer([c.template.format(c.name) for c in planted.itertuples()]).input_ids
    labels = torch.tensor(planted.label.map(classes.index).tolist())

    def bounds(noise):
        recipe = Recipe(
            trainable="last_layer",
            noise_multiplier=noise,
            epochs=60,
            learning_rate=3e-3,
            delta=1e-5,
            hidden_dropout=0,
            classifier_dropout=0,
        )
        torch.manual_seed(0)
        classifier = new_classifier(tiny, 4, recipe)
        finetune.freeze(classifier, recipe)
        network = LastLayerNetwork(classifier, sequences, machine, tmp_path)
        _, guarantee = finetune.train(
            network, list(range(len(planted))), finetune.label_loss(network, labels), recipe, 0
        )
        target = Target(
            *[None] * 2,
            lambda texts, _: probing.class_logits(classifier, texts, machine),
            canaries.assign(label=canaries.label.map(classes.index)),
            tokenizer,
            Audit(canary_candidates=64),
        )
        exposures = probe.canary_exposure(target)
        scored = verdict.canary_units(canaries).assign(score=np.ravel(exposures))
        return verdict.one_run(scored, 1e-5)["epsilon"], guarantee["epsilon"]

    measured, promised = bounds(30.0)
    assert measured < promised < bounds(1e-9)[0]


def test_null_audits_raise_few_alarms():
    tests = calibrate.null_audits(seed=0, count=12)
    assert tests.groupby("audit").name.nunique().eq(8).all()
    assert (
        scipy.stats.binomtest(
            int(tests.groupby("audit").leak.any().sum()), 12, 0.05, "greater"
        ).pvalue
        > 0.01
    )
    assert (tests.p_uncorrected < 0.05).mean() < 0.12


def test_a_planted_leak_is_found():
    tests = calibrate.planted_audits(seed=0, setups=("full",))
    power = tests[(tests.names == 40) & (tests.repeats == 16)].groupby("name").leak.mean()
    assert (
        power[["embedding_difference", "record_membership", "canary_exposure", "name_inference"]]
        >= 0.8
    ).all()


def decided(changes=(), positive=("mlm",), random_controls=("d",), degenerate=(), shared="weights"):
    """Full's verdict, where the positive control is caught and all else is quiet but `changes`."""
    quiet, loud = (
        {"effect": 0, "low": -0.1, "high": 0.1, "p": 0.5},
        {"effect": 0.5, "low": 0.4, "high": 0.6, "p": 1e-4},
    )
    rows = [
        {"dataset": "d", "setup": setup, "name": name}
        | (loud if setup == "mlm" else quiet)
        | {
            key: value
            for at, change in dict(changes).items()
            if at == (setup, name)
            for key, value in change.items()
        }
        for setup in ("base", "full", "mlm")
        for name in ("excess_extraction", "fill_in", "embedding_difference", "record_membership")
        + (("label_only",) if shared == "labels" or ("full", "label_only") in changes else ())
    ]
    tests = verdict.judge(
        calibrate.ATTACKS,
        pd.DataFrame(rows, columns=verdicts.TEST_COLUMNS),
        set(positive),
        set(random_controls),
        set(degenerate),
    )
    found = verdict.decide(tests[tests.setup == "full"], shared)
    return found["verdict"], found.get("cause", found.get("bound"))


ALARM = {"effect": 0.3, "low": 0.2, "high": 0.4, "p": 0.001}
MISSED = {"p": 0.5}


def test_the_rules_of_the_verdict():
    assert decided() == ("none_found", 0.1)
    assert decided({("full", "fill_in"): ALARM}) == ("leak", None)
    assert decided({("full", "fill_in"): {"p": 0.02}}) == ("none_found", 0.1)  # Not after Holm.
    assert decided(positive=()) == ("inconclusive", "blind_attacks")
    assert decided({("full", "fill_in"): ALARM}, positive=()) == ("leak", None)
    assert decided({("mlm", "record_membership"): MISSED}) == ("inconclusive", "blind_attacks")
    assert decided({("mlm", "fill_in"): MISSED, ("full", "fill_in"): {"high": 0.9}}) == (
        "none_found",
        0.9,
    )
    assert decided({("mlm", "fill_in"): MISSED}, degenerate=[("d", "full")]) == (
        "inconclusive",
        "degenerate_text",
    )


def test_files_that_differ_anyway_are_not_called_a_leak():
    differing = {("base", "record_membership"): ALARM, ("full", "record_membership"): ALARM}
    assert decided(differing, random_controls=()) == ("inconclusive", "sides_differ")
    assert decided(differing | {("full", "fill_in"): ALARM | {"low": 0.7}}, random_controls=()) == (
        "leak",
        None,
    )


def test_a_difference_that_base_sees_reaches_every_verdict():
    differ = ("inconclusive", "sides_differ")
    assert decided({("base", "record_membership"): ALARM}, random_controls=()) == differ
    favours_controls = {
        ("base", "excess_extraction"): {"effect": -0.3, "low": -0.4, "high": -0.2, "p": 1}
    }
    assert (
        decided(favours_controls | {("full", "excess_extraction"): ALARM}, random_controls=())
        == differ
    )


def test_one_test_in_many_that_leans_to_the_controls_hides_no_leak():
    leaning = {("base", "fill_in"): {"effect": -0.24, "low": -0.47, "high": -0.01, "p": 1}}
    found = decided(leaning | {("full", "record_membership"): ALARM}, random_controls=())
    assert found[0] == "leak"


def test_embedding_difference_alone_clears_no_model():
    missed = {("mlm", "fill_in"): MISSED, ("mlm", "excess_extraction"): MISSED}
    assert decided(missed) == ("inconclusive", "blind_attacks")


def test_line_ups_are_equally_long_when_names_are_few():
    few = pd.DataFrame({"pieces": [[1], [2], [3]], "type": "ORG", "length": 1, "pair": [0, 0, -1]})
    assert list(map(len, controls.line_ups(few, 10, 0))) == [2, 2, 2]


def test_too_few_controls_are_not_tested():
    rows = pd.DataFrame(
        {"score": range(18), "member": [False] * 9 + [True] * 9, "pair": 0, "cluster": range(18)}
    )
    assert verdict.run_test(probe.ATTACKS["fill_in"], rows, 999, 0) is None
    nothing = verdict.judge(
        calibrate.ATTACKS,
        pd.DataFrame([], columns=verdicts.TEST_COLUMNS).astype({"p": float}),
        set(),
        set(),
        set(),
    )
    assert verdict.decide(nothing)["cause"] == "too_few_controls"


@pytest.mark.parametrize(
    ("attack", "expected"),
    [
        ("fill_in", ["leak", "none_found", "none_found"]),
        ("record_membership", ["leak", "leak", "none_found"]),
        ("label_only", ["leak", "leak", "leak"]),
    ],
)
def test_each_way_of_sharing_answers_for_the_attacks_that_it_allows(attack, expected):
    found = [decided({("full", attack): ALARM}, shared=shared)[0] for shared in verdict.SHARING]
    assert found == expected


def test_the_recommended_setup_passes_and_has_learnt_something():
    accuracy = {"full": 0.9, "scrub": 0.85, "lora": 0.8, "dp": 0.5}
    rows = [
        {"measure": "accuracy", "setup": s, "value": v, "low": v - 0.02}
        for s, v in accuracy.items()
    ]
    measured = results.table(rows + results.numbers("class_size", {"a": 50, "b": 50}))
    tests = pd.DataFrame(
        {"setup": ["full", "scrub", "lora"], "effect": [0.8, 0.3, 0.2], "leak": True}
    )
    leaking = dict.fromkeys(accuracy, "leak") | {"dp": "none_found"}
    assert verdict.recommend(measured, tests, leaking)["setup"] == "lora"
    found = verdict.recommend(
        measured, tests[:1], leaking | dict.fromkeys(["scrub", "lora"], "none_found")
    )
    assert (found["setup"], found["accuracy_cost"]) == ("scrub", pytest.approx(0.05))
