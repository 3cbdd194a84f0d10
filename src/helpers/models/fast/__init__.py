"""A speed-up for BERT-shaped models. The tests hold it against `plain`."""
