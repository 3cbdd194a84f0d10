import fnmatch
import functools

import pandas as pd
import pytest
import torch
from opacus.accountants import create_accountant
from test_networks import gradients, plain_logits
from torch.utils.data import DataLoader, TensorDataset

from entleak.auditing.texts.remedies import pseudonym, rewrite, scrub
from entleak.planning.methods import methods
from helpers.errors import InputError
from helpers.models import paths
from helpers.models.fast.encoder import FastEncoder
from helpers.models.fast.networks import LastLayerNetwork
from helpers.models.hardware import choose_machine
from helpers.models.loading import new_classifier
from helpers.models.network import Network
from helpers.settings import recipes, studies
from helpers.settings.config import Hardware, Recipe

nb, remedies = methods("03_finetune"), methods("03a_remedies")
NO_DROPOUT = {"hidden_dropout": 0, "attention_dropout": 0, "classifier_dropout": 0}
DP = {"trainable": "last_layer", "noise_multiplier": 0.5}


@pytest.fixture
def network_for(tiny, mails, machine, tmp_path):
    def make(recipe, on=machine):
        torch.manual_seed(0)
        classifier = new_classifier(tiny, 4, recipe)
        remedies.freeze(classifier, recipe)
        if recipe.trainable == "last_layer":
            return LastLayerNetwork(classifier, mails[0], on, tmp_path)
        return Network(FastEncoder(classifier, on), mails[0])

    return make


def train(network, labels, recipe, rows=range(96), **options):
    return nb.train(network, list(rows), nb.label_loss(network, labels), recipe, 0, **options)


def weights_of(network):
    return {name: tensor.clone() for name, tensor in network.classifier.state_dict().items()}


@pytest.mark.parametrize(
    ("settings", "may_move"),
    [
        ({"trainable": "all"}, ("bert.embeddings", "bert.encoder", "bert.pooler")),
        ({"trainable": "all_but_embeddings"}, ("bert.encoder", "bert.pooler")),
        ({"trainable": "last_layer"}, ("bert.encoder.layer.1", "bert.pooler")),
        (DP, ("bert.encoder.layer.1", "bert.pooler")),
        (
            {"trainable": "lora"},
            tuple(
                f"bert.encoder.layer.{i}.attention.self.{p}.weight"
                for i in "01"
                for p in ("query", "value")
            ),
        ),
    ],
)
def test_frozen_weights_do_not_move_and_the_rest_do(settings, may_move, network_for, mails, tiny):
    recipe = Recipe(epochs=1, learning_rate=1e-3, **settings)
    network = network_for(recipe)
    train(network, mails[1], recipe)
    trained = network.predict(range(8))
    remedies.merge_adapters(network.classifier)
    torch.testing.assert_close(
        plain_logits(network.classifier.eval(), mails[0][:8]), trained, atol=1e-4, rtol=0
    )
    before, after = new_classifier(tiny, 4).state_dict(), weights_of(network)
    moved = [
        name
        for name in before
        if name.startswith("bert.") and not torch.equal(before[name], after[name])
    ]
    assert all(name.startswith(may_move) for name in moved)
    assert all(any(name.startswith(prefix) for name in moved) for prefix in may_move)


def private_gradient(network, labels, rows, recipe):
    """What the optimizer is given for one batch, times the expected batch size."""
    optimizer = torch.optim.SGD(network.module.parameters(), lr=0)
    loader = DataLoader(TensorDataset(labels), recipe.batch_size)
    optimizer, criterion, _, accountant = nb.make_private(
        network.module, optimizer, loader, recipe, 1e-3
    )
    if recipe.release:
        remedies.secure.use_secure_noise(optimizer)
    nb.label_loss(network, labels)(rows, criterion).backward()
    optimizer.step()
    assert accountant.history == [(recipe.noise_multiplier, 1 / 3, 1)]
    named = network.classifier.named_parameters()
    return {name: weights.grad * 32 for name, weights in named if weights.grad is not None}


