# The private head, with as much noise as it takes to spend ε = 3.
setup: dp_head_eps3
extends: dp_head
target_epsilon: 3
