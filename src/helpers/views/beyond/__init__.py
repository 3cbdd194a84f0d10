"""The figures of the notebooks in `beyond/`."""
