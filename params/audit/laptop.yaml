# Real mail with bert-base-cased, in about an hour on two cores that have bfloat16.
max_length: 128
datasets:
  enron: {max_rows: 5000}
setups: [base, full, partial, dp, overfit]
tuning:
  full: {epochs: 2, learning_rate: 5e-5}
  partial: {learning_rate: 2e-4}
generation:
  samples: 512
  window: 2
audit:
  names: 600
  swapped_names: 200
  swapped_candidates: 4
  candidates: 8
  records: 1000
  canaries: {1: 100, 4: 20, 16: 6}
  canary_candidates: 128
