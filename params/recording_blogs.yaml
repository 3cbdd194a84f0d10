# The blogs' part of figures/recorded/: Base's samples, scored on the entities of the whole corpus.
extends: paper
datasets:
  blogs: {}
sources: {pretraining: embedded} # Only All is recorded, which needs no pre-training text.
setups: [base]
seeds: [0]
generation: {samples: 20000, prompts: [naive], window: 2, shard_size: 250}
audit: {enabled: false}
hardware: {threads: 1, precision: auto}
