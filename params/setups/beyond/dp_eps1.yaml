# DP, with as much noise as it takes to spend ε = 1.
setup: dp_eps1
extends: dp
target_epsilon: 1
