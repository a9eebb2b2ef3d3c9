"""What a forecast is worth: a battery is planned on it, and settled at the real prices."""

from math import sqrt

import numpy as np

from spotcast.model.data.series import HOUR, Floats, Ints
from spotcast.training.options import Battery

_TIE = 1e-6  # of the day's largest price, per MWh: settles ties in favour of standing idle
_IDLE = 1e-6  # MWh per MW, above the solver's tolerance


def earnings(sold: Floats, outcome: Floats, battery: Battery) -> Floats:
    """For each row of a schedule, in the prices' unit times MWh."""
    return np.asarray(np.nansum(sold * outcome, axis=1) - battery.wear * sold.clip(min=0).sum(axis=1))


def schedule(prices: Floats, followed: Ints, days: Ints, step: int, battery: Battery) -> Floats:
    """The MWh to sell (negative: to buy) at `prices`, (plans, steps). Idle where they are NaN.

    Each plan is `followed` for some steps, and is 0 after them. The first starts empty, and each next one
    from the charge that is left. Plans that have the same number in `days` share its limit of cycles.
    """
    # A plan that is followed to its end leaves the cells empty, so the next does not depend on it.
    are_apart = battery.cycles is None and (followed == prices.shape[1]).all()
    simple, sold = are_apart & ~(prices < 0).any(axis=1), np.zeros(prices.shape)
    sold[simple] = _by_merit_order(prices[simple], step, battery)

    program, charge, others = _Program(prices.shape[1], step, battery), 0.0, np.flatnonzero(~simple)
    for rows in np.split(others, np.flatnonzero(np.diff(days[others])) + 1):
        steps_left, sold_today = int(followed[rows].sum()), 0.0
        for row, steps in zip(rows.tolist(), followed[rows].tolist(), strict=True):
            sold[row, :steps], charge = program.solve(prices[row], steps, charge, steps_left, sold_today)
            steps_left, sold_today = steps_left - steps, sold_today + sold[row].clip(min=0).sum()
    return battery.power * sold


def _by_merit_order(prices: Floats, step: int, battery: Battery) -> Floats:
    """`_Program`'s plans but for ties, from empty cells with no negative price or limit of cycles.

    Each step sells all that it can, and makes two offers of energy in the cells: to call that sale off, and
    to buy. The cheapest offers so far cover the sale, and as many of the next as the cells hold stay open.
    """
    steps, one_way = prices.shape[1], sqrt(battery.efficiency)
    most = np.isfinite(prices) * (step / HOUR)  # MWh at the meter; the offers are in the cells
    sizes = np.hstack([most / one_way, most * one_way])
    costs = np.hstack([(prices - battery.wear) * one_way, prices / one_way])
    order = costs.argsort(axis=1, kind="stable")  # in a tie, it stands idle
    offers, made_at = np.take_along_axis(sizes, order, axis=1), order % steps
    offered, taken = np.zeros((2, *costs.shape))  # each is summed along the merit order
    for at in range(steps):
        offered += (offers * (made_at == at)).cumsum(axis=1)
        covering = np.minimum(offered, sizes[:, at, None])
        taken += covering
        offered = np.minimum(offered - covering, battery.energy / battery.power)
    called_off, bought = np.hsplit(np.take_along_axis(np.diff(taken, prepend=0), order.argsort(), axis=1), 2)
    return np.asarray(most - called_off * one_way - bought / one_way).round(12)  # idle is exactly 0


class _Program:
    """One linear program for each MW. Only prices and bounds change, so each solve starts from the last."""

    def __init__(self, steps: int, step: int, battery: Battery) -> None:
        import highspy  # slow to import, and only some plans need it

        self.most, self.wear = step / HOUR, battery.wear
        self.capacity, one_way = battery.energy / battery.power, sqrt(battery.efficiency)
        self.daily = None if battery.cycles is None else battery.cycles * self.capacity * one_way
        self.solver = solver = highspy.Highs()  # type: ignore[no-untyped-call]
        solver.silent()
        bought, sold, stored = (solver.addVariables(count) for count in (steps, steps, steps + 1))
        solver.addConstrs(stored[1:] == stored[:-1] + bought * one_way - sold * (1 / one_way))
        # True of any schedule that goes one way at a time; they leave little to gain from going both.
        solver.addConstrs(bought + sold <= self.most)
        solver.addConstrs(stored[:-1] + bought * one_way <= self.capacity)
        solver.addConstrs(sold * (1 / one_way) <= stored[:-1])
        if self.daily is not None:
            sold_before = solver.addVariables(steps + 1)
            solver.addConstrs(sold_before[1:] == sold_before[:-1] + sold)
        self.columns = np.arange(solver.getNumCol(), dtype=np.int32)

    def solve(
        self, prices: Floats, followed: int, charge: float, steps_today: int, sold_today: float
    ) -> tuple[Floats, float]:
        """The MWh sold in the steps that are followed, and the charge after them."""
        steps, known = len(prices), np.isfinite(prices)
        costs = np.where(known, prices, 0.0).astype(np.float64)
        costs = np.concatenate([costs, self.wear - costs])
        costs /= np.abs(costs).max() or 1.0  # the solver's tolerances are absolute
        self.solver.changeColsCost(2 * steps, self.columns[: 2 * steps], costs + _TIE)

        lower, upper = np.zeros(len(self.columns)), np.full(len(self.columns), self.capacity)
        upper[:steps] = upper[steps : 2 * steps] = known * self.most
        lower[2 * steps] = upper[2 * steps] = upper[3 * steps] = charge  # it ends with no more than it has
        if self.daily is not None:
            is_tomorrow = np.arange(steps + 1) > steps_today
            upper[3 * steps + 1 :] = max(self.daily - sold_today, 0) + self.daily * is_tomorrow
        self.solver.changeColsBounds(len(self.columns), self.columns, lower, upper)
        # At a negative price it pays to burn energy by buying and selling at once. Forbidding the smaller
        # trade, step by step, earns nearly what an integer program would, and is much quicker.
        while True:
            found = self._optimum()
            trades = found[: 2 * steps].reshape(2, steps)[:, :followed]  # bought, sold
            both = np.flatnonzero(trades.min(axis=0) > _IDLE)
            if not both.size:
                return trades[1] - trades[0], min(max(found[2 * steps + followed], 0), self.capacity)
            self.solver.changeColBounds(int(trades[:, both[0]].argmin() * steps + both[0]), 0, 0)

    def _optimum(self) -> Floats:
        self.solver.run()
        if (status := self.solver.getModelStatus()).name != "kOptimal":
            raise RuntimeError(f"HiGHS found no schedule: {status}")
        return np.array(self.solver.getSolution().col_value)
