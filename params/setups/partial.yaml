# Only the last layer, the pooler and the classifier are trained.
setup: partial
trainable: last_layer
learning_rate: 5e-5
