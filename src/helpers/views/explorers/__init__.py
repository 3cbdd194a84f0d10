"""Widgets for looking into a study. Everything that they show is escaped, and stays text."""
