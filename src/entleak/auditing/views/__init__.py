"""The audit's figures, widgets, report and model card."""
