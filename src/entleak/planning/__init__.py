"""A study as jobs: what each one reads, the key that names its result, and what it costs."""
