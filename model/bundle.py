"""The bundle format, and which bundle answers a query.

A bundle is a folder with a manifest, fixed-axis ONNX graphs and the weights for fine-tuning.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from spotcast.model.data.duration import format_step
from spotcast.model.data.markets import Market, continents, country_of
from spotcast.model.data.series import Ints
from spotcast.model.durable import located
from spotcast.model.errors import BundleError, InputError, Notice, listing, quote

FORMAT = 3  # that is written. Each has its own features, and all earlier ones are read
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
BUNDLED = Path(__file__).parent / "weights"

_LISTED = 5  # models in a message


class Graph(BaseModel):
    file: str = Field(description="The ONNX file, within the bundle.")
    horizon: int = Field(description="Steps that it forecasts.")
    batch: int = Field(description="Windows that it takes in one call.")
    digest: str | None = Field(default=None, description="The start of the SHA-256 of the file.")


class Source(BaseModel):
    market: str = Field(description="The market's name, or its time zone where it has none.")
    country: str | None = Field(default=None, description="Its ISO 3166 code, if one was given.")
    start: AwareDatetime = Field(description="Start of the first price that training read.")
    until: AwareDatetime = Field(description="End of the last price that training read.")

    def has_seen(self, market: Market, starts: Ints, ends: Ints) -> NDArray[np.bool_]:
        """For each span, whether training read a price of it.

        Any market counts, unless it is known to lie on another continent: a file may not name its own, and
        coupled neighbours often clear at one price.
        """
        here, there = continents(market.country or country_of(market.timezone)), continents(self.country)
        is_near = not (here and there and here.isdisjoint(there))
        return (starts < self.until.timestamp()) & (ends > self.start.timestamp()) & is_near


class Manifest(BaseModel):
    format: int = Field(description="Version of the bundle format.")
    name: str = Field(description="The model's name.")
    digest: str = Field(description="The start of the SHA-256 of its weights.")
    step: int = Field(description="Seconds per step.")
    history: int = Field(description="Steps of history that it reads, at most.")
    horizon: int = Field(description="Steps that it forecasts, at most.")
    quantiles: list[float] = Field(description="The quantiles that it forecasts.")
    inputs: list[str] = Field(description="Covariates that it knows by name. Any others are used too.")
    covariates: list[str] | None = Field(
        default=None, description="Those that a market's own model was fitted with."
    )
    architecture: str = Field(description="The kind of network.")
    network: dict[str, int | float | str] = Field(description="The network's settings.")
    graphs: list[Graph] = Field(description="One graph per horizon and batch size.")
    explanation: Graph | None = Field(default=None, description="What it looks at, for one lead day.")
    trained_on: list[Source] = Field(description="Real prices that the weights have seen, in any stage.")
    scores: dict[str, float] = Field(description="Errors on days that were held out at the time.")

    @property
    def id(self) -> str:
        """Identifies the exact weights."""
        return f"{self.name}@{self.digest}"


@dataclass(frozen=True, eq=False)
class Bundle:
    """Holds its files' contents, so nothing that later happens to the folder can change its forecasts."""

    path: Path
    manifest: Manifest
    files: Mapping[str, bytes] = field(repr=False)


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:12]


def open_bundle(path: Path) -> Bundle:
    """Refuses a bundle that is damaged, half written, or of another format."""
    try:
        return _read(path)
    except BundleError:
        return _read(path)  # it may have been replaced between two of its files


