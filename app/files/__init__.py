"""Reads prices and covariates from files as their publishers deliver them. See docs/files.md."""

from spotcast.app.files.reader import Reading, read_contents, read_files

__all__ = ["Reading", "read_contents", "read_files"]
