"""Retraining: update a market's model on its newest data, and put it in service if it passes the gate.

A live market's table is kept between retrains and extended: habits need years, and sources are slow.
"""

import io
import time
import zipfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from spotcast.model.availability import availability
from spotcast.model.bundle import Bundle, Registry, bundled
from spotcast.model.data.duration import format_step
from spotcast.model.data.feed_checks import mask_faults
from spotcast.model.data.kinds import is_weather
from spotcast.model.data.markets import Market
from spotcast.model.data.series import HOUR, Series
from spotcast.model.data.table import Table
from spotcast.model.data.time import local_date, show
from spotcast.model.durable import write_file
from spotcast.model.errors import InputError, Notice
from spotcast.model.options import IssueOptions
from spotcast.training.options import RetrainOptions
from spotcast.training.prepare import Prepared, prepare, require_train_extra
from spotcast.training.store.versions import Versions

if TYPE_CHECKING:
    from spotcast.training.fitting.promotion import Decision, Drift


_FIRST_REACH = timedelta(3 * 365)
_OVERLAP = timedelta(14)  # fetched again: the last days' values may have been late, or revised
_REDEFINED = 0.05  # a usual relative difference beyond this is no revision: the series means something else


class Download(Protocol):
    def table(self, first: date, step: int | None) -> Table:
        """From a local day to the present, at a step or at that of its prices' model."""

    def covariates(self, table: Table, names: Collection[str]) -> Table:
        """The table's prices, with these covariates over its whole span."""


@dataclass(frozen=True)
class Retraining:
    decision: "Decision"
    dates: list[str]  # the local days that were scored
    incumbent: Bundle
    serving: Bundle
    warnings: Sequence[Notice]

    @property
    def promoted(self) -> bool:
        return self.serving is not self.incumbent

    def to_fields(self) -> dict[str, Any]:
        decision, drift = self.decision, self.decision.drift
        return {
            "promoted": self.promoted,
            "reason": decision.reason,
            "model": self.serving.manifest.id,
            "previous": self.incumbent.manifest.id,
            "days": self.dates,
            "incumbent": decision.incumbent and asdict(decision.incumbent),
            "candidate": decision.candidate and asdict(decision.candidate),
            "drift": drift and asdict(drift) | {"large": drift.is_large},
        }

    def to_text(self) -> str:
        decision, incumbent, lines = self.decision, self.incumbent.manifest.id, []
        if dates := self.dates:
            lines.append(f"Scored on {len(dates)} days that neither was fitted on, {dates[0]} to {dates[-1]}")
        for role, score in (("incumbent", decision.incumbent), ("candidate", decision.candidate)):
            if score:
                band = f"the 80% band held {score.coverage:.0%}"
                lines.append(f"  {role}: MAE {score.mae:.5g}, pinball {score.pinball:.5g}, {band}")
        if decision.drift:
            lines.append(_drift(decision.drift))
        if self.promoted:
            lines.append(
                f"Promoted {self.serving.manifest.id} to {self.serving.path}, in place of {incumbent}"
            )
        else:
            lines.append(f"Kept {incumbent}{' (dry run)' if decision.winner else ''}: {decision.reason}")
        return "\n".join(lines)


def retrain(
    market: Market, prices: Sequence[Series], covariates: Sequence[Series], options: RetrainOptions
) -> Retraining:
    """From all the history that the user has."""
    if options.start:
        raise InputError("start", "is for a live market; your own data is read whole")
    versions = _versions(market, options)
    series = prepare(market, prices, covariates, options, step=HOUR if options.hourly else None)
    with versions.locked():
        return _update(versions, versions.current(), series, options)


def retrain_live(market: Market, download: Download, options: RetrainOptions) -> Retraining:
    """From a live market's table, which is kept beside the model's versions and brought up to date."""
    require_train_extra()
    if given := options.model_fields_set & IssueOptions.model_fields.keys():
        raise InputError(min(given), "is for your own data; a live market is scored on what its answers get")

    versions = _versions(market, options)
    with versions.locked():
        own = versions.current()  # a damaged one is reported before minutes of downloading
        kept = versions.work / f"{market.name}{'-hourly' * options.hourly}.npz"
        table = extend(kept, market, download, options.start, HOUR if options.hourly else None)
        known = availability(table, (), IssueOptions(known_ahead=table.names))
        # A live answer has load only in the hours between its publication and the auction's results.
        loads = [name for name in table.names if not is_weather(name)]
        series = Prepared.of(mask_faults(table) if options.feed_checks else table, known)
        return _update(versions, own, series, options, loads)


