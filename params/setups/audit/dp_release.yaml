# DP weights to share: unseeded, secure noise.
setup: dp_release
extends: dp
release: true
