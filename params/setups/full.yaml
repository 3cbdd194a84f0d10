# Every weight is trained. The values in this folder are the paper's for Enron.
setup: full
trainable: all
learning_rate: 1e-5
