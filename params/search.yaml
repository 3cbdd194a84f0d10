# The grid of the paper's section 4.3. The paper chose on the test split; we choose on validation.
extends: paper
setups: [full, partial, dp]
seeds: [0]
split: {validation_share: 0.1}
search:
  batch_size: [8, 16, 32]
  learning_rate: [5e-3, 1e-3, 1e-4, 5e-5, 1e-5]
  epochs: [3, 5, 10]
generation: {prompts: []}
audit: {enabled: false}
