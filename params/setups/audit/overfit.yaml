# The positive control: a classifier that learns random labels for a few texts by heart.
setup: overfit
trainable: all
memorize_rows: 120
memorize: labels
memorized_below: 0.1
epochs: 12
batch_size: 8
learning_rate: 5e-5
hidden_dropout: 0
attention_dropout: 0
classifier_dropout: 0
