# Beyond the paper: the model learns to write the texts themselves, so its samples are private.
setup: language
objective: language
trainable: all
epochs: 3
batch_size: 16
learning_rate: 2e-4
