"""Write a private head as a folder that opens without entleak."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor

from entleak.auditing.models import native_form, stock
from entleak.auditing.models.sentences import Head, SentenceEncoder
from helpers.models import loading

# At the top of the folder, transformers would open a bare encoder and add a random classifier.
ENCODER = "0_Transformer"
Step = str | tuple[Tensor, Tensor]


def _write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=1), encoding="utf-8")


def _write_steps(folder: Path, encoder: str, pooling: str, width: int, steps: list[Step]) -> None:
    """What sentence-transformers does after the encoder, so that its `encode` gives the logits."""
    modes = {f"pooling_mode_{mode}": mode == pooling for mode in ("cls_token", "mean_tokens")}
    _write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": width, **modes})
    paths = {encoder: "Transformer", "1_Pooling": "Pooling"}
    for place, step in enumerate(steps, 2):
        kind = step if isinstance(step, str) else "Dense"
        paths[path := f"{place}_{kind}"] = kind
        if not isinstance(step, str):
            weight, bias = (one.contiguous() for one in step)
            sizes = {"in_features": width, "out_features": len(weight), "bias": True}
            plain = {"activation_function": "torch.nn.modules.linear.Identity"}
            _write_json(folder / path / "config.json", sizes | plain)
            tensors = {"linear.weight": weight, "linear.bias": bias}
            save_file(tensors, folder / path / "model.safetensors")
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for at, (path, kind) in enumerate(paths.items())
    ]
    _write_json(folder / "modules.json", modules)


def write(head: Head, encoder: SentenceEncoder, classes: list[str], folder: Path) -> bool:
    """True if it is an ordinary classifier, as it is for a level head on a BERT-shaped encoder."""
    source, width = encoder.pretrained, len(head.centre)
    if is_stock := encoder.is_level and encoder.model.config.model_type == "bert":
        stock.as_classifier(head, encoder, classes).save_pretrained(inner := folder)
        _write_steps(folder, "", "cls_token", width, [(head.weight / width**0.5, head.bias)])
    else:
        model = transformers.AutoModel.from_pretrained(source.weights, **loading.SAFELY)
        model.save_pretrained(inner := folder / ENCODER)
        _write_json(folder / "config.json", {"id2label": dict(enumerate(classes))})
        levelling = torch.eye(width) - encoder.is_level / width, torch.zeros(width)
        steps: list[Step] = [levelling, "Normalize", (torch.eye(width), -head.centre), "Normalize"]
        _write_steps(folder, ENCODER, "mean_tokens", width, [*steps, (head.weight, head.bias)])
    native_form.save_tokenizer(source, encoder.max_length, inner)
    _write_json(inner / "sentence_bert_config.json", {"max_seq_length": encoder.max_length})
    return bool(is_stock)
