# The grid around `dp_tuned`, at the paper's ε. It is scored on a fifth of the training mail.
extends: recording
setups: [dp_tuned]
seeds: [0]
split: {validation_share: 0.2}
search:
  learning_rate: [2e-3, 3e-3]
  max_grad_norm: [3, 10, 30]
generation: {prompts: []}
audit: {enabled: false}
