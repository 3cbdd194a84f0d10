"""What goes into a classifier's linear layers, and the gradient of a score at what comes out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from helpers.models.hardware import Machine, passes
from helpers.models.loading import layers as layers_of
from helpers.models.plain import PlainEncoder
from helpers.models.protocols import Sequences
from helpers.progress import track

# For each layer, a text's inputs and its gradients, one row a token.
Signals = list[tuple[Tensor, Tensor]]


@contextmanager
def _watching(layers: Iterable[nn.Module], texts: int, tokens: int) -> Iterator[dict]:
    """Each layer's last input and output that had a row a token. Some read positions too."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def keep(layer: nn.Module, inputs: tuple, output: Tensor) -> None:
        if inputs[0].shape[:-1] == (texts, tokens):
            seen[layer] = inputs[0].detach(), output.requires_grad_()

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(keep))
        yield seen


@torch.no_grad()
def _reading_tokens(model: Any) -> set[nn.Module]:
    linear = [one for one in layers_of(model).modules() if isinstance(one, nn.Linear)]
    tokens = torch.full((2, 7), 5, device=model.device)
    with _watching(linear, *tokens.shape) as seen:
        model.base_model(input_ids=tokens, attention_mask=torch.ones_like(tokens))
    return set(seen)


def changed_layers(tuned: Any, base: Any) -> list[tuple[nn.Linear, Tensor]]:
    """The encoder's linear layers that training changed, each with its change."""
    before = dict(base.base_model.named_modules())
    inside = _reading_tokens(tuned)
    changes = (
        (layer, layer.weight.detach().cpu() - before[name].weight.detach().cpu())
        for name, layer in tuned.base_model.named_modules()
        if name in before and layer in inside
    )
    return [(layer, change) for layer, change in changes if change.any()]


def spread(changed: list[tuple[nn.Linear, Tensor]], most: int) -> list[tuple[nn.Linear, Tensor]]:
    """So many layers, from first to last. The wide ones are slow to whiten, and left out."""
    widest = max(1024, min((layer.in_features for layer, _ in changed), default=0))
    narrow = [one for one in changed if one[0].in_features <= one[0].out_features <= widest]
    narrow = narrow or changed  # LoRA may have changed wide ones alone.
    places = torch.linspace(0, len(narrow) - 1, min(most, len(narrow))).round().int().tolist()
    return [narrow[at] for at in places]


def signals(
    classifier: Any,
    layers: list[nn.Linear],
    sequences: Sequences,
    score: Callable[[Tensor, list[int]], Tensor],
    machine: Machine,
    judge: Any = None,
    homes: Sequence[int] = (),
) -> Iterator[tuple[int, Signals]]:
    """Each text's position and signals. `score` gets the logits of some texts, and their places."""
    encoder = PlainEncoder(classifier.eval().requires_grad_(False), machine)
    lengths = list(map(len, sequences))
    most = min(machine.inference_tokens, machine.training_tokens(classifier.config))
    parts = list(passes(range(len(lengths)), lengths, most, encoder.most_padding))
    for part in track(parts, "gradients"):
        texts = [sequences[at] for at in part]
        with _watching(layers, len(texts), max(map(len, texts))) as seen:
            if judge:
                logits = judge.logits(encoder, texts, [homes[at] for at in part])
            else:
                logits = encoder.class_logits(texts)
        total = score(logits.cpu(), part).sum()
        found = torch.autograd.grad(total, [seen[layer][1] for layer in layers])
        both = [(seen[layer][0], one) for layer, one in zip(layers, found, strict=True)]
        for place, at in enumerate(part):
            cut = place, slice(lengths[at])
            yield at, [(x[cut].float().cpu(), g[cut].float().cpu()) for x, g in both]
