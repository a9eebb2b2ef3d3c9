"""The weekly update and its gate.

The newest days are held out, and the very weights that were scored on them are promoted. Each run moves
those days on, so a model in service trails the data by the gate's length and never further.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from spotcast.model import networks
from spotcast.model.availability import replay
from spotcast.model.bundle import FORMAT, Bundle, Manifest, Source, bundled
from spotcast.model.data.series import DAY, HOUR, Floats, Ints
from spotcast.model.data.table import Table
from spotcast.model.data.time import show
from spotcast.model.errors import InputError
from spotcast.model.forecaster import Forecaster
from spotcast.training.evaluation.metrics import errors, outcomes
from spotcast.training.fitting.examples import before, midnights
from spotcast.training.fitting.market import MIN_DAYS, source_of, update
from spotcast.training.fitting.market_correction import MOST_DAYS, DayExamples, day_examples
from spotcast.training.options import RetrainOptions
from spotcast.training.prepare import Prepared
from spotcast.training.store.export import graph_sizes, to_bundle, trial

GATE_DAYS = 14
FEWEST_GATE_DAYS = 7  # every weekday once
_PRICED = 0.75  # of a day's steps, for it to be scored
# A fortnight's error swings widely by season, so only a large move is called drift.
_DRIFT_RATIO, _DRIFT_COVERAGE = 1.5, 0.15


@dataclass(frozen=True)
class Score:
    mae: float
    pinball: float
    coverage: float  # of the 10-90% band

    def beats(self, other: "Score") -> bool:
        """The median must improve, and not at the cost of the bands."""
        return self.mae < other.mae and self.pinball <= other.pinball


@dataclass(frozen=True)
class Drift:
    """The incumbent's recent scores against those that its manifest recorded on held-out days."""

    mae: float
    recorded_mae: float | None
    coverage: float
    recorded_coverage: float | None

    @property
    def is_large(self) -> bool:
        worse = self.recorded_mae is not None and self.mae > _DRIFT_RATIO * self.recorded_mae
        recorded = self.recorded_coverage
        return worse or (recorded is not None and abs(self.coverage - recorded) > _DRIFT_COVERAGE)


@dataclass(frozen=True)
class Decision:
    reason: str
    days: Sequence[int] = ()  # the midnights that were scored
    incumbent: Score | None = None
    candidate: Score | None = None
    drift: Drift | None = None
    winner: Bundle | None = None  # the candidate, held in memory, if it is to be promoted


