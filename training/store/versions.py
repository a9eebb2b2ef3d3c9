"""One model's place in a folder of models: the bundle in service, and those that went before it.

MODELS/NAME/                          in service
MODELS/.retrain/NAME/versions/0001/   earlier bundles, oldest first
MODELS/.retrain/NAME/rolled-back/     the bundle that the last rollback took out of service

A bundle is always copied to its new place before it leaves the old one.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from spotcast.model.bundle import MANIFEST, WEIGHTS, Bundle, bundle_folders, open_bundle
from spotcast.model.durable import discard, located, make_folder, write_folder
from spotcast.model.errors import BundleError, InputError, quote

KEPT = 52  # earlier versions: a year of weekly promotions


class Versions:
    def __init__(self, models: Path, name: str) -> None:
        if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
            raise InputError("name", f"expected letters, digits and dashes, found {quote(name)}")
        if (models / MANIFEST).exists():
            raise InputError("models", f"{models} is a bundle; give the folder that holds it, and `name`")
        # The service matches a market to a folder whatever their case.
        folders = bundle_folders(models) if models.is_dir() else []
        self.path = next((path for path in folders if path.name.lower() == name.lower()), models / name)
        self.work = models / ".retrain" / self.path.name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process dies."""
        lock = FileLock(self.work / "lock", timeout=0)
        try:
            make_folder(self.work)
            lock.acquire()
        except Timeout:
            raise BundleError(f"another retrain of {self.path} is running; nothing was changed") from None
        except OSError as error:
            raise BundleError(f"cannot write {self.work}: {error.strerror}") from error
        try:
            if located(self.path) != self.path:  # a kill came between two renames
                located(self.path).rename(self.path)
            yield
        finally:
            lock.release()

    def current(self) -> Bundle | None:
        """None while the market has no model of its own."""
        if _is_vacant(self.path):
            return None
        try:
            return open_bundle(self.path)
        except BundleError as error:
            raise BundleError(f"{error}. `rollback` returns to the last sound version") from error

    def versions(self) -> list[Path]:
        folder = self.work / "versions"
        return sorted(folder.glob("[0-9]" * 4))

    def promote(self, candidate: Bundle, incumbent: Bundle) -> Bundle:
        """`incumbent` is kept, even a bundled model, so that a rollback leaves the name in service."""
        check_target(self.path)
        if (current := self.current()) and current.files != incumbent.files:
            raise BundleError(f"{self.path} was replaced during this run; nothing was changed")
        versions = self.versions()
        if not versions or _contents(versions[-1]) != incumbent.files:
            number = int(versions[-1].name) + 1 if versions else 1
            write_folder(self.work / "versions" / f"{number:04}", incumbent.files)
        write_folder(self.path, candidate.files)
        for old in self.versions()[:-KEPT]:
            discard(old)
        return open_bundle(self.path)

    def rollback(self) -> Bundle:
        """Puts the last sound version that differs from the one in service back in its place."""
        if not _is_vacant(self.path):
            _check_no_others(self.path)
        leaving = _contents(self.path)
        repeats = []  # left by a promotion or a rollback that was cut short
        for version in reversed(self.versions()):
            try:
                earlier = open_bundle(version)
            except BundleError:
                continue
            if earlier.files == leaving:
                repeats.append(version)
                continue
            if leaving:
                write_folder(self.work / "rolled-back", leaving)
            for repeat in repeats:
                discard(repeat)
            write_folder(self.path, earlier.files)
            discard(version)
            return open_bundle(self.path)
        raise BundleError(f"there is no earlier version of {self.path} to return to")


def check_target(out: Path) -> None:
    """Refuses a place where writing a bundle would destroy anything but an earlier bundle."""
    if _is_vacant(out):
        return
    try:
        own = open_bundle(out).files
    except BundleError as error:
        raise BundleError(
            f"{out} exists and is not a bundle; choose a new or empty folder ({error})"
        ) from None
    _check_no_others(out, set(own))


def _check_no_others(folder: Path, own: set[str] | None = None) -> None:
    """Without `own`, as for a damaged bundle, its files are known by their names."""
    names = {path.name for path in located(folder).iterdir()}
    own = own or {MANIFEST, WEIGHTS, *(name for name in names if name.endswith(".onnx"))}
    if others := sorted(names - own):
        raise BundleError(f"{folder} holds {others[0]}, which is not part of its bundle; move it away first")


def _is_vacant(path: Path) -> bool:
    path = located(path)
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _contents(folder: Path) -> dict[str, bytes]:
    with suppress(FileNotFoundError):
        return {file.name: file.read_bytes() for file in located(folder).iterdir()}
    return {}
