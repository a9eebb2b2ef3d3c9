"""Writes that survive a kill, a power cut or a full disk: the old contents or the new, never a mixture."""

import ctypes
import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from spotcast.model.data.duration import DAY
from spotcast.model.errors import SpotcastError

_DRAFT = ".spotcast-draft-"
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE, in renameat2(2)


def write_folder(out: Path, files: Mapping[str, bytes]) -> None:
    """Replaces `out` and all that it holds."""
    out = out.resolve()
    with _draft(out) as draft:
        for name, contents in files.items():
            _write(draft / name, contents)
        _sync(draft)
        previous = set_aside(out)
        if not out.exists():
            draft.rename(out)
        elif not _exchange(draft, out):
            # Readers look in `previous` while `out` is missing, so a kill between these loses nothing.
            shutil.rmtree(previous, ignore_errors=True)
            out.rename(previous)
            draft.rename(out)
        _sync(out.parent)
        shutil.rmtree(previous, ignore_errors=True)


def set_aside(path: Path) -> Path:
    """Where a folder waits while it is replaced, on a file system that cannot exchange two folders."""
    return path.parent / f".{path.name}.previous"


def located(path: Path) -> Path:
    """The folder that holds what was written to `path`."""
    return set_aside(path) if not path.exists() and set_aside(path).exists() else path


def write_file(out: Path, contents: bytes) -> None:
    """A link stays a link, and a file that is replaced keeps its permissions."""
    out = out.resolve()
    with _draft(out) as draft:
        _write(draft / out.name, contents)
        if out.exists():
            shutil.copymode(out, draft / out.name)
        (draft / out.name).replace(out)
        _sync(out.parent)


def discard(folder: Path) -> None:
    """Out of sight at once, so that no half-deleted folder is ever found."""
    with _draft(folder) as draft:
        folder.rename(draft / folder.name)
        _sync(folder.parent)


def make_folder(folder: Path) -> None:
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


@contextmanager
def _draft(out: Path) -> Iterator[Path]:
    """An empty hidden folder beside `out`, and so on its file system."""
    draft = out.with_name(_DRAFT + secrets.token_hex(8))
    try:
        make_folder(out.parent)
        for left in out.parent.glob(f"{_DRAFT}*"):  # by runs that were killed
            with suppress(OSError):
                if left.stat().st_ctime < time.time() - DAY:
                    shutil.rmtree(left)
        draft.mkdir()
        yield draft
    except OSError as error:
        raise SpotcastError(f"cannot write {out}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(path: Path, contents: bytes) -> None:
    with path.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows cannot open a folder, and some network file systems cannot flush one.
        if error.errno not in (errno.EACCES, errno.EINVAL):
            raise


def _exchange(one: Path, other: Path) -> bool:
    """Swaps two folders in one step. False where the system or the file system cannot."""
    rename = sys.platform == "linux" and getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if not rename:
        return False
    if rename(_CURRENT_FOLDER, bytes(one), _CURRENT_FOLDER, bytes(other), _EXCHANGE) == 0:
        return True
    if (code := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code))