def roll_back(market: Market, options: RetrainOptions, has_data: bool) -> Bundle:
    """Puts the last version back in service. It needs no torch."""
    if has_data or options.dry_run:
        raise InputError("rollback", "takes neither files nor a frame, nor `dry_run`")
    versions = _versions(market, options)
    with versions.locked():
        return versions.rollback()


def _versions(market: Market, options: RetrainOptions) -> Versions:
    if not (name := options.name or market.name):
        raise InputError("name", "give the model's folder a name, or give `market`")
    return Versions(options.models, name)


def _update(
    versions: Versions,
    own: Bundle | None,
    series: Prepared,
    options: RetrainOptions,
    at_times: Sequence[str] = (),
) -> Retraining:
    table = series.table
    if own and own.manifest.step != table.step:
        steps = f"{own.path} forecasts at {format_step(own.manifest.step)}, but these prices need "
        raise InputError("prices", f"{steps}{format_step(table.step)}; see `hourly`, or give another `name`")
    incumbent = own or Registry(tuple(bundled())).bundle_for(table.step)

    from spotcast.training.fitting.promotion import challenge

    decision = challenge(series, incumbent, versions.path.name, options, at_times)
    winner = None if options.dry_run else decision.winner
    serving = versions.promote(winner, incumbent) if winner else incumbent
    dates = [show(table.market.timezone, day)[:10] for day in decision.days]
    return Retraining(decision, dates, incumbent, serving, series.warnings)


def _drift(drift: "Drift") -> str:
    if drift.recorded_mae is None:
        return "Drift: unknown; the incumbent's manifest records no error on held-out days"
    line = f"MAE {drift.mae:.4g} against {drift.recorded_mae:.4g} in its manifest"
    if drift.recorded_coverage is not None:
        line += f"; coverage {drift.coverage:.0%} against {drift.recorded_coverage:.0%}"
    return f"Drift{' (LARGE)' if drift.is_large else ''}: {line}"


def extend(
    path: Path, market: Market, download: Download, since: date | None = None, step: int | None = None
) -> Table:
    """The table at `path`, brought up to date. A first download starts at `since`, or 3 years ago.

    The result has only the covariates that are downloaded today. The file keeps the others too.
    """
    if (kept := _load(path, market)) is None:
        table = new = download.table(since or local_date(market.timezone, time.time()) - _FIRST_REACH, step)
    else:
        priced = kept.priced_times
        oldest, newest = (local_date(market.timezone, int(at)) for at in (priced[0], priced[-1] + kept.step))
        first = since if since and since < oldest else newest - _OVERLAP
        new = download.table(first, kept.step)
        kept = kept.with_covariates(set(kept.names) - _redefined(kept, new))
        if (lacking := set(new.names) - set(kept.names)) and kept.start < new.start:
            kept = _merged(kept, download.covariates(kept, lacking))
        table = _merged(kept, new)
    contents = io.BytesIO()
    rows = np.vstack([table.prices, table.covariates])
    clock = [table.start, table.step]
    np.savez_compressed(contents, clock=clock, names=np.array(table.names, str), rows=rows)
    write_file(path, contents.getvalue())
    return table.with_covariates(new.names)


def _redefined(old: Table, new: Table) -> set[str]:
    """Such as a zone's own load in place of its country's. Joined, they would show a jump that never was."""
    overlap = old.unfilled(new.start, 0, len(new.prices))
    before, found = dict(zip(overlap.names, overlap.covariates, strict=True)), set()
    for name, values in zip(new.names, new.covariates, strict=True):
        both = ~np.isnan(change := abs(values - before.get(name, np.nan)))
        if both.any() and np.median(change[both]) > _REDEFINED * abs(values[both]).mean():
            found.add(name)
    return found


def _load(path: Path, market: Market) -> Table | None:
    if not path.exists():
        return None
    try:
        with path.open("rb") as file, np.load(file) as kept:
            (start, step), names, rows = kept["clock"].tolist(), kept["names"].tolist(), kept["rows"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(str(path), "this kept table cannot be read; delete it to fetch it anew") from error
    return Table(market, start, step, rows[0], tuple(names), rows[1:])


def _merged(old: Table, new: Table) -> Table:
    """A newer value wins, but a gap never replaces a value."""
    start, names = min(old.start, new.start), sorted({*old.names, *new.names})
    rows = np.full((1 + len(names), (max(old.end, new.end) - start) // old.step), np.nan)
    for table in (old, new):
        first = (table.start - start) // old.step
        places = [0, *(1 + names.index(name) for name in table.names)]
        for place, values in zip(places, (table.prices, *table.covariates), strict=True):
            np.copyto(rows[place, first : first + len(values)], values, where=~np.isnan(values))
    return Table(old.market, start, old.step, rows[0], tuple(names), rows[1:], new.notices)
