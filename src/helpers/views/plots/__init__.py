"""Figures and tables. They are drawn from the results alone, and so hold no names."""
