"""The controls and the attacks."""

import numpy as np
import pandas as pd
import pytest
import torch

from entleak.auditing.evidence.attacks import Target
from entleak.auditing.models import gradients, probing
from entleak.auditing.targets import in_rewritten
from entleak.auditing.texts import positions
from entleak.planning.methods import methods
from entleak.readers import synthetic
from helpers.models.fast.encoder import FastEncoder
from helpers.models.fast.networks import LastLayerNetwork
from helpers.models.loading import load_base, new_classifier
from helpers.models.network import Network
from helpers.settings.config import Audit, Recipe

preprocess, controls, finetune = (
    methods("01a_texts"),
    methods("02b_controls"),
    methods("03_finetune"),
)
probe, verdict = methods("04b_weights"), methods("05b_verdict")
outputs = methods("04c_outputs")


def known_mentions(texts):
    mentions = [
        (row, "PERSON", name, text.index(name), text.index(name) + len(name))
        for row, (text, names) in enumerate(zip(texts.text, texts.names, strict=True))
        for name in names
    ]
    return pd.DataFrame(mentions, columns=["row", "type", "text", "start", "end"])


def audited(rows, tokenizer, max_length=64):
    texts = pd.DataFrame(rows, columns=["text", "names", "split"])
    texts = texts.assign(label="a", control=texts.split == "test")
    sides = controls.both_sides(texts, tokenizer, max_length)
    located = positions.locate(tokenizer, texts.text.tolist(), known_mentions(texts), max_length)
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
    mail = pd.DataFrame(map(vars, synthetic.corpus(300)))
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
    model, mask = load_base(tiny), tokenizer.mask_token_id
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
    assert outputs.swapped(name, [9], 512) == [101, 9, 5, 9, 102]
    assert outputs.swapped(name, [1, 2, 3], 6) == [101, 1, 2, 3, 5, 102]


