"""Canaries, rewritten texts, and what the tagger cannot read."""
