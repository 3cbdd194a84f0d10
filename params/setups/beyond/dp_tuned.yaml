# The most accurate DP recipe that we found for the recorded run's mail: see docs/experiments.md.
setup: dp_tuned
extends: dp
batch_size: 1024
epochs: 160
learning_rate: 2e-3
max_grad_norm: 3
attention_dropout: 0
