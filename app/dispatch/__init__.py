"""Forecasts at the step, in the unit and in the format that an optimiser takes. See docs/integrations.md."""
