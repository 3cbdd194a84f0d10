# The private head, with as much noise as it takes to spend ε = 0.25.
setup: dp_head_eps025
extends: dp_head
target_epsilon: 0.25
