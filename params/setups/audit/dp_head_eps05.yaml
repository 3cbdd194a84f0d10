# The private head, with as much noise as it takes to spend ε = 0.5.
setup: dp_head_eps05
extends: dp_head
target_epsilon: 0.5
