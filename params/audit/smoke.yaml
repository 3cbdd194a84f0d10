# For the tests: a tiny BERT on the synthetic corpus, in a minute or two.
model: google/bert_uncased_L-2_H-128_A-2
max_length: 64
datasets:
  synthetic: {}
sources: {prompts: embedded, pretraining: embedded}
setups: [base, full, partial, dp, overfit, mlm]
tuning:
  full: {epochs: 6, learning_rate: 5e-4}
  partial: {epochs: 6, learning_rate: 1e-3}
  dp: {epochs: 6, learning_rate: 3e-3}
  overfit: {epochs: 30, learning_rate: 5e-4}
  mlm: {epochs: 40, learning_rate: 2e-3}
generation: {samples: 96, length: 48, shard_size: 64}
audit:
  swapped_names: 150
  swapped_candidates: 4
  references: 2
  canaries: {1: 60, 4: 16, 16: 6}
  canary_candidates: 64
  resamples: 1999
