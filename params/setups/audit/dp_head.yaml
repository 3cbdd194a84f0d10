# One linear layer on a frozen sentence encoder, with DP and secure noise. An epoch is one step.
# The values were chosen on IT tickets and news, and on no user's data.
setup: dp_head
trainable: head
target_epsilon: 8
delta: 1e-5
release: true
epochs: 60
learning_rate: 0.064
max_grad_norm: 0.5
