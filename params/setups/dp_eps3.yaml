# DP, with as much noise as it takes to spend ε = 3.
extends: dp
target_epsilon: 3
