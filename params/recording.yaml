# The study behind figures/recorded/. `tools/record.py` runs it, a shard at a time.
extends: published
datasets:
  enron:
    class_shares: {} # All of the mail, pooled and split at random.
setups: [base, full, partial, dp, dp_paper_steps] # The last is for Table 3 alone.
training: {cache_frozen: true}
generation: {samples: 20000, window: 2, shard_size: 250}
hardware: {threads: 1}
