"""From an aligned table and an origin to the window that the model reads, and an account of what it read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from math import ceil, isclose, isnan

import numpy as np

from spotcast.model.bundle import Manifest
from spotcast.model.data.feed_checks import check_covariates, check_prices
from spotcast.model.data.series import DAY, HOUR, Bools
from spotcast.model.data.table import ADVICE, Finding, Status, Table, describe, fill_gaps, notice
from spotcast.model.data.time import add_days, show
from spotcast.model.errors import InputError, Notice
from spotcast.model.limits import MIN_HISTORY, MIN_OVERLAP, RECENT

_CONSTANT = 1e-7  # relative: a range this narrow is rounding, and the features would leave it out
_NEW_UNIT = 12 * HOUR  # of last prices in another unit, after which it is unclear which unit to answer in


@dataclass(frozen=True)
class Plan:
    window: Table  # begins to forecast at the last sound price, with the covariates that can be used
    horizon: int  # of the graph
    wanted: slice  # of the graph's steps; those before it bridge to the origin
    unused: dict[str, str]  # why each of the other covariates is left out
    hedge: "Plan | None" = None  # the same without the values that are surprising
    trust: float = 1  # the weight of this plan's forecast, beside the hedge's


@dataclass(frozen=True)
class Usage:
    """Steps of one series that the model read, in the answer's step."""

    used: int = field(metadata={"description": "Steps with a value from the request."})
    filled: int = field(metadata={"description": "Steps in short gaps, filled by interpolation."})
    masked: int = field(metadata={"description": "Steps without a sound value, from the first price on."})


def plan(
    table: Table,
    manifest: Manifest,
    origin: int,
    steps: int,
    history: int | None = None,
    feed_checks: bool = True,
    prices_checked: bool = False,
) -> Plan:
    """`history` reads fewer steps than the model could. Without `feed_checks`, values are taken as sent."""
    read, timezone = min(history or manifest.history, manifest.history), table.market.timezone
    if feed_checks:
        known = _end_of_prices(table, origin)
        with _naming_faults(table):
            sent = table.unfilled(known, read, _graph_horizon(manifest, timezone, known, origin, steps))
        if found := [*([] if prices_checked else check_prices(sent)), *check_covariates(sent)]:
            table = sent.checked(found)
    _refuse_a_new_unit(table, origin)
    with _naming_faults(table):
        planned = _cut(table, manifest, origin, steps, read)
    if surprising := [finding for finding in table.findings if finding.status is Status.SURPRISING]:
        with suppress(InputError):  # with too little else to go by, they are believed
            hedge = _cut(table.without(surprising), manifest, origin, steps, read)
            return replace(planned, hedge=hedge, trust=min(finding.trust for finding in surprising))
    return planned


def check_reach(manifest: Manifest, timezone: str, known: int, origin: int, steps: int) -> None:
    """`known` is the end of the last price."""
    if origin + steps * manifest.step > known + manifest.horizon * manifest.step:
        raise InputError(
            "origin",
            f"the forecast would end {(origin - known + steps * manifest.step) / HOUR:g} hours after the "
            f"last price ({show(timezone, known)}); the limit is {manifest.horizon * manifest.step / HOUR:g}",
        )


def _graph_horizon(manifest: Manifest, timezone: str, known: int, origin: int, steps: int) -> int:
    check_reach(manifest, timezone, known, origin, steps)
    needed = (origin - known) // manifest.step + steps
    return min(graph.horizon for graph in manifest.graphs if graph.horizon >= needed)


def _faulty_prices(table: Table) -> list[Finding]:
    return [finding for finding in table.findings_in("price") if finding.status is Status.FAULTY]


@contextmanager
def _naming_faults(table: Table) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not (faults := _faulty_prices(table)):
            raise
        cause = f"{describe(faults, table.market.timezone)}. Without them, {error.cause}. {ADVICE}"
        raise InputError("prices", cause) from None


def _refuse_a_new_unit(table: Table, origin: int) -> None:
    for fault in _faulty_prices(table):
        is_last = fault.start >= _end_of_prices(table, origin)
        if fault.kind == "unit" and is_last and fault.end - fault.start >= _NEW_UNIT:
            cause = (
                f"{fault.describe(table.market.timezone)}. They are too few to forecast from, and too many "
                "to pass over. Send all prices in one unit; if these are true, set `feed_checks=false`"
            )
            raise InputError("prices", cause)


def _cut(table: Table, manifest: Manifest, origin: int, steps: int, read: int) -> Plan:
    known = _end_of_prices(table, origin)
    horizon = _graph_horizon(manifest, table.market.timezone, known, origin, steps)
    _check_history(table, known, read)
    window, unused = _drop_unusable(table.window(known, read, horizon), manifest.format)
    window = fill_unseen(window)
    if read < manifest.history:
        window = window.unfilled(known, manifest.history, horizon)
    bridge = (origin - known) // table.step
    return Plan(window, horizon, slice(bridge, bridge + steps), unused)


