"""One router for each group of paths."""
