# A control: Base with noise in its last layer, as large as the paper's DP leaves there on Enron.
setup: noise
trainable: none
added_noise: 0.044
