"""A study as jobs, and the keys that name their results."""
