# Low-rank adapters on the query and value weights, merged after training.
setup: lora
trainable: lora
lora_rank: 8
learning_rate: 1e-3