def _drop_unusable(window: Table, format: int) -> tuple[Table, dict[str, str]]:
    """Also gives the reason for each covariate that is left out."""
    history = len(window.prices)
    unpriced = np.isnan(window.prices)
    first = int(unpriced.argmin())
    past = window.covariates[:, first:history]
    if np.count_nonzero(unpriced) > first:
        past = past[:, ~unpriced[first:]]
    absent = np.isnan(past)
    ends = np.fmin.reduce(past, axis=1).tolist(), np.fmax.reduce(past, axis=1).tolist()
    coming = np.fmax.reduce(window.covariates[:, history:], axis=1, initial=np.nan).tolist()
    unused = {}
    for name, missing, least, most, ahead in zip(window.names, absent, *ends, coming, strict=True):
        if (len(missing) - np.count_nonzero(missing)) * window.step < MIN_OVERLAP:
            unused[name] = f"it shares less than {MIN_OVERLAP // HOUR} hours with the price history"
        elif isnan(ahead) and not (format > 2 and _is_past_only(window, name)):
            unused[name] = "it stops before the horizon; send its forecast too"
        elif isclose(least, most, rel_tol=_CONSTANT):
            unused[name] = "it is constant over the history, so its effect on the price is unknown"
    return window.with_covariates(set(window.names) - set(unused)), unused


def _is_past_only(window: Table, name: str) -> bool:
    """Of one without a value in the horizon: it has some in the last week, and lost none there to a fault."""
    lately = window.rows[name][max(len(window.prices) - RECENT // window.step, 0) :]
    return not np.isnan(lately).all() and all(each.end <= window.origin for each in window.findings_in(name))


def fill_unseen(window: Table) -> Table:
    """Nothing holds the daily shape at a time of day that is always masked, and it swings wildly there."""
    per_day = DAY // window.step
    week = np.isnan(window.prices[-(min(len(window.prices), RECENT // window.step) // per_day) * per_day :])
    if not np.count_nonzero(week[-per_day:]):
        return window
    unseen = np.asarray(week.reshape(-1, per_day).all(axis=0))
    chosen = unseen[np.arange(-len(window.prices), 0) % per_day]
    prices = np.where(chosen, fill_gaps(window.prices, per_day), window.prices)
    return replace(window, prices=prices, unseen=tuple(np.flatnonzero(unseen).tolist()))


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


def count_inputs(table: Table, plan: Plan, step: int) -> tuple[dict[str, Usage], list[Notice]]:
    """`table` is as it was aligned. Counts are from its first price on, in steps of `step`."""
    window, timezone, per_step = plan.window, table.market.timezone, step // table.step
    history = min((window.origin - table.start) // table.step, len(window.prices))
    sent, read = (each.unfilled(window.origin, history, plan.wanted.stop) for each in (table, window))
    rows, end = read.rows, read.origin + plan.wanted.stop * table.step
    inputs, notices = {}, []
    if window.unseen:
        message = (
            f"the same {len(window.unseen) * table.step / HOUR:g} hours of each day had no price all week; "
            "they are filled by straight lines, so their forecast is a guess, with wide bands"
        )
        notices.append(Notice("hours_never_priced", message))
    for name, given in sent.rows.items():
        findings = [each for each in window.findings_in(name) if read.start < each.end and each.start < end]
        if name not in rows:
            inputs[name] = Usage(0, 0, len(given) // per_step)
            is_spoilt = any(each.end > window.origin or each.start <= read.start for each in findings)
            cause, advice = (describe(findings, timezone), ADVICE) if is_spoilt else (plan.unused[name], None)
            notices.append(Notice("covariate_unused", f"{name} is not used: {cause}", name, advice))
            continue
        absent, missing = np.isnan(rows[name]), np.isnan(given)
        if not findings and not np.count_nonzero(absent) and not np.count_nonzero(missing):
            inputs[name] = Usage(ceil(len(given) / per_step), 0, 0)
            continue
        if findings:
            notices.append(notice(findings, timezone))
        # Faulty last prices lie between the window's end and the origin.
        status = read.unfilled(read.origin + plan.wanted.start * table.step, history + plan.wanted.start, 0)
        faulty, bridged = np.split(
            (status if name == "price" else read).status(name) == Status.FAULTY, [len(given)]
        )
        masked, filled = np.count_nonzero(absent | faulty), np.count_nonzero(missing & ~absent & ~faulty)
        counts = len(given) - filled - masked, filled, masked + np.count_nonzero(bridged)
        inputs[name] = Usage(*(ceil(count / per_step) for count in counts))
        notices += _gaps(read, name, absent & ~faulty)
    return inputs, notices


def _gaps(read: Table, name: str, absent: Bools) -> Iterator[Notice]:
    before, after = int(absent.argmin()), int(absent[::-1].argmin())
    if after >= len(absent) - len(read.prices) > 0:
        message = (
            f"{name} has no value in the horizon, so only its past is used; its forecast would tell more"
        )
        yield Notice("covariate_past_only", message, name)
    elif after:
        stop = show(read.market.timezone, read.start + (len(absent) - after) * read.step)
        message = f"{name} stops at {stop}, before the forecast ends; it is masked from there"
        yield Notice("covariate_stops_early", message, name)
    if inside := np.count_nonzero(absent) - before - after:
        yield Notice(
            "gaps_masked", f"{name}: {inside * read.step / HOUR:g} hours in long gaps are masked", name
        )
