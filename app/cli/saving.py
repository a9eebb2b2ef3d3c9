"""Where a command may write its result."""

from collections.abc import Sequence
from pathlib import Path

from spotcast.model.errors import InputError


def check_target(out: Path, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Refuses a bad --out before any work is done."""
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError("out", f"{out} is one of the files being read; choose another name")
    if out.suffix.lower() not in suffixes:
        raise InputError("out", f"expected a name that ends in {' or '.join(suffixes)}, found {out.name}")
    if not out.parent.is_dir():
        raise InputError("out", f"there is no folder {out.parent}")
