"""Electricity-price forecasts."""
