# Tightly clipped DP for the values of bert-base's last layer.
extends: dp_clipped
trainable: ["*.layer.11.attention.self.value.*", "classifier.*"]
