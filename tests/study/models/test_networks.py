"""Each fast path, against the plain Hugging Face model."""

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from entleak.auditing.models.probing import packed
from entleak.planning.methods import methods
from helpers.models.fast import encoder
from helpers.models.fast.encoder import FastEncoder
from helpers.models.fast.networks import LastLayerNetwork
from helpers.models.fast.packing import pack
from helpers.models.hardware import choose_machine
from helpers.models.loading import load_classifier, new_classifier, save_changes
from helpers.models.network import Network
from helpers.settings.config import Hardware, Recipe

ROWS = [5, 0, 17, 3, 40, 41, 42]


def plain_logits(classifier, sequences):
    tokens = pad_sequence([torch.tensor(s) for s in sequences], batch_first=True)
    return classifier(tokens, attention_mask=tokens != 0).logits


def gradients(classifier, logits, labels):
    classifier.zero_grad()
    cross_entropy(logits, labels).backward()
    return {
        name: torch.zeros_like(weights) if weights.grad is None else weights.grad.clone()
        for name, weights in classifier.named_parameters()
    }


@pytest.mark.parametrize("path", ["whole", "cached", "uncached", "over budget"])
def test_logits_and_gradients_equal_the_plain_model(path, tiny, mails, machine, tmp_path):
    sequences, labels = mails
    classifier = new_classifier(tiny, 4).eval()
    if path == "over budget":
        machine = choose_machine(Hardware(device="cpu", precision="float32", cache_gigabytes=0))
    if path == "whole":
        network = Network(FastEncoder(classifier, machine), sequences)
    else:
        methods("03_finetune").freeze(classifier, Recipe(trainable="last_layer"))
        network = LastLayerNetwork(
            classifier, sequences, machine, None if path == "uncached" else tmp_path
        )
    network.module.eval()
    assert bool(list(tmp_path.glob("*.bin"))) == (path == "cached")
    fast, plain = network.logits(ROWS), plain_logits(classifier, [sequences[row] for row in ROWS])
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=0)
    torch.testing.assert_close(network.predict(ROWS), plain, atol=1e-5, rtol=0)
    found, expected = (gradients(classifier, logits, labels[ROWS]) for logits in (fast, plain))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


def test_a_cut_cache_is_filled_again(tiny, mails, machine, tmp_path):
    classifier = new_classifier(tiny, 4)
    methods("03_finetune").freeze(classifier, Recipe(trainable="last_layer"))
    first = LastLayerNetwork(classifier, mails[0], machine, tmp_path).predict(range(96))
    [cache] = tmp_path.glob("*.bin")
    cache.write_bytes(cache.read_bytes()[:-40])
    assert torch.equal(
        LastLayerNetwork(classifier, mails[0], machine, tmp_path).predict(range(96)), first
    )


def test_the_gpu_attention_equals_the_cpu_one():
    lengths = [5, 5, 3, 7, 1]
    projected = [torch.randn(sum(lengths), 2, 4) for _ in range(3)]
    padded = encoder.PaddedAttention(lengths, torch.device("cpu"))(projected, 0)
    torch.testing.assert_close(padded, encoder.attend_by_length(projected, lengths, 0))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = encoder.dropout(torch.ones(999, 333), 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.005)


def test_saved_changes_restore_the_classifier(tiny, tmp_path):
    classifier = new_classifier(tiny, 4)
    with torch.no_grad():
        classifier.bert.pooler.dense.weight += 1
    save_changes(classifier, tiny, tmp_path / "weights")
    assert (tmp_path / "weights").stat().st_size < 100_000
    loaded = load_classifier(tiny, tmp_path / "weights")
    torch.testing.assert_close(loaded.state_dict(), classifier.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.05)])
def test_packed_weights_give_the_same_products_and_can_be_unpacked(
    precision, tolerance, monkeypatch
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    linear, inputs = torch.nn.Linear(96, 40), torch.randn(3, 7, 96)[:, :5]
    expected = linear(inputs)
    with (
        packed(linear, choose_machine(Hardware(device="cpu", precision=precision))),
        torch.no_grad(),
    ):
        torch.testing.assert_close(linear(inputs).float(), expected, atol=tolerance, rtol=0)
    assert torch.equal(linear(inputs), expected) and linear(inputs).requires_grad


def test_float32_is_not_packed_with_avx2_alone(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    machine = choose_machine(Hardware(device="cpu", precision="float32"))
    assert pack(torch.nn.Linear(8, 8), machine) == []


def test_the_attention_for_mps_equals_the_fused_one():
    from helpers.models.fast.encoder import unfused

    query, key, value = torch.randn(3, 2, 4, 5, 8, generator=torch.Generator().manual_seed(0))
    real = (torch.arange(5) < torch.tensor([[5], [2]]))[:, None, None]
    fused = torch.nn.functional.scaled_dot_product_attention(query, key, value, real)
    torch.testing.assert_close(unfused(query, key, value, real, 0), fused)
