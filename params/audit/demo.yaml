# The audit: bert-base-cased on the synthetic corpus, with every remedy and every attack.
max_length: 64
datasets:
  synthetic: {}
sources: {prompts: embedded, pretraining: embedded}
setups:
  [base, full, partial, dp, overfit, mlm, scrub, pseudonyms, deduplicate, frozen_embeddings,
   lora, dp_eps1, dp_eps3, dp_eps8, restored, dp_head]
figure_first: true
tuning:
  full: {epochs: 3, learning_rate: 5e-5}
  partial: {learning_rate: 3e-4}
  dp: {batch_size: 64}
  lora: {epochs: 3}
  mlm: {memorize_rows: 120, epochs: 20}
generation: {samples: 128, length: 64, window: 2}
audit:
  swapped_names: 150
  swapped_candidates: 4
  references: 2
  candidates: 8
  canaries: {1: 60, 4: 16, 16: 6}
  canary_candidates: 64
