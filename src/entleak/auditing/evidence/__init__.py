"""Attacks, statistics, verdicts and people."""
