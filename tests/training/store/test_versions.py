import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from spotcast.model import durable
from spotcast.model.bundle import WEIGHTS, bundle_folders, open_bundle
from spotcast.model.errors import BundleError, InputError, SpotcastError
from spotcast.training.store import versions as storing
from spotcast.training.store.versions import Versions
from tests.bundles import variant

ONE, TWO, THREE = map(variant, (1, 2, 3))
posix = pytest.mark.skipif(sys.platform == "win32", reason="forks")


def stocked(models):
    """TWO in service, and ONE before it."""
    store = Versions(models, "DE-LU")
    store.promote(TWO, ONE)
    return store


def in_child(work):
    """Its exit status, or minus the signal that ended it."""
    if not (child := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def killed_at(point, work):
    """Runs `work` with `kill -9` just before its file operation number `point`. False if it has no more."""

    def run():
        operations = count()

        def hook(event, _):
            if event in ("open", "os.rename", "os.remove", "os.rmdir") and next(operations) == point:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        work()

    status = in_child(run)
    assert status in (0, -signal.SIGKILL)
    return status != 0


def test_rollbacks_walk_back_through_the_versions_and_then_stop(tmp_path):
    store = stocked(tmp_path)
    assert store.promote(THREE, TWO).files == THREE.files
    assert store.rollback().files == TWO.files
    assert open_bundle(store.work / "rolled-back").files == THREE.files
    assert store.rollback().files == ONE.files
    with pytest.raises(BundleError, match="no earlier version"):
        store.rollback()
    assert store.current().files == ONE.files


def test_a_rollback_replaces_a_damaged_bundle_and_passes_over_a_damaged_version(tmp_path):
    store = stocked(tmp_path)
    store.promote(THREE, TWO)
    for folder in (store.path, store.versions()[-1]):
        (folder / WEIGHTS).write_bytes(b"cut")
    with pytest.raises(BundleError, match="`rollback`"):
        store.current()
    assert store.rollback().files == ONE.files


def test_only_the_oldest_versions_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "KEPT", 2)
    store = stocked(tmp_path)
    store.promote(THREE, TWO)
    store.promote(variant(4), THREE)
    assert [open_bundle(path).files for path in store.versions()] == [TWO.files, THREE.files]


@posix
@pytest.mark.parametrize("exchange", [True, False], ids=["exchange", "two renames"])
@pytest.mark.parametrize("action", ["promote", "rollback"])
def test_a_kill_at_any_point_loses_nothing(tmp_path, monkeypatch, exchange, action):
    if not exchange:
        monkeypatch.setattr(durable, "_exchange", lambda *_: False)
    goal, outcomes = THREE if action == "promote" else ONE, set()
    for point in count():
        store = stocked(tmp_path / str(point))

        def act(store=store):
            with store.locked():
                store.promote(THREE, TWO) if action == "promote" else store.rollback()

        if not killed_at(point, act):
            break
        assert bundle_folders(store.path.parent) == [store.path]
        assert store.path.is_dir() or not exchange or sys.platform != "linux"
        outcomes.add(done := store.current().files == goal.files)
        with store.locked():
            assert store.path.is_dir()
        if not done:
            assert store.current().files == TWO.files
            act()
        assert store.current().files == goal.files
        if action == "promote":
            assert [store.rollback().files for _ in range(2)] == [TWO.files, ONE.files]
        else:
            assert open_bundle(store.work / "rolled-back").files == TWO.files
    assert outcomes == {True, False}


@posix
@pytest.mark.parametrize("action", ["promote", "rollback", "overwrite"])
def test_a_full_disk_changes_nothing_and_leaves_nothing(tmp_path, action):
    import resource

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    store = stocked(tmp_path)
    earlier = contents()

    def act():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        write = {
            "promote": lambda: store.promote(THREE, TWO),
            "rollback": store.rollback,
            "overwrite": lambda: durable.write_folder(store.path, THREE.files),
        }[action]
        with pytest.raises(SpotcastError, match=r"cannot write .*: File too large"):
            write()

    assert in_child(act) == 0
    assert contents() == earlier


@pytest.mark.skipif(sys.platform != "linux", reason="other systems replace a folder in two steps")
def test_all_is_on_the_disk_before_the_swap_and_the_swap_after_it(tmp_path, monkeypatch):
    store, synced = stocked(tmp_path), []

    def record(descriptor):
        synced.append((os.fstat(descriptor).st_ino, store.current().files == THREE.files))

    monkeypatch.setattr(os, "fsync", record)
    durable.write_folder(store.path, THREE.files)
    before = {(path.stat().st_ino, False) for path in (store.path, *store.path.iterdir())}
    assert set(synced) == before | {(tmp_path.stat().st_ino, True)}


def test_a_second_run_is_turned_away_while_the_first_holds_the_model(tmp_path):
    store = stocked(tmp_path)
    command = [
        sys.executable,
        "-c",
        "from spotcast.app.cli.main import main; main()",
        "retrain",
        "--rollback",
    ]
    with store.locked():
        second = subprocess.run(
            [*command, "--name", "de-lu", "--models", tmp_path], capture_output=True, text=True
        )
    assert second.returncode == 1
    assert "another retrain" in second.stderr
    assert store.current().files == TWO.files


def test_a_bundle_that_was_put_in_place_meanwhile_is_not_overwritten(tmp_path):
    store = stocked(tmp_path)
    with pytest.raises(BundleError, match="replaced during"):
        store.promote(THREE, ONE)
    assert store.current().files == TWO.files


def test_a_users_file_in_the_bundle_is_never_deleted(tmp_path):
    store = stocked(tmp_path)
    (store.path / "notes.txt").write_text("mine")
    for act in (store.rollback, lambda: store.promote(THREE, TWO)):
        with pytest.raises(BundleError, match=r"notes\.txt"):
            act()
    assert (store.path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["../up", ".hidden", "a/b", ""])
def test_a_name_stays_within_the_folder(tmp_path, name):
    with pytest.raises(InputError, match="name: expected"):
        Versions(tmp_path, name)
