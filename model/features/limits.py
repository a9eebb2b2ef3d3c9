"""A market's floor and cap: given, a preset's, or learnt where its history shows them."""

from dataclasses import replace
from math import inf, isfinite
from typing import Literal, NamedTuple

import numpy as np

from spotcast.model.data.kinds import group_of
from spotcast.model.data.markets import Limits, Market
from spotcast.model.data.series import DAY, HOUR, extent, present
from spotcast.model.data.table import Table

_HOURS, _DAYS = 8, 3  # that prices must have sat at one level
# How far a few prices may lie beyond that level, as a share of their spread: at all, and in the last days.
_SLACK, _RECENT_SLACK = 0.08, 0.01
_RECENT = 3 * DAY
_ROUNDING = 1e-6  # relative: a trip through single precision
# A learnt limit keeps this share of the network's chance beyond it, over the days on which prices sat there.
# `python -m benchmarks.real_feeds limits` compares that with how often such limits are passed.
_PASSING = 0.1


class Limit(NamedTuple):
    value: float  # in the prices' own unit
    source: Literal["given", "preset", "learnt"]


class Bounds(NamedTuple):
    limits: Limits  # given, or else learnt
    met: Limits  # those of them that the history sits at. The network has never met any other kind
    hard: Limits  # given, or else a preset's: no price may pass them
    passing: tuple[float, float]  # the share of the chance beyond each of `limits` that stays there

    def applied(self, market: Market) -> dict[str, Limit]:
        """By "floor" and "cap", the tighter limit at each end."""
        applied = {}
        for name, given, own, hard, sign in zip(
            ("floor", "cap"), (market.floor, market.cap), self.limits, self.hard, (-1, 1), strict=True
        ):
            if isfinite(hard) and sign * own >= sign * hard - _ROUNDING * abs(hard):
                applied[name] = Limit(hard, "preset" if given is None else "given")
            elif isfinite(own):
                applied[name] = Limit(own, "learnt")
        return applied


def learn_limits(window: Table, spread: float) -> Bounds:
    market = window.market
    lowest, highest = extent(present(window.prices))
    days = _days_at(window, lowest, spread), _days_at(window, highest, spread)
    learnt = lowest if days[0] else -inf, highest if days[1] else inf
    floor, cap = market.floor, market.cap
    if floor is None:
        floor = learnt[0] if cap is None or learnt[0] <= cap else -inf
    if cap is None:
        cap = learnt[1] if learnt[1] >= floor else inf
    met = (
        floor if abs(floor - learnt[0]) <= _SLACK * spread else -inf,
        cap if abs(cap - learnt[1]) <= _SLACK * spread else inf,
    )
    passing = _PASSING / max(days[0], 1), _PASSING / max(days[1], 1)
    return Bounds((floor, cap), met, _hard_limits(window, lowest, highest), passing)


def _hard_limits(window: Table, lowest: float, highest: float) -> Limits:
    """A preset's give way to a history that has passed them. An auction's do not bind real-time prices."""
    market = window.market
    floor, cap = market.known_limits
    is_exempt = market.gate_closure and (market.real_time or "day_ahead" in map(group_of, window.names))
    if not is_exempt and floor - _ROUNDING * abs(floor) <= lowest <= highest <= cap + _ROUNDING * abs(cap):
        return floor, cap
    return replace(market, unit_factor=None).known_limits


def _days_at(window: Table, extreme: float, spread: float) -> int:
    """On which prices sat at one level near this extreme; 0 if they show no limit there."""
    inside, step = abs(window.prices - extreme), window.step
    near, fewest = np.sort(inside[inside <= _SLACK * spread]), _HOURS * HOUR // step
    if not np.count_nonzero(near[fewest - 1 :] == near[: 1 - fewest]):  # no level is that common
        return 0
    levels, counts = np.unique(near, return_counts=True)
    level = levels[counts.argmax()]
    sitting = np.flatnonzero(inside == level)
    days = int(np.count_nonzero(np.diff(sitting * step // DAY))) + 1
    passed = (inside[-_RECENT // step :] < level - _RECENT_SLACK * spread).any()
    return days if days >= _DAYS and not passed else 0
