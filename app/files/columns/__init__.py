"""Recognising columns, and choosing the price and the covariates."""
