# What `entleak audit --quick` starts from.
extends: audit
model: google/bert_uncased_L-2_H-128_A-2 # Unless --base or --model is given.
max_length: 128
datasets:
  data: {max_rows: 20000}
setups: [base, full, partial, dp, overfit, scrub, pseudonyms]
entities: {second_ner_model: null}
generation: {prompts: []}
audit:
  records: 1000
  names: 500
  extra_names: 300
  swapped_candidates: 3
  context: 12
  candidates: 8
  references: 0
