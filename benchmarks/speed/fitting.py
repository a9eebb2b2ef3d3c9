"""The loop of `spotcast train`, with its features, validation and checkpoints, against the plain step."""

import math
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import plain, plain_network
from benchmarks.speed.inputs import hourly_bundle, market
from benchmarks.speed.report import MEGABYTE, Effort, Figure, show
from benchmarks.speed.timing import medians, seconds
from spotcast.model import networks
from spotcast.model.data.table import Table
from spotcast.training.fitting import examples as windows
from spotcast.training.fitting.fit import fit, flushing_denormals
from spotcast.training.fitting.market import FINE_TUNE, HELD_OUT, recent

_PLAIN_BATCH = 4  # larger ones are slower per window: their score matrices leave the cache


def measure(effort: Effort) -> Iterator[Figure]:
    torch.set_num_threads(1)
    table, bundle, seeds = market(0, effort.size(1200, 200)), hourly_bundle(), count()
    days = windows.midnights(table)
    split = len(days) - round(HELD_OUT * len(days))
    source = recent(windows.before(table, int(days[split])), days[:split], 730)
    validation = windows.plain(table, days[split:])
    steps = effort.size(FINE_TUNE.steps // 4, 20)
    checks = math.ceil(FINE_TUNE.checks * steps / FINE_TUNE.steps)
    plan = replace(FINE_TUNE, steps=steps, checks=checks, patience=steps)  # never stops early

    def ours() -> list[float]:
        with TemporaryDirectory() as folder:
            network, seeded = networks.load(bundle), replace(plan, seed=next(seeds))
            run = partial(fit, network, source, seeded, validation, Path(folder, "checkpoint"), title=None)
            return [plan.steps * plan.batch / seconds(run)]

    inputs = torch.randn(_PLAIN_BATCH, plain.HISTORY, plain.INPUTS), torch.randn(_PLAIN_BATCH, plain.HORIZON)
    step = partial(plain_network.trainer(plain_network.PlainTransformer()), *inputs)
    step = flushing_denormals()(step)  # as `fit` does, so both sides get it
    step()
    sides = {"ours": ours, "plain": lambda: [_PLAIN_BATCH / seconds(step) for _ in range(effort.size(3, 1))]}
    for threads in range(1, effort.size(2, 1) + 1):
        torch.set_num_threads(threads)
        rates = medians(sides, effort.size(2, 1), warm_up=False)
        ratio = rates["ours"] / rates["plain"]
        what = f"windows a second on {threads} of the cores, over the plain baseline's"
        yield Figure(what, ratio, "x", f"{show(rates['ours'])} against {show(rates['plain'])}", at_least=100)
        detail = f"a window's features are used {plan.uses} times"
        yield Figure("the same, counting each window only once", ratio / plan.uses, "x", detail)

    yield _views(table)
    kept = min(FINE_TUNE.steps * plan.batch // plan.uses, plan.memory)
    size = sum(rows.nbytes for rows in validation[0].values())
    detail = f"{kept:,} examples of {size / 1000:.0f} kB, however long the data"
    yield Figure("features kept for reuse in a whole run", kept * size / MEGABYTE, "MB", detail)


def _views(table: Table) -> Figure:
    origins = windows.midnights(table)[90:-2]  # earlier and later ones are padded, and so copied
    tracemalloc.start()
    held = [windows.window_at(table, int(origin)) for origin in origins]
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    data = table.prices.nbytes + table.covariates.nbytes
    copies = sum(window.prices.nbytes + window.covariates.nbytes for window in held)
    detail = f"{len(held):,} windows; copies would take {show(copies / data, 'x')}"
    return Figure(
        "memory of every day's window at once, over the data's", used / data, "x", detail, at_most=2
    )
