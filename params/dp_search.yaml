# Which DP recipe is the most accurate at the paper's ε? It is chosen on a fifth of the training mail.
extends: recording
setups: [dp_clipped, dp_attention, dp_value, dp_biases]
seeds: [0]
split: {validation_share: 0.2}
search:
  batch_size: [256, 1024]
  learning_rate: [3e-4, 1e-3, 3e-3, 1e-2]
  epochs: [10, 40]
generation: {prompts: []}
audit: {enabled: false}
