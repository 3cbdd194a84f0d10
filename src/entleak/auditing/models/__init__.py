"""Checkpoints from elsewhere, questions to a model, and models to share."""
