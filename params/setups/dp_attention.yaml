# Tightly clipped DP for the queries, keys and values of bert-base's last layer.
extends: dp_clipped
trainable: ["*.layer.11.attention.self.*", "classifier.*"]
