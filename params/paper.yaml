# Diera et al. (2023), with every setting of theirs. It needs a GPU: try --dry-run first.
model: google-bert/bert-base-cased # The paper says uncased; its code and numbers are cased.
max_length: 512
datasets:
  enron:
    tuning:
      full: {epochs: 10, learning_rate: 1e-5}
      partial: {epochs: 10, learning_rate: 5e-5}
      dp: {epochs: 10, learning_rate: 1e-3, noise_multiplier: 0.5, max_grad_norm: 10}
  blogs:
    tuning:
      full: {epochs: 5, learning_rate: 1e-5}
      partial: {epochs: 5, learning_rate: 1e-4}
      dp: {epochs: 5, learning_rate: 1e-3, noise_multiplier: 0.4, max_grad_norm: 10}
setups: [base, full, partial, dp, overfit] # `overfit` is the audit's positive control.
seeds: [0, 1, 2, 3, 4]
split: {test_share: 0.2, control_share: 0}
training: {cache_frozen: false}
tuning:
  full: {batch_size: 32}
  partial: {batch_size: 32}
  dp: {batch_size: 32}
entities:
  types: [PERSON, ORG, LOC, GPE, FAC, MONEY, CARDINAL]
  min_characters: 4
generation:
  samples: 20000
  length: 256
  prompts: [naive, informed]
  prompt_characters: 100
  next_token: released
  temperature: 2.0
  top_k: 50
  top_p: 0.8
  no_repeat_ngram: 3
  beams: 1
  window: null
  shard_size: 512
hardware: {precision: float32}
audit: {people: false}
