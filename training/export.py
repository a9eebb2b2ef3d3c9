"""Writes a network as a bundle, after checking every graph against torch."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from model.bundle import FORMAT, MANIFEST, WEIGHTS, Bundle, Graph, Manifest, Source, open_bundle
from model.errors import BundleError
from model.features import HISTORY_HOURS, QUANTILES, encode
from model.features.tokens import SLOTS
from model.networks import Network
from model.runtime import CPU, Session
from model.series import DAY, HOUR
from model.simulator import simulate
from training.fit import collate
from training.graph import to_onnx
from training.windows import LEAD_DAYS, midnights, window_at

SIZES = tuple(product((1, 2, LEAD_DAYS), (1, 64)))  # lead days and batch size of each graph
TOLERANCE = 1e-3  # in scaled prices, where 1 is the usual distance of a price from the week's median


def export(
    network: Network,
    out: Path,
    name: str,
    trained_on: Sequence[Source] = (),
    scores: Mapping[str, float] | None = None,
    sizes: Sequence[tuple[int, int]] = SIZES,
) -> Bundle:
    """`out` appears whole or not at all. A bundle that is there already is replaced."""
    check_target(out)
    per_hour, weights = network.config.per_hour, save(network.state_dict())
    graphs = [
        Graph(file=f"{days}d-x{batch}.onnx", horizon=24 * per_hour * days, batch=batch)
        for days, batch in sizes
    ]
    manifest = Manifest(
        format=FORMAT,
        name=name,
        digest=hashlib.sha256(weights).hexdigest()[:12],
        step=HOUR // per_hour,
        history=HISTORY_HOURS * per_hour,
        horizon=max(graph.horizon for graph in graphs),
        quantiles=list(QUANTILES),
        inputs=list(SLOTS),
        architecture=network.architecture,
        network=asdict(network.config),
        graphs=graphs,
        trained_on=list(trained_on),
        scores=dict(scores or {}),
    )
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-", dir=out.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        (draft / WEIGHTS).write_bytes(weights)
        for graph in graphs:
            _write_graph(network, graph, manifest.step, weights, draft)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        _swap(draft, out)
    return open_bundle(out)


def check_target(out: Path) -> None:
    """Refuses a place where writing a bundle would destroy anything but an earlier bundle."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        own = {MANIFEST, WEIGHTS, *(graph.file for graph in open_bundle(out).manifest.graphs)}
    except BundleError:
        raise BundleError(f"{out} exists and is not a bundle; choose a new or empty folder") from None
    if others := sorted({path.name for path in out.iterdir()} - own):
        raise BundleError(f"{out} holds {others[0]}, which is not part of its bundle; move it away first")


def _swap(draft: Path, out: Path) -> None:
    """The earlier bundle is deleted only once the new one is in place."""
    previous = out.with_name(f".{out.name}.previous")
    if out.exists():
        shutil.rmtree(previous, ignore_errors=True)
        out.rename(previous)
    draft.rename(out)
    shutil.rmtree(previous, ignore_errors=True)


def _write_graph(network: Network, graph: Graph, step: int, weights: bytes, folder: Path) -> None:
    market = simulate(seed=0, days=200, step=step)
    origins = midnights(market)[88] + 31 * HOUR * np.arange(graph.batch)
    windows = [encode(window_at(market, int(at), graph.horizon * step // DAY)).inputs for at in origins]
    inputs = collate(windows)
    (folder / graph.file).write_bytes(to_onnx(network, inputs, weights))
    with torch.no_grad():
        expected = network(**inputs).numpy()
    gap = abs(Session(folder / graph.file, CPU, threads=1).run(windows) - expected).max()
    if not gap <= TOLERANCE:
        raise BundleError(
            f"{graph.file} differs from torch by {gap:.2g}, more than {TOLERANCE}: not exported"
        )
