"""Scores of forecasts, and the backtest's report."""
