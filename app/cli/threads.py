"""Threads for the commands that forecast."""

import os

_BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def use_one_blas_thread() -> None:
    """Call before NumPy is first imported. The matrices are so small that threads only slow them."""
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