def _read(path: Path) -> Bundle:
    folder = located(path)
    try:
        files = {MANIFEST: (folder / MANIFEST).read_bytes()}
        fields = json.loads(files[MANIFEST])
        if fields["format"] not in range(1, FORMAT + 1):
            raise BundleError(f"{path}: expected a bundle format up to {FORMAT}, found {fields['format']}")
        manifest = Manifest.model_validate(fields)
        graphs = filter(None, [*manifest.graphs, manifest.explanation])
        for name, expected in {WEIGHTS: manifest.digest, **{g.file: g.digest for g in graphs}}.items():
            if Path(name).name != name:
                raise BundleError(f"{path}: its manifest names {name}, which is outside the bundle")
            files[name] = (folder / name).read_bytes()
            if expected is not None and (found := digest(files[name])) != expected:
                raise BundleError(
                    f"{path}: {name} is damaged or half written: expected digest {expected}, found {found}"
                )
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise BundleError(f"{path} is not a readable bundle: {MANIFEST}: {where}: {fault['msg']}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BundleError(f"{path} is not a readable bundle: {MANIFEST} is damaged ({error})") from error
    except OSError as error:
        raise BundleError(f"{path} is not a readable bundle: {error}") from error
    return Bundle(path, manifest, files)


def bundle_folders(models: Path) -> list[Path]:
    """The subfolders that are not hidden, or the folder itself if it is a bundle."""
    if (located(models) / MANIFEST).exists():
        return [models]
    names = {
        path.name[1:].removesuffix(".previous") if path.match(".*.previous") else path.name
        for path in models.iterdir()
        if path.is_dir()
    }
    return [models / name for name in sorted(names) if not name.startswith(".") and name != "lost+found"]


def bundled() -> list[Bundle]:
    """The models that ship with spotcast, from the longest step to the shortest."""
    bundles = [open_bundle(path.parent) for path in BUNDLED.glob(f"*/{MANIFEST}")]
    return sorted(bundles, key=lambda bundle: -bundle.manifest.step)


@dataclass(frozen=True)
class Registry:
    bundles: tuple[Bundle, ...]
    refused: frozenset[str] = frozenset()  # folders whose present contents could not be loaded

    def bundle_for(self, step: int, market: Market | None = None, model: str | None = None) -> Bundle:
        """The bundle named, or the one in a folder named as the market, or the first of this step."""
        bundles = list(self.bundles) if model is None else self._named(model)
        fitting = [bundle for bundle in bundles if bundle.manifest.step == step]
        if not fitting:
            found = ", ".join(
                f"{b.manifest.name} forecasts at {format_step(b.manifest.step)}" for b in bundles
            )
            raise InputError("model", f"these prices need a model of step {format_step(step)}, but {found}")
        return next((bundle for bundle in fitting if _is_for(bundle.path.name, market)), fitting[0])

    def warnings(self, market: Market, model: str | None, used: Bundle) -> list[Notice]:
        """Says so if `used` stands in for the market's own model."""
        manifest = used.manifest
        if model is not None or _is_for(used.path.name, market):
            return []
        if any(_is_for(folder, market) for folder in self.refused):
            message = f"{market.name}'s own model could not be loaded, so this is from {manifest.id}"
            return [Notice("model_refused", f"{message}; the service's log has the cause")]
        if own := next((b for b in self.bundles if _is_for(b.path.name, market)), None):
            steps = f"{format_step(own.manifest.step)}, not {format_step(manifest.step)}"
            message = f"{market.name}'s own model forecasts at {steps}, so this is from {manifest.id}"
            return [Notice("model_other_step", message)]
        return []

    def _named(self, model: str) -> list[Bundle]:
        named = [b for b in self.bundles if model in (b.path.name, b.manifest.id)]
        named = named or [b for b in self.bundles if model == b.manifest.name]
        if not named:
            listed = listing([bundle.path.name for bundle in self.bundles], _LISTED, quoted=False)
            raise InputError("model", f"unknown model {quote(model)}; those loaded are {listed}")
        if len({bundle.manifest.id for bundle in named}) > 1:
            ids = ", ".join(bundle.manifest.id for bundle in named[:_LISTED])
            raise InputError("model", f"{quote(model)} names several models; give one's id: {ids}")
        return named


def _is_for(folder: str, market: Market | None) -> bool:
    return bool(market and market.name and folder.lower() == market.name.lower())
