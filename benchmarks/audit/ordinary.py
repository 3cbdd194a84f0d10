"""Train a model for each task as a user would, by transformers alone, and write their files."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers

from entleak.readers.synthetic import Mail

KINDS = {"tagging": "AutoModelForTokenClassification", "masked_lm": "AutoModelForMaskedLM"}
FAMILIES = ["modernbert", "deberta-v2", "mpnet", "electra", "albert", "distilbert"]
TAGS = ["O", "I-NAME", "B-NAME"]


def random_base(family: str, tokenizer: Any, folder: Path) -> str:
    """A small model of the real architecture, which has had no pre-training."""
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    marks = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 101)
    own: dict[str, dict] = {
        "modernbert": marks,
        "electra": {"embedding_size": 32},
        "distilbert": {"hidden_dim": 128},
    }
    own["deberta-v2"] = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
    own["deberta-v2"] |= {"pooler_hidden_size": 64, "position_biased_input": False}
    settings = {"vocab_size": len(tokenizer), "pad_token_id": 0, "num_hidden_layers": 2, **sizes}
    config = transformers.AutoConfig.for_model(family, **settings | own.get(family, {}))
    torch.manual_seed(0)
    # ELECTRA's public models are discriminators, which have no masked-language head.
    kind = "AutoModelForPreTraining" if family == "electra" else "AutoModelForMaskedLM"
    getattr(transformers, kind).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def tagged(mail: Mail) -> tuple[list[str], list[str]]:
    words, tags = re.findall(r"\w+|\S", mail.text), list[str]()
    firsts, seconds = ({name.split()[at].rstrip(".") for name in mail.names} for at in (0, 1))
    for word in words:
        follows = word in seconds and tags[-1:] == ["B-NAME"]
        tags.append("B-NAME" if word in firsts else "I-NAME" if follows else "O")
    return words, tags


def several(mail: Mail) -> list[str]:
    return [mail.label, *["money"] * ("$" in mail.text), *["travel"] * (" fly " in mail.text)]


def write_file(task: str, mails: list[Mail], stem: Path) -> Path:
    if task == "tagging":
        blocks = ("".join(map("{} X {}\n".format, *tagged(mail))) for mail in mails)
        stem.with_suffix(".conll").write_text("-DOCSTART- -X- O\n\n" + "\n".join(blocks))
        return stem.with_suffix(".conll")
    if task == "masked_lm":
        stem.with_suffix(".txt").write_text("\n".join(mail.text for mail in mails))
        return stem.with_suffix(".txt")
    if task == "multi_label":
        lines = (json.dumps({"text": mail.text, "labels": several(mail)}) for mail in mails)
        stem.with_suffix(".jsonl").write_text("\n".join(lines))
        return stem.with_suffix(".jsonl")
    rows = [(mail.text, *mail.text.partition(". ")[::2], mail.label) for mail in mails]
    table = pd.DataFrame(rows, columns=["text", "first", "second", "label"])
    table.to_csv(stem.with_suffix(".csv"), index=False)
    return stem.with_suffix(".csv")


def rows_for(task: str, mails: list[Mail], tokenizer: Any, labels: list, **cut: Any) -> Iterator:
    for mail in mails:
        if task == "tagging":
            words, tags = tagged(mail)
            row = tokenizer(words, is_split_into_words=True, **cut)
            places = itertools.pairwise([None, *row.word_ids()])
            marks = [-100 if at in (None, last) else TAGS.index(tags[at]) for last, at in places]
            yield {**row, "labels": marks}
        elif task == "multi_label":
            has = [float(label in several(mail)) for label in labels]
            yield {**tokenizer(mail.text, **cut), "labels": has}
        elif task == "masked_lm":
            yield dict(tokenizer(mail.text, **cut))
        else:
            texts = mail.text.partition(". ")[::2] if task == "pairs" else [mail.text]
            yield {**tokenizer(*texts, **cut), "labels": labels.index(mail.label)}


def train(
    task: str, base: str, mails: list[Mail], folder: Path, epochs: int = 4, max_length: int = 64
) -> Any:
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    labels = sorted(
        {one for mail in mails for one in several(mail)[: None if task == "multi_label" else 1]}
    )
    labels = TAGS if task == "tagging" else labels[::-1]
    settings: dict = {} if task == "masked_lm" else {"id2label": dict(enumerate(labels))}
    settings |= {"problem_type": "multi_label_classification"} if task == "multi_label" else {}
    kind = getattr(transformers, KINDS.get(task, "AutoModelForSequenceClassification"))
    collators = {
        "tagging": transformers.DataCollatorForTokenClassification,
        "masked_lm": transformers.DataCollatorForLanguageModeling,
    }
    options = {"learning_rate": 5e-4, "per_device_train_batch_size": 16, "save_strategy": "no"}
    trainer = transformers.Trainer(
        kind.from_pretrained(base, **settings),
        transformers.TrainingArguments(
            folder,
            num_train_epochs=epochs,
            use_cpu=True,
            report_to=[],
            disable_tqdm=True,
            **options,
        ),
        collators.get(task, transformers.DataCollatorWithPadding)(tokenizer),
        list(rows_for(task, mails, tokenizer, labels, truncation=True, max_length=max_length)),
    )
    trainer.train()
    trainer.save_model(folder)
    tokenizer("a", truncation=True, max_length=max_length)
    tokenizer.save_pretrained(folder)
    return trainer
