"""The folder of models, followed while the service runs.

Each worker looks at it for itself, on a thread: requests never touch the disk, and never wait for a load.
"""

import asyncio
from pathlib import Path

import numpy as np

from spotcast.model.availability import replay
from spotcast.model.bundle import Bundle, Registry, bundle_folders, open_bundle
from spotcast.model.data.series import DAY
from spotcast.model.data.simulator import simulate
from spotcast.model.distribution import NETWORK_QUANTILES, QUANTILES
from spotcast.model.durable import located
from spotcast.model.errors import BundleError, log
from spotcast.model.forecaster import Forecaster

INTERVAL = 0.5  # seconds between looks; change notifications do not cross network or container mounts

Stamp = frozenset[tuple[str, int, int, int]]  # each file's name, inode, size and time of change


class ModelFolder:
    def __init__(self, path: Path, forecaster: Forecaster) -> None:
        """The forecaster's present bundles come before the folder's."""
        self._path, self._bundled = path.absolute(), forecaster.bundles
        self.forecaster = forecaster  # replaced on a change, so a request ends on the one that it took
        self._serving: dict[Path, Bundle] = {}
        self._judged: dict[Path, Stamp | None] = {}
        self._seen: dict[Path, Stamp | None] = {}
        self._fault = ""

    async def start(self) -> None:
        await self.refresh(patient=False)
        if not self._serving:
            log.warning("There is no bundle in %s; serving the bundled models alone", self._path)

    async def follow(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(INTERVAL)
            await self.refresh()

    async def refresh(self, patient: bool = True) -> None:
        """If `patient`, a refusal or a removal waits until two looks agree: a copy may be under way."""
        try:
            found, refused = await asyncio.to_thread(self._look, patient)
            self._fault = ""
        except Exception as error:  # a mount that has gone may come back, so this goes on looking
            if repr(error) != self._fault:
                log.error("Cannot read %s (%s); the loaded models keep serving", self._path, error)
            self._fault = repr(error)
            return
        if found != self._serving or refused != self.forecaster.registry.refused:
            for path in sorted(found.keys() | self._serving.keys()):
                if path not in found:
                    log.info("No longer serving %s: its folder has gone", path.name)
                elif found[path] is not self._serving.get(path):
                    log.info("Now serving %s as %s", found[path].manifest.id, path.name)
            self._serving, bundles = found, (*self._bundled, *(found[path] for path in sorted(found)))
            self.forecaster = self.forecaster.serving(Registry(bundles, refused))

    def _look(self, patient: bool) -> tuple[dict[Path, Bundle], frozenset[str]]:
        self.forecaster.runtime.free_unused()
        found, refused, earlier = dict(self._serving), self.forecaster.registry.refused, self._seen
        self._seen = {path: _stamp(path) for path in bundle_folders(self._path)}
        for path in self._judged.keys() - self._seen.keys() - earlier.keys():
            del self._judged[path]
            found.pop(path, None)
            refused -= {path.name}
        for path, stamp in self._seen.items():
            if path in self._judged and self._judged[path] == stamp:
                continue
            try:
                found[path] = self._load(path)
                refused -= {path.name}
            except Exception as error:  # whatever is wrong with one bundle, the others go on
                if patient and (earlier.get(path, ()) != stamp or _stamp(path) != stamp):
                    continue
                refused |= {path.name}
                instead = (
                    f"{found[path].manifest.id} keeps serving"
                    if path in found
                    else "the bundled model serves in its place"
                )
                cause = " ".join(str(error).split())[:400]
                log.error("Refused the bundle %s, and %s: %s", path.name, instead, cause)
            self._judged[path] = stamp
        return found, refused

    def _load(self, path: Path) -> Bundle:
        bundle = open_bundle(path)
        if (serving := self._serving.get(path)) and serving.files == bundle.files:
            return serving
        self.forecaster.runtime.warm_up([bundle])
        _try_out(self.forecaster, bundle)
        return bundle


def _stamp(path: Path) -> Stamp | None:
    try:
        stats = {file.name: file.stat() for file in located(path).iterdir()}
    except OSError:
        return None
    return frozenset((name, s.st_ino, s.st_size, s.st_ctime_ns) for name, s in stats.items())


def _try_out(forecaster: Forecaster, bundle: Bundle) -> None:
    """A bundle can be whole and still not work: weights that are not numbers, or a manifest that lies."""
    manifest = bundle.manifest
    if manifest.quantiles != list(levels := QUANTILES if manifest.format == 1 else NETWORK_QUANTILES):
        raise BundleError(f"expected the quantiles {list(levels)}, found {manifest.quantiles}")
    table, trial = simulate(0, 20, manifest.step), forecaster.serving(Registry((bundle,)))
    for horizon in {manifest.horizon, *(graph.horizon for graph in manifest.graphs)}:
        try:
            works = np.isfinite(replay(trial, table, np.array([table.start + 10 * DAY]), horizon)).all()
        except Exception as error:
            raise BundleError(f"a trial forecast of {horizon} steps failed: {error!r}") from error
        if not works:
            raise BundleError(f"a trial forecast of {horizon} steps gave no result")
