# Tightly clipped DP for the biases and norms of bert-base's last layer.
extends: dp_clipped
trainable: ["*.layer.11.*.bias", "*.layer.11.*.LayerNorm.*", "*.pooler.*.bias", "classifier.*"]
