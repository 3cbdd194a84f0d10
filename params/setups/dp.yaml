# Partial, with each text's gradient clipped and noise added.
setup: dp
trainable: last_layer
learning_rate: 1e-3
noise_multiplier: 0.5
max_grad_norm: 10
hidden_dropout: 0
classifier_dropout: 0
