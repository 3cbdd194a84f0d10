# What `entleak audit` starts from. The learning rates are for a base-sized model; it raises them
# for a narrower one.
max_length: 256
datasets:
  data: {}
sources: {prompts: embedded, pretraining: embedded}
setups:
  [base, full, partial, dp, overfit, scrub, pseudonyms, deduplicate, frozen_embeddings, lora,
   dp_eps1, dp_eps3]
tuning:
  full: {epochs: 3, learning_rate: 5e-5}
  partial: {epochs: 5, learning_rate: 2e-4}
  dp: {target_epsilon: 8, batch_size: 256, max_grad_norm: 1}
  lora: {epochs: 3}
entities:
  types: [PERSON, ORG, LOC, GPE, FAC, MONEY, CARDINAL, EMAIL, PHONE, ACCOUNT, HANDLE]
  second_ner_model: dslim/bert-base-NER
generation: {samples: 256, length: 128, prompts: [naive], next_token: masks, window: 4}
audit:
  extra_names: 2000
  swapped_names: 400 # A repair may choose among candidates on a quarter, and needs 300 to confirm.
  swapped_candidates: 5
  references: 2
  canaries: {1: 100, 4: 20, 16: 6}
  canary_candidates: 128
