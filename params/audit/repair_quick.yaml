# What `entleak repair --quick` starts from: see repair.yaml.
extends: audit_quick
datasets:
  data: {max_rows: null} # The guarantee is about the whole file.
setups: [base, full, overfit, dp_head]
tuning:
  scrub: {trainable: all_but_embeddings}
audit: {share: weights, canaries: {}}
