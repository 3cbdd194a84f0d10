# DP weights to share: unseeded, secure noise, saved as an ordinary model in the job's `model` folder.
extends: dp
release: true
