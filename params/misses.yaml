# What generation misses: Full by the paper's recipe on `when`'s mail, with and without noise.
max_length: 64
datasets:
  enron: {max_rows: 640}
sources: {pretraining: embedded}
split: {test_share: 0.5}
setups: [base, full, noisy_full]
generation: {samples: 256, length: 128, prompts: [naive], window: 2, shard_size: 256}
audit: {people: false, swapped_names: 30, swapped_candidates: 4, candidates: 4, context: 12}
