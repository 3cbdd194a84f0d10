# DP, with as much noise as it takes to spend ε = 8.
setup: dp_eps8
extends: dp
target_epsilon: 8
