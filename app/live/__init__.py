"""Prices, weather and grid forecasts from public services. See docs/live.md."""
