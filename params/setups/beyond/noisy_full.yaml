# A control: Full, with the same noise added after its training.
setup: noisy_full
extends: noise
added_to: full
