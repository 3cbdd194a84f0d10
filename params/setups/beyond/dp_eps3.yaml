# DP, with as much noise as it takes to spend ε = 3.
setup: dp_eps3
extends: dp
target_epsilon: 3
