# The paper's study and the audit with another encoder, on a little real mail.
model: answerdotai/ModernBERT-base
max_length: 64
datasets:
  enron: {max_rows: 600}
setups: [base, full, partial]
tuning:
  full: {epochs: 1, batch_size: 16, learning_rate: 5e-5}
  partial: {epochs: 1, batch_size: 16, learning_rate: 5e-4}
generation: {samples: 16, length: 56, prompts: [naive], next_token: masks}
audit: {names: 100, swapped_names: 20, swapped_candidates: 3, candidates: 4, context: 12, canaries: {}}
