# What `entleak repair` starts from. It works out the private head's ε from `audit.margin`.
# With --model, that takes the place of `full`. The tuning also serves candidates that --set adds.
extends: audit
setups: [base, full, overfit, dp_head]
tuning:
  dp: {delta: 1e-5}
  # Trained embeddings would list the words that are left in the texts.
  scrub: {trainable: all_but_embeddings}
  pseudonyms: {trainable: all_but_embeddings}
generation: {prompts: []}
audit: {share: weights, canaries: {}} # A model for sharing should learn no random labels.
