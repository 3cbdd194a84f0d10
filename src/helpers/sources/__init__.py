"""Readers, one for each form that outside data comes in."""
