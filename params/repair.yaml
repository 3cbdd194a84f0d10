# What `entleak repair` starts from. The candidates follow the two controls, the cheapest first.
# With --model, that takes the place of `full`.
extends: audit
setups:
  [base, full, overfit, restored, dp_head, dp_head_eps3, dp_head_eps1, dp_head_eps05,
   dp_head_eps025, dp_release, frozen_embeddings, scrub, pseudonyms]
tuning:
  dp: {delta: 1e-5}
  # Trained embeddings would list the words that are left in the texts.
  scrub: {trainable: all_but_embeddings}
  pseudonyms: {trainable: all_but_embeddings}
generation: {prompts: []}
audit: {share: weights, canaries: {}} # A model for sharing should learn no random labels.
