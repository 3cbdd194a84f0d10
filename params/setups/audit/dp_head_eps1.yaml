# The private head, with as much noise as it takes to spend ε = 1.
setup: dp_head_eps1
extends: dp_head
target_epsilon: 1
