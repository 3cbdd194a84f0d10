"""The schema of a study, its files, and where the notebooks are."""
