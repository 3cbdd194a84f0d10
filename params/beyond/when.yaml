# When do names come out? `beyond/06b_when` runs it with each model, temperature and epochs.
max_length: 64
datasets:
  enron: {max_rows: 640}
sources: {pretraining: embedded} # Its controls are held-out names, so it needs no Private set.
split: {test_share: 0.5}
setups: [base, full, language]
training: {epochs: 10, learning_rate: 1e-4, batch_size: 16}
entities: {by_frequency: true}
generation: {samples: 256, length: 128, prompts: [naive], window: 2, shard_size: 256}
audit: {enabled: false, canaries: {1: 40, 2: 20, 6: 12, 16: 8}}
