# DP with the paper's noise, for 1,860 steps on the recorded run's mail. The paper took 1,870.
setup: dp_paper_steps
extends: dp
epochs: 15
noise_multiplier: 0.5
target_epsilon: null
