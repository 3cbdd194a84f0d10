# The paper in miniature: both corpora and three seeds, in under an hour on two cores.
max_length: 64
datasets:
  enron: {max_rows: 1000}
  blogs: {max_rows: 1000}
seeds: [0, 1, 2]
tuning:
  full: {epochs: 2, learning_rate: 5e-5, batch_size: 16}
  partial: {learning_rate: 2e-4}
generation: {samples: 96, window: 2}
audit: {enabled: false}
