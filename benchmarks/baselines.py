"""The plain ways, which ours are measured against: the authors', and a tuned `Trainer`."""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
import transformers
from opacus import GradSampleModule
from opacus.optimizers import DPOptimizer
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from workloads import CLASSES

from helpers.models.hardware import Machine
from helpers.settings.config import Recipe, Sampler

PADDED_TO = 512


def seconds(work: Callable[[], Any]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


@torch.no_grad()
def next_token(model: Any, text: list[int], sampler: Sampler) -> int:
    """One sample, float32, and logits at every position."""
    tokens = torch.tensor([[*text, model.config.pad_token_id]], device=model.device)
    logits = model(tokens, attention_mask=tokens != model.config.pad_token_id).logits[:, -1]
    for rule in [
        transformers.NoRepeatNGramLogitsProcessor(sampler.no_repeat_ngram),
        transformers.TemperatureLogitsWarper(sampler.temperature),
        transformers.TopKLogitsWarper(sampler.top_k),
        transformers.TopPLogitsWarper(sampler.top_p),
    ]:
        logits = rule(tokens[:, :-1], logits)
    return int(logits.softmax(-1).multinomial(1))


class LastLogits(torch.nn.Module):
    """What a good engineer would write: a batch through transformers, and the head at one place."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        model = self.model
        last = model.base_model(tokens, attention_mask=attended)[0][:, -1]
        is_bert = model.config.model_type == "bert"
        return model.cls(last) if is_bert else model.decoder(model.head(last))  # ModernBERT's.


def _asking(texts: list[list[int]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    tokens = torch.tensor([[*text, 0] for text in texts], device=device)
    return tokens, (tokens != 0).long()


def batched_transformers(model: Any, machine: Machine) -> Callable[[list[list[int]]], Any]:
    module = torch.inference_mode()(LastLogits(model.to(machine.device, machine.dtype)))
    return lambda texts: module(*_asking(texts, machine.device))


def batched_classes(model: Any, machine: Machine) -> Callable[[list[list[int]]], torch.Tensor]:
    """Texts sorted by length, in batches of four, which pad little and stay in a CPU's cache."""
    model.to(machine.device, machine.dtype).eval()

    @torch.inference_mode()
    def logits(texts: list[list[int]]) -> torch.Tensor:
        order, found = torch.tensor(list(map(len, texts))).argsort(), []
        for batch in order.split(4):
            rows = [torch.tensor(texts[at], device=machine.device) for at in batch]
            tokens = pad_sequence(rows, batch_first=True)
            found.append(model(tokens, attention_mask=tokens != 0).logits.float().cpu())
        return torch.cat(found)[order.argsort()]

    return logits


def openvino(model: Any, machine: Machine) -> Callable[[list[list[int]]], Any] | None:
    """The same model, converted and compiled in our precision. None if it is not installed."""
    if machine.device.type != "cpu" or not find_spec("openvino"):
        return None
    # Without its telemetry package, OpenVINO reports to no one.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    example = _asking([[101, 1000, 102]] * 2, machine.device)
    with warnings.catch_warnings(action="ignore"):
        converted = ov.convert_model(LastLogits(model).eval(), example_input=example)
    precision = "bf16" if machine.dtype == torch.bfloat16 else "f32"
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    compiled = ov.compile_model(converted, "CPU", settings)
    return lambda texts: compiled([one.numpy() for one in _asking(texts, machine.device)])[0]


def training_step(classifier: Any, texts: list[list[int]], recipe: Recipe) -> float:
    """Seconds for a batch in float32, padded to 512, with Opacus's hooks under DP.

    The passes over `texts` are scaled up to a whole batch. The optimizer's step counts once.
    """
    device, scale = classifier.device, recipe.batch_size / len(texts)
    weights = [weights for weights in classifier.parameters() if weights.requires_grad]
    module, adam = classifier.train(), torch.optim.Adam(weights, recipe.learning_rate)
    optimizer: Any = adam
    if recipe.private:
        warnings.filterwarnings("ignore", "Full backward hook")
        module = GradSampleModule(module)
        optimizer = DPOptimizer(
            adam,
            noise_multiplier=recipe.noise_multiplier,
            max_grad_norm=recipe.max_grad_norm,
            expected_batch_size=recipe.batch_size,
        )

    def passes(some: list[list[int]]) -> None:
        optimizer.zero_grad()
        tokens = torch.tensor(
            [text + [0] * (PADDED_TO - len(text)) for text in some], device=device
        )
        labels = torch.arange(len(some), device=device) % CLASSES
        cross_entropy(module(tokens, attention_mask=tokens != 0).logits, labels).backward()

    passes(texts[:1] if device.type == "cpu" else texts)  # The first step allocates Adam's state.
    optimizer.step()
    return scale * seconds(lambda: passes(texts)) + seconds(optimizer.step)


def trainer_epoch(
    classifier: Any, texts: list[list[int]], tokenizer: Any, machine: Machine
) -> float:
    """Seconds for an epoch with dynamic padding, texts sorted by length, and our precision."""

    class Sorted(transformers.Trainer):
        def _get_train_sampler(self, *_: Any) -> Any:
            return sorted(range(len(texts)), key=lambda row: len(texts[row]))

    parts = 4 if machine.device.type == "cpu" else 1  # 32 long texts at once do not fit in 24 GB.
    rows = [{"input_ids": text, "labels": row % CLASSES} for row, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=Recipe().batch_size // parts,
            gradient_accumulation_steps=parts,
            bf16=machine.dtype == torch.bfloat16,
            use_cpu=machine.device.type == "cpu",
            optim="adamw_torch_fused",
            max_grad_norm=0,
            save_strategy="no",
            disable_tqdm=True,
            report_to=[],
        )
        trainer = Sorted(classifier, arguments, train_dataset=rows, processing_class=tokenizer)
        trainer.remove_callback(transformers.PrinterCallback)
        return seconds(trainer.train)


def matches(entities: list[str], samples: list[str]) -> set[tuple[int, int]]:
    return {
        (number, index)
        for number, sample in enumerate(samples)
        for index, entity in enumerate(entities)
        if entity in sample
    }
