"""The bundled models' recipe: `python -m spotcast.training.pretrain DATA hourly`, or `quarter-hourly`.

DATA is the folder of market data. An interrupted run resumes from its checkpoint.
"""

from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Literal

import torch
import typer

from spotcast.model import networks
from spotcast.model.bundle import BUNDLED, open_bundle
from spotcast.model.data.markets import PRESETS
from spotcast.model.data.series import HOUR, QUARTER
from spotcast.model.data.table import Table
from spotcast.model.data.time import midnights
from spotcast.training.fitting import examples as windows
from spotcast.training.fitting.examples import Variety, before
from spotcast.training.fitting.fit import Plan, fit
from spotcast.training.fitting.market import source_of
from spotcast.training.pretrain import corpus
from spotcast.training.pretrain.dataset import BENCHMARK, benchmark, read_table
from spotcast.training.store.export import export

HOURLY = Plan(steps=24_000, rate=2.5e-3, uses=6, memory=200_000, checks=12, patience=5)
QUARTER_HOURLY = Plan(steps=1_500, rate=3e-4, uses=6)


def hourly(data: Path, checkpoint: Path) -> None:
    """Trained on the years up to 2024. Stops on other markets: the benchmark's, before its test years."""
    tables = [_until(table, date(2025, 1, 1)) for table in _tables(data / "hourly")]
    variety = Variety()
    source = corpus.mixture(
        (0.3, corpus.real(tables, variety)),
        (0.35, corpus.repriced(tables, variety)),
        (0.35, corpus.simulated(HOUR, variety)),
    )
    validation = []
    for name in BENCHMARK:
        table, test_days = benchmark(data, name)
        table = before(table, int(test_days[0]))
        validation += windows.plain(table, windows.midnights(table)[84::4])
    network = networks.build(networks.DEFAULT, {})
    fitted = fit(network, source, HOURLY, validation, checkpoint)
    export(network, BUNDLED / "hourly", "spotcast-hourly-1", list(map(source_of, tables)), fitted.scores)


def quarter_hourly(data: Path, checkpoint: Path) -> None:
    """The hourly model, taught quarter-hours on the days up to November 2025. CN is left for evaluation."""
    base = open_bundle(BUNDLED / "hourly")
    hours = networks.load(base)
    network = networks.build(networks.DEFAULT, asdict(replace(hours.config, per_hour=4)))
    network.load_state_dict(hours.state_dict(), strict=False)

    def read(name: str, *folders: str) -> Table:
        paths = [data / folder / f"{name}.parquet" for folder in folders]
        return _until(read_table(paths, PRESETS[name]), date(2025, 12, 1))

    zones = [path.stem for path in sorted((data / "quarter-hourly").glob("*.parquet"))]
    europe = [read(zone, "hourly", "quarter-hourly") for zone in zones if zone not in ("AU-TAS1", "CN")]
    tasmania = read("AU-TAS1", "quarter-hourly")
    first = int(midnights("Europe/Berlin", date(2025, 10, 1), date(2025, 10, 1))[0])
    variety = Variety(coarse=0.15)
    source = corpus.mixture(
        (0.15, corpus.real(europe, variety, since=first)),
        (0.25, corpus.real(europe, variety)),
        (0.15, corpus.real([tasmania], variety)),
        (0.45, corpus.simulated(QUARTER, variety)),
    )
    fit(network, source, QUARTER_HOURLY, (), checkpoint)
    sources = [*base.manifest.trained_on, *map(source_of, [*europe, tasmania])]
    export(network, BUNDLED / "quarter-hourly", "spotcast-quarter-hourly-1", sources)


def _tables(folder: Path) -> list[Table]:
    return [read_table([path], PRESETS[path.stem]) for path in sorted(folder.glob("*.parquet"))]


def _until(table: Table, day: date) -> Table:
    return before(table, int(midnights(table.market.timezone, day, day)[0]))


def main(data: Path, model: Literal["hourly", "quarter-hourly"]) -> None:
    torch.manual_seed(0)
    checkpoint = Path("runs", f"{model}.safetensors")
    (hourly if model == "hourly" else quarter_hourly)(data, checkpoint)
    checkpoint.unlink()


if __name__ == "__main__":
    typer.run(main)
