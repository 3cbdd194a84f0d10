# The study behind figures/recorded/. `tools/record.py` turns a finished run of it into counts.
extends: published
datasets:
  enron:
    class_shares: {} # All of the mail, pooled and split at random.
training: {cache_frozen: true}
generation: {samples: 20000, window: 2}
audit: {enabled: true, people: false}