def challenge(
    series: Prepared,
    incumbent: Bundle,
    name: str,
    options: RetrainOptions,
    at_times: Collection[str] = (),
    examples_of: Callable[[Table, int], DayExamples] = day_examples,
) -> Decision:
    """Updates a copy of `incumbent`, and scores both through ONNX Runtime on days that neither has seen.

    They are scored on what is known at the time of issue, with and without the covariates that a request
    has only `at_times`. The copy learns from days with and without those, and likewise the late ones.
    """
    table, known, manifest = series.table, series.known, incumbent.manifest
    days, steps = unseen_days(table, manifest.trained_on)[-GATE_DAYS:], DAY // table.step

    def forecasts(bundle: Bundle) -> Floats:
        """(with and without, days, steps, levels + 1)."""
        run = partial(replay, Forecaster([bundle]), feed_checks=options.feed_checks, known=known)
        return np.array([run(each, days, steps) for each in _with_and_without(table, at_times)])

    def scored(values: Floats) -> Score:
        found = errors(outcomes(table, np.tile(days, len(values)), steps), np.concatenate(values))
        return Score(*cast(list[float], [found.mae, found.pinball, found.coverage["80"]]))  # all are priced

    theirs = forecasts(incumbent)
    made = np.isfinite(theirs).all(axis=(0, 2, 3))
    if len(days := days[made]) < FEWEST_GATE_DAYS:
        return Decision(_too_few(table, manifest, len(days)))
    standing = scored(theirs[:, made])
    split = next((split for split in ("gate", "test") if f"{split}_mae" in manifest.scores), "validation")
    recorded = manifest.scores.get
    drift = Drift(standing.mae, recorded(f"{split}_mae"), standing.coverage, recorded(f"{split}_coverage"))

    past = before(table, int(days[0]))
    source = source_of(past)
    is_fitted = any(s.market == source.market and s.until >= source.until for s in manifest.trained_on)
    # An older release's model may have nothing left to learn from these days, but a newer release has.
    base, newer = incumbent, _successor(manifest, table, days)
    if newer and (is_fitted or scored(forecasts(newer)).beats(standing)):
        base, manifest = newer, newer.manifest
    elif is_fitted:
        reason = f"it has been fitted on all but the {len(days)} days that the gate holds out"
        return Decision(reason, days.tolist(), standing, drift=drift)

    pasts = _with_and_without(past, {*at_times, *known.late} & {*past.names})
    earlier = _with_own_step(past, midnights(past))[-MOST_DAYS:].tolist()
    learnt = [found for day in earlier if (found := examples_of(pasts[day // DAY % len(pasts)], day))]
    if len(learnt) < MIN_DAYS:
        cause = f"expected {MIN_DAYS} days to learn from before the {len(days)} held out, found {len(learnt)}"
        raise InputError("prices", cause)

    network = networks.load(base)
    update(network, learnt, table.names, options.seed, options.half_life)
    score = scored(forecasts(trial(network, known.real_time)))
    if not score.beats(standing):
        return Decision("the candidate is not better", days.tolist(), standing, score, drift)
    sizes = graph_sizes(manifest.horizon * manifest.step // DAY)
    scores = {"gate_mae": score.mae, "gate_coverage": score.coverage, "gate_days": len(days)}
    winner = to_bundle(network, name, _joined(manifest.trained_on, source), scores, sizes)
    return Decision("the candidate is better", days.tolist(), standing, score, drift, winner)


def _successor(old: Manifest, table: Table, days: Ints) -> Bundle | None:
    """The bundled model, if it is a later release of the `old` network and has not seen the gate's `days`.

    Updates of the older weights would never gain what the release has learnt from other markets.
    """
    for bundle in bundled() if old.format < FORMAT else ():
        new = bundle.manifest
        is_alike = all(new.network.get(name, value) == value for name, value in old.network.items())
        if is_alike and (new.step, new.architecture) == (old.step, old.architecture):
            return bundle if np.isin(days, unseen_days(table, new.trained_on)).all() else None
    return None


def unseen_days(table: Table, trained_on: Sequence[Source]) -> Ints:
    """The priced days after the last that training read."""
    days = midnights(table)
    days = days[np.isfinite(outcomes(table, days, DAY // table.step)).mean(axis=1) >= _PRICED]
    seen = np.any([source.has_seen(table.market, days, days + DAY) for source in trained_on], axis=0)
    return np.asarray(days[np.flatnonzero(seen).max(initial=-1) + 1 :])


def _too_few(table: Table, manifest: Manifest, found: int) -> str:
    reason = f"the gate needs {FEWEST_GATE_DAYS} recent days that it was not fitted on, and found {found}"
    if manifest.trained_on:
        ends = max(source.until for source in manifest.trained_on), source_of(table).until
        fitted, priced = (show(table.market.timezone, int(end.timestamp())) for end in ends)
        reason += f". It was fitted on prices up to {fitted}, and these end at {priced}"
    return reason


def _with_own_step(table: Table, days: Ints) -> Ints:
    """Without the days before a market left hourly prices, which would teach that hours are flat."""
    if table.step == HOUR or not len(days):
        return days
    hours = outcomes(table, days, DAY // table.step).reshape(len(days), 24, -1)
    first = int((np.ptp(hours, axis=2) > 1e-6).any(axis=1).argmax())
    return days[first:]


def _with_and_without(table: Table, names: Collection[str]) -> list[Table]:
    return [table, table.with_covariates(set(table.names) - set(names))] if names else [table]


def _joined(sources: Sequence[Source], new: Source) -> list[Source]:
    """A span that overlaps the market's earlier one extends it, so the manifest does not grow by the week."""
    same = [s for s in sources if s.market == new.market and s.until >= new.start]
    start = min(source.start for source in (*same, new))
    return [*(s for s in sources if s not in same), new.model_copy(update={"start": start})]