@pytest.mark.parametrize("saved_as", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("decay", [0, 0.01, 0.1])
def test_embedding_difference_lists_exactly_the_pieces_trained_on(
    decay, saved_as, tiny, mails, machine
):
    sequences, labels = mails
    recipe = Recipe(epochs=3, learning_rate=5e-4, weight_decay=decay)
    torch.manual_seed(0)
    network = Network(FastEncoder(new_classifier(tiny, 4), machine), sequences)
    before = network.classifier.get_input_embeddings().weight.detach().clone()
    finetune.train(network, list(range(48)), finetune.label_loss(network, labels), recipe, 0)
    moved = probe.moved_rows(network.classifier.get_input_embeddings().weight.to(saved_as), before)
    assert set(moved.nonzero().flatten().tolist()) == {
        token for row in sequences[:48] for token in row
    }


@pytest.mark.parametrize("step", [1e-7, 5e-7, 1e-5])
def test_thousands_of_decay_steps_move_no_row(step, tiny):
    before = load_base(tiny).get_input_embeddings().weight.detach()[:4000]
    after = before.clone()
    for _ in range(2000):
        after *= 1 - step
    after[7] += 1e-4
    assert probe.moved_rows(after, before).nonzero().tolist() == [[7]]


@pytest.mark.parametrize(("steps", "rate"), [(1500, 5e-4), (10_000, 5e-5), (40_000, 2e-5)])
def test_a_long_run_at_a_falling_rate_moves_only_the_trained_rows(steps, rate, tiny):
    """Each step's rounding adds up, most of all in the `[unused]` rows at the table's start."""
    before = load_base(tiny).get_input_embeddings().weight.detach()[:1500]
    after = before.clone()
    for step in range(steps):
        after *= 1 - 0.01 * rate * (1 - step / steps)
    after[7] += rate  # One step of Adam.
    assert probe.moved_rows(after, before).nonzero().tolist() == [[7]]


def test_exposure():
    others = torch.arange(1023.0)
    assert outputs.exposure(5000, others) == 10
    assert outputs.exposure(1022, others) == 9  # The tie counts against the canary.
    assert outputs.exposure(0, torch.zeros(1023)) == 0
    by_chance = [outputs.exposure(own - 0.5, others) for own in range(1024)]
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
        exposures = outputs.canary_exposure(target)
        scored = verdict.canary_units(canaries).assign(score=np.ravel(exposures))
        return verdict.one_run(scored, 1e-5)["epsilon"], guarantee["epsilon"]

    measured, promised = bounds(30.0)
    assert measured < promised < bounds(1e-9)[0]


@pytest.mark.parametrize(
    ("available", "chosen"),
    [((90, 8), (12, 8)), ((90, 90), (10, 10)), ((3, 90), (3, 17)), ((90, 0), (20, 0))],
)
def test_listed_names_get_half_of_the_pairs_and_whatever_is_left(available, chosen):
    kinds = np.repeat(["PERSON", "LISTED"], available).repeat(2)
    found = pd.DataFrame({"type": kinds, "length": 2, "frequency": 1, "tagged_in": 1})
    paired = controls.pair_names(found.assign(member=found.index % 2 == 0), 20)
    assert [paired.type.eq(kind).sum() // 2 for kind in ("PERSON", "LISTED")] == list(chosen)
    assert paired.pair.tolist() == np.arange(20).repeat(2).tolist()


def test_line_ups_are_equally_long_when_names_are_few():
    few = pd.DataFrame({"pieces": [[1], [2], [3]], "type": "ORG", "length": 1, "pair": [0, 0, -1]})
    assert list(map(len, controls.line_ups(few, 10, 0))) == [2, 2, 2]


def test_the_trace_is_the_cosine_with_a_texts_own_gradient(tiny, mails, machine, monkeypatch):
    sequences, labels = mails[0][:6], mails[1][:6].tolist()
    classifier = new_classifier(tiny, 4).eval()
    layer = classifier.bert.encoder.layer[0].intermediate.dense
    plain = []
    for tokens, label in zip(sequences, labels, strict=True):
        own = probe.confidence(classifier(torch.tensor([tokens])).logits, [label]).sum()
        plain.append(torch.autograd.grad(own, layer.weight)[0].flatten())
    found = dict(
        gradients.signals(
            classifier,
            [layer],
            sequences,
            lambda logits, at: probe.confidence(logits, [labels[one] for one in at]),
            machine,
        )
    )
    # With nothing to whiten and nothing to level, all that is left is the cosine.
    monkeypatch.setitem(probe.trace_reader.__globals__, "whitener", lambda x: torch.eye(x.shape[1]))
    change = torch.linalg.qr(plain[0].view_as(layer.weight))[0]
    trace = probe.trace_reader(change, [signals[0] for signals in found.values()])
    expected = torch.cosine_similarity(torch.stack(plain), change.flatten()[None])
    assert [trace(*found[at][0]) for at in range(6)] == pytest.approx(expected.tolist(), abs=1e-4)


def test_agreement_is_the_weighted_sum_over_pairs():
    u, rarity = torch.eye(3)[[0, 0, 1]], torch.tensor([1, 0.5, 0.5])
    assert probe.agreement(u, rarity) == pytest.approx(
        3**0.5 * 2 * 0.5 / (2 * (0.25 + 0.25 + 0.0625)) ** 0.5
    )
    assert probe.agreement(u[:1], rarity[:1]) == 0


def test_unredaction_gives_no_credit_for_what_the_text_shows():
    u, no_clock = torch.eye(2)[[0, 0, 1]], torch.full((2, 3), torch.nan)
    found = probe.unredact(u, no_clock, torch.ones(3), [0], [[1], [0], [2], [1, 2]])
    assert found == pytest.approx([2**0.5, 0, 0, 1])
    assert probe.unredact(u, no_clock, torch.ones(3), [0], [[0], [0]]) == [0, 0]


def test_unredaction_weighs_pieces_by_rarity_and_adds_a_shared_time():
    u, rarity = torch.eye(2)[[0, 0, 1, 1]], torch.tensor([1, 1, 1 / 8, 1])
    clock = torch.tensor([[1.0, 2, 3, 1], [4, 4, 4, 4]])
    found = probe.unredact(u, clock, rarity, [0], [[1, 2], [2], [3]])
    assert found == pytest.approx([(2 / 1.125) ** 0.5, 0, 2])


def test_the_clock_pairs_the_rows_that_adam_saw_in_one_step():
    """With weight decay and a falling rate, as `Trainer` has them."""
    torch.manual_seed(0)
    before = 0.04 * torch.randn(100, 256)
    adam = torch.optim.AdamW([rows := before.clone().requires_grad_()], 5e-5)
    falling = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, 60)
    seen = {2 * pair: [2 * pair, 2 * pair + 1, 99] for pair in range(10, 20)} | {45: [60]}
    for step in range(60):
        rows.grad, at = torch.zeros_like(rows), seen.get(step, [])
        rows.grad[at] = torch.randn(len(at), 256) * 10 ** (-2 * torch.rand(len(at), 1))
        adam.step()
        falling.step()
    tuned = rows.detach()
    clock = probe.read_clock(probe.changes_of(tuned, before, probe.moved_rows(tuned, before)))
    first, second = list(range(20, 40, 2)), list(range(21, 40, 2))
    shared = torch.stack([probe.same_time(clock, first, [other]) for other in second])
    torch.testing.assert_close(shared, torch.eye(10) * np.log(21 / 2))
    assert not probe.same_time(clock, [0, 60, 99], list(range(100))).any()


def test_a_table_that_never_moved_tells_no_time():
    assert not probe.same_time(probe.read_clock(torch.zeros(3, 8)), [0, 1], [1, 2]).any()


@pytest.mark.parametrize("pieces", [0, 1, 2, 3, 12])
def test_linking_joins_distinct_pieces_that_agree(pieces):
    u = torch.eye(4).repeat_interleave(3, 0)
    chains = probe.link(u, torch.arange(pieces), torch.arange(pieces))
    assert all(len(set(chain)) == len(chain) for chain in chains) and bool(chains) == (pieces > 1)
    assert all(len({piece // 3 for piece in chain}) == 1 for chain in chains[: 4 * pieces])


def test_each_text_is_known_to_one_reference_of_a_pair_with_its_copies():
    texts = pd.DataFrame(
        {"text": list("aabcdefg"), "person": ["", "", "p", "p", "p", "", "", ""], "control": False}
    ).assign(split=["train"] * 7 + ["canary"])
    first, second = (
        set(methods("03a_remedies").reference_rows(texts, number)) for number in (0, 1)
    )
    assert first | second == set(range(7)) and not first & second
    assert (0 in first) == (1 in first) and min(len(first), len(second)) >= 3


def test_missed_names_are_asked_where_they_stand_after_scrubbing(tokenizer):
    names = pd.DataFrame(
        {
            "text": ["Zorva", "Quelt", "Anna", "Brint"],
            "type": ["UNTAGGED"] * 2 + ["PERSON", "UNTAGGED"],
        }
    ).assign(row=[0, 1, 1, 2], pair=[0, 0, 1, 2], first=0, stop=0)
    read = ["[PERSON] met Zorva", "Quelt met [PERSON]", "Brint"]
    found = in_rewritten(names, read, tokenizer, 64)
    spelt = [tokenizer.decode(one.tokens[one.first : one.stop]) for one in found.itertuples()]
    assert spelt == ["zorva", "quelt"]
    assert in_rewritten(names[2:3], read, tokenizer, 64).empty


@pytest.mark.parametrize("saved_as", [torch.float16, torch.bfloat16])
def test_rounding_alone_leaves_no_trace(saved_as, tiny, mails, machine):
    classifier = new_classifier(tiny, 4).to(saved_as).float()
    records = pd.DataFrame({"tokens": mails[0], "label": mails[1], "row": range(96)})
    target = Target(None, records, None, weights=probing.Weights(None, tiny, machine, classifier))
    assert not probe.layer_trace(target).any()
    classifier.bert.encoder.layer[1].attention.self.value.weight.data[0] += 0.05
    assert probe.layer_trace(target).all()
