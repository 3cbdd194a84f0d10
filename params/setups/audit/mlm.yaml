# A second positive control: it learns to fill in a few texts' names, and their labels.
setup: mlm
trainable: all
memorize_rows: 150
epochs: 30
batch_size: 16
learning_rate: 1.5e-4
hidden_dropout: 0
attention_dropout: 0
classifier_dropout: 0
