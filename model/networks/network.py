"""What every architecture shares: its inputs, its outputs and a market's habits.

Each forecasts its lead days apart from one another. So a longer horizon never changes an earlier day, its
cost is linear, and training takes one lead day at a time, however far ahead.
"""

from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from spotcast.model.features import QUANTILES, quarters
from spotcast.model.features.tokens import HORIZON_WIDTH
from spotcast.model.networks.layers import zeros
from spotcast.model.networks.market_correction import Habits
from spotcast.model.networks.trace import Trace

OUTPUTS = len(QUANTILES) + 1  # and the mean


@dataclass(frozen=True)
class Settings:
    width: int = 64
    heads: int = 4
    layers: int = 3
    per_hour: int = 1  # steps: 1 or 4
    habits: int = 0  # 1 once it is fitted to one market

    def in_use(self) -> set[str]:
        """The names of those that have an effect."""
        return set(asdict(self))


class Network(nn.Module):
    architecture: ClassVar[str]
    defaults: ClassVar[Settings]

    def __init__(self, config: Settings) -> None:
        super().__init__()
        self.config = config
        self.skip = zeros(HORIZON_WIDTH, 1)
        if config.per_hour > 1:
            self.embed_quarters = zeros(quarters.WIDTH, config.width)
            self.quarter_head = nn.Sequential(
                nn.Linear(config.width + quarters.WIDTH, config.width),
                nn.GELU(),
                zeros(config.width, 4 * OUTPUTS),
            )
        self.habits = Habits(config.per_hour) if config.habits else None

    def forward(self, history: Tensor, horizon: Tensor, quarters: Tensor | None = None) -> Tensor:
        """Gives (batch, steps, quantiles and mean), as scaled prices."""
        forecast = self.predict(history, horizon, quarters, None)
        return forecast if self.habits is None else self.habits(forecast, history, horizon, quarters)

    def explain(self, history: Tensor, horizon: Tensor, quarters: Tensor | None = None) -> dict[str, Tensor]:
        """What it looked at, for one window and one lead day."""
        trace = Trace()
        self.predict(history, horizon, quarters, trace)
        return trace.outputs

    def predict(
        self, history: Tensor, horizon: Tensor, quarters: Tensor | None, trace: Trace | None
    ) -> Tensor:
        """`forward` without the habits."""
        raise NotImplementedError

    def reset_habits(self) -> Habits:
        """Gives the network habits that change nothing, to be fitted."""
        self.config, self.habits = replace(self.config, habits=1), Habits(self.config.per_hour)
        return self.habits

    def guess(self, horizon: Tensor) -> Tensor:
        """(batch, hours, 1): the regressions' anchor, with a linear correction."""
        guess: Tensor = horizon[..., :1] + horizon[..., 1:2] * self.skip(horizon)
        return guess

    def with_quarters(self, tokens: Tensor, quarters: Tensor | None) -> Tensor:
        return tokens if quarters is None else tokens + self.embed_quarters(quarters).reshape(tokens.shape)

    def read_out(
        self, centre: Tensor, raw: Tensor, tokens: Tensor, horizon: Tensor, quarters: Tensor | None
    ) -> Tensor:
        """`raw` has OUTPUTS for each hour's token: its distance from `centre`, and its bands, in units of
        the recent error."""
        batch, hours = horizon.shape[:2]
        raw = raw.reshape(batch, hours, 1, OUTPUTS)
        if quarters is None:
            offsets = _ordered(raw)
        else:
            within = self.quarter_head(torch.cat([tokens.reshape(batch, hours, -1), quarters], dim=-1))
            offsets = quarters[..., :4, None] + _ordered(raw + torch.unflatten(within, -1, (4, OUTPUTS)))
        return (centre.reshape(batch, hours, 1, 1) + horizon[..., 1:2, None] * offsets).flatten(1, 2)


def _ordered(raw: Tensor) -> Tensor:
    """Quantiles that cannot cross: the median, with positive gaps stacked on each side of it."""
    median, gaps, mean = torch.split(raw, [1, 6, 1], dim=-1)
    stack = [
        [-1, 0, 0, 0, 0, 0, 0, 0],
        [-1, -1, 0, 0, 0, 0, 0, 0],
        [-1, -1, -1, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 1, 1, 0],
        [0, 0, 0, 0, 0, 1, 1, 0],
        [0, 0, 0, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 0, 0, 0.3],
    ]
    return median + torch.cat([functional.softplus(gaps + 0.3), mean], dim=-1) @ raw.new_tensor(stack)
