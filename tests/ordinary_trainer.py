"""Fine-tune a classifier as a user would, with no code of ours: BASE TRAIN.csv OUT."""

import sys

import pandas as pd
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

set_seed(0)  # The Trainer seeds too late for the new classifier.
base, train, out = sys.argv[1:]
table, tokenizer = pd.read_csv(train), AutoTokenizer.from_pretrained(base)
labels = sorted(set(table.label), reverse=True)
rows = [
    {**tokenizer(text, truncation=True, max_length=64), "labels": labels.index(label)}
    for text, label in zip(table.text, table.label, strict=True)
]
model = AutoModelForSequenceClassification.from_pretrained(base, id2label=dict(enumerate(labels)))
arguments = TrainingArguments(
    out, num_train_epochs=4, learning_rate=5e-4, weight_decay=0.01, use_cpu=True, report_to=[]
)
Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
