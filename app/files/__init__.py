"""Reads prices and covariates from files as their publishers deliver them. See docs/files.md."""

from spotcast.app.files.reader import read_any, read_files, read_forecast
from spotcast.app.files.series import Reading

__all__ = ["Reading", "read_any", "read_files", "read_forecast"]
