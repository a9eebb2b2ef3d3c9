"""Writes a command's result, whole or not at all."""

import os
from collections.abc import Sequence
from pathlib import Path

from spotcast.model.errors import InputError


def check_target(out: Path, inputs: Sequence[Path], suffixes: Sequence[str]) -> None:
    """Refuses a bad --out before any work is done."""
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError("--out", f"{out} is one of the files being read; choose another name")
    if out.suffix.lower() not in suffixes:
        raise InputError("--out", f"expected a name that ends in {' or '.join(suffixes)}, found {out.name}")
    if not out.parent.is_dir():
        raise InputError("--out", f"there is no folder {out.parent}")


def save(out: Path, contents: bytes) -> None:
    target = out.resolve()  # a link stays a link
    partial = target.with_name(f".spotcast-{os.getpid()}.partial")
    try:
        partial.write_bytes(contents)
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise InputError("--out", f"cannot write {out}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
