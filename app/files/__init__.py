"""Reads prices and covariates from files as their publishers deliver them."""

from app.files.reader import Reading, read_files

__all__ = ["Reading", "read_files"]
