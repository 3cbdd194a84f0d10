# DP with a bound so tight that nearly every text's gradient is clipped.
extends: dp
max_grad_norm: 0.1
