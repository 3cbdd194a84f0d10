# A control: Full, with the same noise added after its training.
extends: noise
added_to: full
