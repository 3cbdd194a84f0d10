# The positive control: it learns a few texts' names and labels by heart.
trainable: all
memorize_rows: 150
epochs: 30
batch_size: 16
learning_rate: 1.5e-4
hidden_dropout: 0
attention_dropout: 0
classifier_dropout: 0
