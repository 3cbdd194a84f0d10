"""The figures of the notebooks in `beyond/`."""

from helpers.views.beyond import forecasts, frequency

EXHIBITS = [forecasts.forecast, frequency.frequency]
