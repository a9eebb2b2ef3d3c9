"""From a table and an origin to the window that the model reads, with an account of what is in it."""

from dataclasses import dataclass, replace
from math import ceil, isclose

import numpy as np

from spotcast.model.bundle import Manifest
from spotcast.model.data.feed_checks import NEVER_ZERO, off_scale, stuck, zeroed
from spotcast.model.data.series import DAY, HOUR, Floats, extent
from spotcast.model.data.table import Table, Window, fill_gaps
from spotcast.model.data.time import add_days, show
from spotcast.model.errors import InputError, Notice
from spotcast.model.limits import MIN_HISTORY, MIN_OVERLAP, RECENT
from spotcast.model.query import Usage

_CONSTANT = 1e-7  # relative: a range this narrow is rounding, and the features would leave it out


@dataclass(frozen=True)
class Plan:
    window: Window  # begins to forecast at the last price, with the covariates that can be used
    horizon: int  # of the graph
    wanted: slice  # of the graph's steps; those before it bridge to the origin
    unused: dict[str, str]  # why each of the other covariates is left out
    zeros: dict[str, str]  # why the zeros that some covariates end in are doubted
    unseen: int  # steps of the day that had no price all week


def plan(
    table: Table,
    manifest: Manifest,
    origin: int,
    steps: int,
    as_issued: bool = False,
    history: int | None = None,
    feed_checks: bool = True,
) -> Plan:
    """`history` reads fewer steps than the model could. Without `feed_checks`, values are taken as sent."""
    known = _end_of_prices(table, origin)
    bridge = (origin - known) // table.step
    check_reach(manifest, table.market.timezone, known, origin, steps)
    horizon = min(graph.horizon for graph in manifest.graphs if graph.horizon >= bridge + steps)

    read = min(history or manifest.history, manifest.history)
    _check_history(table, known, read)
    window = table.window(known, read, horizon, as_issued)
    window, zeros = _mask_zeros(window) if feed_checks else (window, {})
    unused = {name: zeros.get(name, cause) for name, cause in _unusable(window).items()}
    if unused:
        rows = [row for row, name in enumerate(window.names) if name not in unused]
        window = replace(
            window, names=tuple(window.names[row] for row in rows), covariates=window.covariates[rows]
        )
    window, unseen = _fill_unseen(window)
    if unread := manifest.history - read:
        window = replace(
            window, prices=_pad(window.prices, unread), covariates=_pad(window.covariates, unread)
        )
    return Plan(window, horizon, slice(bridge, bridge + steps), unused, zeros, unseen)


def check_reach(manifest: Manifest, timezone: str, known: int, origin: int, steps: int) -> None:
    """`known` is the end of the last price."""
    if origin + steps * manifest.step > known + manifest.horizon * manifest.step:
        raise InputError(
            "origin",
            f"the forecast would end {(origin - known + steps * manifest.step) / HOUR:g} hours after the "
            f"last price ({show(timezone, known)}); the limit is {manifest.horizon * manifest.step / HOUR:g}",
        )


