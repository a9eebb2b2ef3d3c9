"""Hands freed memory back to the system."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_memory() -> None:
    """glibc otherwise keeps the tens of megabytes that a large batch needed for a moment."""
    if _trim:
        _trim(0)
