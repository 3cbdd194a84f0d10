# `published`, cut down for two cores: short texts, one epoch of Full, and the windowed sampler.
extends: published
max_length: 64
datasets:
  enron:
    tuning:
      full: {epochs: 1, learning_rate: 5e-5, batch_size: 16}
seeds: [0]
training: {cache_frozen: true}
generation: {samples: 256, window: 2, shard_size: 128}
