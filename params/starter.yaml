# The paper's study in a few minutes: its four setups with bert-base-cased, on the synthetic mail.
max_length: 64
datasets:
  synthetic: {}
sources: {prompts: embedded, pretraining: embedded}
setups: [base, full, partial, dp]
tuning:
  full: {epochs: 2, learning_rate: 5e-5}
  partial: {learning_rate: 3e-4}
  # So few texts need large batches and large steps. On the synthetic mail this spends ε = 9.7.
  dp: {batch_size: 256, epochs: 30, learning_rate: 5e-3, noise_multiplier: 1.8, max_grad_norm: 3, attention_dropout: 0}
# One kind of prompt leaves time for twice the samples. `generation.prompts=[naive,informed]` has both.
generation: {samples: 256, length: 64, window: 2, prompts: [naive]}
audit: {enabled: false}