def account(table: Table, plan: Plan, step: int) -> tuple[dict[str, Usage], list[Notice]]:
    """What the model reads of each series, from the first price on, counted in steps of `step`."""
    window, timezone = plan.window, table.market.timezone
    history = len(window.prices)
    first = max(history - (window.origin - table.start) // table.step, 0)
    raw = table.unfilled(window.origin, history - first, plan.wanted.stop)
    rows = {"price": window.prices, **dict(zip(window.names, window.covariates, strict=True))}
    per_step = step // table.step
    inputs, notices = {}, []
    if cause := stuck(window.prices, table.step):
        message = (
            f"{cause}, unlike the earlier ones; the price feed may be stuck. Send null for a missing price"
        )
        notices.append(Notice("prices_stuck", message))
    for name, cause in plan.zeros.items():
        if name in rows:
            fate = "masked" if name in NEVER_ZERO else "used"
            notices.append(Notice("covariate_zero", f"{name}'s last values are {fate}: {cause}"))
    if plan.unseen:
        message = (
            f"the same {plan.unseen * table.step / HOUR:g} hours of each day had no price all week; they are "
            "filled by straight lines, so their forecast is a guess and its bands are too narrow"
        )
        notices.append(Notice("hours_never_priced", message))
    for name, given in zip(("price", *raw.names), (raw.prices, *raw.covariates), strict=True):
        if name not in rows:
            inputs[name] = Usage(0, 0, len(given) // per_step)
            notices.append(Notice("covariate_unused", f"{name} is not used: {plan.unused[name]}"))
            continue
        absent = np.isnan(rows[name][first : first + len(given)])
        masked = int(np.count_nonzero(absent))
        filled = int(np.count_nonzero(np.isnan(given) > absent))
        used = len(given) - filled - masked
        inputs[name] = Usage(ceil(used / per_step), ceil(filled / per_step), ceil(masked / per_step))
        if masked:
            before, after = int(absent.argmin()), int(absent[::-1].argmin())
            if after:
                stop = show(timezone, window.origin + (plan.wanted.stop - after) * table.step)
                message = f"{name} stops at {stop}, before the forecast ends; it is masked from there"
                notices.append(Notice("covariate_stops_early", message))
            if inside := masked - before - after:
                message = f"{name}: {inside * table.step / HOUR:g} hours in long gaps are masked"
                notices.append(Notice("gaps_masked", message))
    return inputs, notices


def _mask_zeros(window: Window) -> tuple[Window, dict[str, str]]:
    """Some feeds write 0 for "missing". Under an unknown name the zeros may be an outage, so they stay."""
    zeros = {}
    for row, (name, values) in enumerate(zip(window.names, window.covariates, strict=True)):
        if abs(values[-1]) > 0:
            continue
        present = np.flatnonzero(~np.isnan(values))
        if count := len(present) and zeroed(name, values[present], window.step):
            zeros[name] = (
                f"it ends in {count * window.step / HOUR:g} hours of zeros, but was never zero for a day "
                "before; send null for a missing value"
            )
            if name in NEVER_ZERO:
                window = replace(window, covariates=window.covariates.copy())
                window.covariates[row, present[-count] :] = np.nan
    return window, zeros


def _unusable(window: Window) -> dict[str, str]:
    history = len(window.prices)
    unpriced = np.isnan(window.prices)
    first = int(unpriced.argmin())
    shared = window.covariates[:, first:history]
    if np.count_nonzero(unpriced) > first:
        shared = shared[:, ~unpriced[first:]]
    unused = {}
    for name, past, ahead in zip(window.names, shared, window.covariates[:, history:], strict=True):
        present, coming = past[~np.isnan(past)], ahead[~np.isnan(ahead)]
        if len(present) * window.step < MIN_OVERLAP:
            unused[name] = f"it shares less than {MIN_OVERLAP // HOUR} hours with the price history"
        elif not len(coming):
            unused[name] = "it stops before the horizon; send its forecast too"
        elif isclose(*(span := extent(present)), rel_tol=_CONSTANT):
            unused[name] = "it is constant over the history, so its effect on the price is unknown"
        elif cause := off_scale(name, span, coming, window.step):
            unused[name] = cause
    return unused


def _fill_unseen(window: Window) -> tuple[Window, int]:
    """Nothing holds the daily shape at a time of day that is always masked, and it swings wildly there."""
    per_day = DAY // window.step
    week = np.isnan(window.prices[-(min(len(window.prices), RECENT // window.step) // per_day) * per_day :])
    if not np.count_nonzero(week[-per_day:]):
        return window, 0
    unseen = np.asarray(week.reshape(-1, per_day).all(axis=0))
    chosen = unseen[np.arange(-len(window.prices), 0) % per_day]
    prices = np.where(chosen, fill_gaps(window.prices, per_day), window.prices)
    return replace(window, prices=prices), int(np.count_nonzero(unseen))


def _end_of_prices(table: Table, origin: int) -> int:
    past = table.prices[: max((origin - table.start) // table.step, 0)]
    steps = len(past)
    if steps and np.isnan(past[-1]):
        steps -= int(np.isnan(past[::-1]).argmin())
    return table.start + steps * table.step if steps else origin


def _check_history(table: Table, known: int, read: int) -> None:
    steps = min(RECENT // table.step, read)
    real = (
        steps - int(np.count_nonzero(np.isnan(table.outcome(known - steps * table.step, steps))))
    ) * table.step
    if real < MIN_HISTORY:
        timezone = table.market.timezone
        # Two local days are 47 hours in spring.
        if real < known - add_days(timezone, np.array([known]), -MIN_HISTORY // DAY)[0]:
            raise InputError(
                "prices",
                f"too little history: expected at least {MIN_HISTORY // HOUR} hours of prices in the "
                f"{RECENT // DAY} days up to {show(timezone, known)}, found {real / HOUR:g}",
            )


def _pad(values: Floats, steps: int) -> Floats:
    return np.concatenate([np.full((*values.shape[:-1], steps), np.nan), values], axis=-1)
