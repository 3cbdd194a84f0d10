"""Write a stored model in its standard form, and see that it still gives what the audit saw."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from torch import Tensor

from entleak.auditing.models import head_folder, native_form, sentences
from helpers.errors import JobError
from helpers.models import loading, vocabulary
from helpers.models.hardware import choose_machine
from helpers.models.hub import Pretrained
from helpers.settings.config import PAIR_MARK, Hardware
from helpers.storage.manifests import MANIFEST

# How far a logit may lie from the one that was audited in that precision.
_ROUNDING = {"float32": 0.01, "bfloat16": 0.5}


@torch.no_grad()
def _as_reopened(folder: Path, base: Pretrained, texts: list[str], max_length: int) -> Tensor:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, **loading.SAFELY
    )
    tokenizer = loading.load_tokenizer(Pretrained(folder, folder, base.task, base.cut))
    each = (vocabulary.encode(tokenizer, [text], max_length, return_tensors="pt") for text in texts)
    return torch.cat([model(**inputs).logits for inputs in each])


def write(
    job: Path, data: Path, base: Pretrained, encoder: str | None, max_length: int, folder: Path
) -> None:
    """`job` and `data` are the folders of the model's job and of its texts."""
    named = job / "outputs.parquet"
    classes = pd.read_parquet(named if named.is_file() else data / "labels.parquet").label.tolist()
    audited = pd.DataFrame(columns=["row", "logits"])
    if (job / "answers.parquet").is_file():  # 0.2 stored none.
        audited = pd.read_parquet(job / "answers.parquet").head(16)
    texts = pd.read_parquet(data / "texts.parquet").text[audited.row].tolist()
    weights = job / "weights.safetensors"
    manifest, expected = (
        json.loads((job / MANIFEST).read_text("utf-8")),
        np.array(list(audited.logits)),
    )
    found: Tensor | None
    if encoder:
        # A head of 0.3 was trained on features that are not level.
        how = (
            max_length,
            choose_machine(Hardware()),
            None,
            base.cut,
            manifest.get("is_level", False),
        )
        features = sentences.SentenceEncoder(encoder, *how)
        head, kept = sentences.Head.load(weights).listed(classes)
        texts, expected = [text.replace(PAIR_MARK, " ") for text in texts], expected[:, kept]
        if head_folder.write(head, features, [classes[at] for at in kept], folder):
            found = _as_reopened(folder, base, texts, features.max_length)
        else:
            found = head(sentences.SentenceEncoder(str(folder / head_folder.ENCODER), *how)(texts))
    else:
        classifier = loading.load_classifier(base, weights)
        classes += [f"LABEL_{n}" for n in range(len(classes), classifier.config.num_labels)]
        native_form.export(classifier, base, classes, max_length, folder)
        found = _as_reopened(folder, base, texts, max_length) if texts else None
    room = _ROUNDING[manifest.get("precision", "float32")]
    if found is not None and not np.allclose(found, expected, 0.01, room):
        raise JobError(
            "The exported model does not give the logits that were audited, so it was not kept. "
            "Has its base model or its tokenizer changed since? Run the study again."
        )