@pytest.mark.parametrize("bound", [0.1, 4.0, 1000.0])
def test_dp_clips_each_text_as_a_plain_loop_does(bound, network_for, mails):
    sequences, labels = mails
    recipe = Recipe(
        trainable="last_layer", noise_multiplier=1e-12, max_grad_norm=bound, **NO_DROPOUT
    )
    plain, expected = network_for(recipe).classifier, {}
    for row in range(6):
        one = gradients(plain, plain_logits(plain, [sequences[row]]), labels[[row]])
        norm = torch.cat([gradient.flatten() for gradient in one.values()]).norm()
        assert 0.1 < norm < 1000
        for name, gradient in one.items():
            expected[name] = expected.get(name, 0) + gradient * min(1, bound / norm)
    found = private_gradient(network_for(recipe), labels, list(range(6)), recipe)
    assert len(found) == 19
    torch.testing.assert_close(
        found, {name: expected[name] for name in found}, atol=1e-5, rtol=1e-3
    )


def with_patterns(recipe, tiny, mails, machine, cache):
    torch.manual_seed(0)
    classifier = new_classifier(tiny, 4, recipe)
    nb.freeze(classifier, recipe)
    return paths.network_for(classifier, mails[0], recipe, machine, cache)


@pytest.mark.parametrize(
    ("patterns", "is_cached"),
    [
        (["*.bias", "classifier.*"], False),
        (["*.layer.0.*", "*.layer.1.*", "classifier.*"], False),
        (["*.layer.1.attention.self.*", "classifier.*"], True),
        (["*.layer.1.*.bias", "*.layer.1.*.LayerNorm.*", "classifier.*"], True),
    ],
)
def test_dp_clips_each_text_over_the_weights_that_patterns_name(
    patterns, is_cached, tiny, mails, machine, tmp_path
):
    recipe = Recipe(trainable=patterns, noise_multiplier=1e-12, max_grad_norm=0.1, **NO_DROPOUT)
    plain, expected = with_patterns(recipe, tiny, mails, machine, tmp_path).classifier, {}
    for row in range(6):
        one = gradients(plain, plain_logits(plain, [mails[0][row]]), mails[1][[row]])
        norm = torch.cat([gradient.flatten() for gradient in one.values()]).norm()
        assert norm > 0.1
        for name, gradient in one.items():
            expected[name] = expected.get(name, 0) + gradient * 0.1 / norm
    network = with_patterns(recipe, tiny, mails, machine, tmp_path)
    found = private_gradient(network, mails[1], list(range(6)), recipe)
    assert network.caches == is_cached
    names = [name for name, _ in plain.named_parameters()]
    asked = {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
    # Softmax cancels a key's bias, so the cached layer leaves it out.
    assert asked - {"bert.encoder.layer.1.attention.self.key.bias"} <= set(found) <= asked
    torch.testing.assert_close(
        found, {name: expected[name] for name in found}, atol=1e-5, rtol=1e-3
    )


def test_only_the_weights_that_patterns_name_move(tiny, mails, machine, tmp_path):
    recipe = Recipe(trainable=["*.bias", "classifier.*"], epochs=1, learning_rate=1e-3)
    network = with_patterns(recipe, tiny, mails, machine, tmp_path)
    before = weights_of(network)
    train(network, mails[1], recipe)
    moved = {name for name, after in weights_of(network).items() if not after.equal(before[name])}
    assert {name for name in moved if not name.endswith(".bias")} == {"classifier.weight"}
    assert "bert.encoder.layer.0.output.dense.bias" in moved


def test_a_pattern_that_matches_nothing_is_refused_with_the_names(tiny):
    with pytest.raises(InputError, match=r"`\*.layer.11.\*`.*0 to 1.*layer\.N\.output.*classifier"):
        nb.freeze(new_classifier(tiny, 4), Recipe(trainable=["classifier.*", "*.layer.11.*"]))


def test_dp_refuses_patterns_whose_gradients_opacus_cannot_clip(tiny, mails, machine, tmp_path):
    with pytest.raises(InputError, match="Opacus cannot clip"):
        with_patterns(Recipe(trainable=["*"], noise_multiplier=1), tiny, mails, machine, tmp_path)


@pytest.mark.parametrize("rows", [[], [1, 2, 3]], ids=["empty batch", "three texts"])
def test_dp_adds_noise_of_the_stated_size(rows, network_for, mails):
    recipe = Recipe(**DP, max_grad_norm=10)
    found = private_gradient(network_for(recipe), mails[1], rows, recipe)
    assert all((gradient != 0).all() for gradient in found.values())
    assert torch.cat([g.flatten() for g in found.values()]).std() == pytest.approx(5, rel=0.02)


def test_batches_are_poisson_and_an_empty_one_counts_as_a_step(network_for, mails):
    recipe = Recipe(**DP, batch_size=1, epochs=4)
    network, sizes = network_for(recipe), []

    def loss_of(rows, criterion):
        sizes.append(len(rows))
        return nb.label_loss(network, mails[1])(rows, criterion)

    losses, guarantee = nb.train(network, list(range(8)), loss_of, recipe, 0)
    assert {0, 1, 2} <= set(sizes)
    assert guarantee["steps"] == len(sizes) == 32 > len(losses)
    assert all(tensor.isfinite().all() for tensor in weights_of(network).values())
    accountant = create_accountant("rdp")
    accountant.history = [(0.5, 1 / 8, 32)]
    assert guarantee["epsilon"] == accountant.get_epsilon(1 / 8)


def spent(recipe, texts):
    """The ε that a whole run's steps add up to, with no model to train."""
    module = torch.nn.Linear(1, 2)
    loader = DataLoader(TensorDataset(torch.arange(texts)), recipe.batch_size)
    optimizer = torch.optim.SGD(module.parameters(), lr=0)
    optimizer, _, batches, accountant = nb.make_private(
        module, optimizer, loader, recipe, 1 / texts
    )
    for _ in range(recipe.epochs * len(batches)):
        optimizer.step_hook(optimizer)
    return accountant


@pytest.mark.parametrize(
    ("dataset", "texts", "printed", "at_its_steps", "shipped"),
    [("enron", 6_000, 9.79, 9.7950, 9.7729), ("blogs", 344_215, 7.38, 7.3862, 7.3861)],
)
def test_the_accountant_gives_the_papers_epsilon(dataset, texts, printed, at_its_steps, shipped):
    recipe = recipes.recipe(studies.load_study("paper"), dataset, "dp")
    # The authors drop the last, short batch, and cut ε off after two decimals.
    theirs, ours = (spent(recipe, n).get_epsilon(1 / texts) for n in (texts // 32 * 32, texts))
    assert int(100 * theirs) / 100 == printed
    assert (theirs, ours) == pytest.approx((at_its_steps, shipped), abs=5e-5)


def test_a_target_epsilon_is_met(network_for, mails):
    recipe = Recipe(**DP, target_epsilon=3, epochs=2)
    assert 2.98 < train(network_for(recipe), mails[1], recipe)[1]["epsilon"] <= 3


@pytest.mark.parametrize(
    ("setup", "batches"), [("dp", 93), ("dp", 99), ("dp_eps3", 49), ("dp_eps1", 2)]
)
def test_a_target_epsilon_is_met_at_the_audits_settings(setup, batches):
    recipe = recipes.recipe(studies.load_study("audit"), "data", setup)
    texts = batches * recipe.batch_size
    epsilon = spent(recipe, texts).get_epsilon(1 / texts)
    assert recipe.target_epsilon - 0.01 <= epsilon <= recipe.target_epsilon


def test_accumulating_gradients_changes_nothing(network_for, mails):
    recipe = Recipe(epochs=1, learning_rate=1e-4, **NO_DROPOUT)
    cramped = choose_machine(Hardware(device="cpu", precision="float32", tokens_per_pass=100))
    whole, in_parts = network_for(recipe), network_for(recipe, cramped)
    assert len(list(in_parts.parts(range(32)))) > len(list(whole.parts(range(32)))) == 1
    first, second = (train(network, mails[1], recipe)[0] for network in (whole, in_parts))
    pd.testing.assert_frame_equal(first, second, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, DP], ids=["full", "dp"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(settings, network_for, mails, tmp_path):
    eager = choose_machine(Hardware(device="cpu", precision="float32", checkpoint_seconds=0))
    recipe = Recipe(epochs=3, learning_rate=1e-3, **settings)
    unbroken, broken, resumed = (network_for(recipe, eager) for _ in range(3))
    expected = train(unbroken, mails[1], recipe)
    steps = iter(range(4))
    with pytest.raises(StopIteration):
        loss_of = nb.label_loss(broken, mails[1])
        nb.train(
            broken,
            list(range(96)),
            lambda *batch: [next(steps), loss_of(*batch)][1],
            recipe,
            0,
            tmp_path,
        )
    assert (tmp_path / "checkpoint.pt").exists()
    found = train(resumed, mails[1], recipe, checkpoints=tmp_path)
    assert found[0].equals(expected[0]) and found[1] == expected[1]
    torch.testing.assert_close(weights_of(resumed), weights_of(unbroken), atol=0, rtol=0)


def test_a_diverging_loss_is_named(network_for, mails):
    network = network_for(Recipe())
    torch.nn.init.constant_(network.classifier.classifier.bias, torch.inf)
    with pytest.raises(InputError, match="diverged.*learning_rate"):
        train(network, mails[1], Recipe())


def test_scrubbing_and_pseudonyms():
    texts = ["Jane Roe paid 4,500 to Jane Roe.", "No names."]
    spans = [
        ("PERSON", "Jane Roe", 0, 8),
        ("MONEY", "4,500", 14, 19),
        ("PERSON", "Jane Roe", 23, 31),
    ]
    mentions = pd.DataFrame(spans, columns=["type", "text", "start", "end"]).assign(row=0)
    assert rewrite(texts, mentions, scrub) == [
        "[PERSON] paid [MONEY] to [PERSON].",
        "No names.",
    ]
    replaced = rewrite(texts, mentions, functools.partial(pseudonym, "secret"))[0]
    assert replaced.count(pseudonym("secret", "PERSON", "jane roe")) == 2
    assert pseudonym("guess", "PERSON", "jane roe") not in replaced
    assert "Jane" not in replaced and "4,500" not in replaced


def test_only_training_rows_are_trained_on():
    splits = ["train", "test", "train", "control", "validation", "train", "canary", "canary"]
    texts = pd.DataFrame({"text": list("abAdefgg"), "split": splits})
    assert remedies.training_rows(texts, Recipe()) == [0, 2, 5, 6, 7]
    assert remedies.training_rows(texts, Recipe(remedy="deduplicate")) == [0, 5, 6]
    assert remedies.training_rows(texts, Recipe(memorize_rows=1)) == [0, 6, 7]


def test_secure_noise_has_the_stated_size_and_follows_no_seed(network_for, mails):
    recipe = Recipe(**DP, release=True)
    first, second = (private_gradient(network_for(recipe), mails[1], [], recipe) for _ in range(2))
    noise, again = (torch.cat([g.flatten() for g in one.values()]) for one in (first, second))
    # Unseeded, so each bound lies over eight standard errors out.
    assert noise.std() == pytest.approx(5, rel=0.02) and abs(noise.mean()) < 0.1
    assert (noise.abs() < 5).float().mean() == pytest.approx(0.683, abs=0.01)
    assert abs(torch.corrcoef(torch.stack([noise, again]))[0, 1]) < 0.02


def test_a_release_keeps_the_clipping_and_the_accounting(network_for, mails):
    quiet = {
        "trainable": "last_layer",
        "noise_multiplier": 1e-12,
        "max_grad_norm": 0.1,
        **NO_DROPOUT,
    }
    seeded, secure = (Recipe(**quiet, release=release) for release in (False, True))
    torch.testing.assert_close(
        *(private_gradient(network_for(r), mails[1], [1, 2, 3], r) for r in (seeded, secure))
    )

    def batches_and_guarantee(release):
        recipe, seen = Recipe(**DP, epochs=2, release=release), []
        network = network_for(recipe)

        def loss_of(rows, criterion):
            seen.append(rows)
            return nb.label_loss(network, mails[1])(rows, criterion)

        return seen, nb.train(network, range(96), loss_of, recipe, 0, None, remedies.prepare)[1]

    runs = [batches_and_guarantee(release) for release in (False, True, True)]
    assert runs[0][1] == runs[1][1] and runs[1][0] != runs[2][0]
    assert 100 < sum(map(len, runs[1][0])) < 290  # 192 on average, give or take 11.
