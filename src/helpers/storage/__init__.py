"""Job folders, digests and the table of results."""
