"""What every architecture shares: its outputs, the refiner and a market's correction.

Each forecasts its lead days apart from one another. So a longer horizon never changes an earlier day, its
cost is linear, and training takes one lead day at a time, however far ahead.
"""

from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from spotcast.model.distribution import NETWORK_MEDIAN
from spotcast.model.features import quarters
from spotcast.model.features.tokens import CONTEXT, HORIZON
from spotcast.model.networks.layers import STACK, Inputs, zeros
from spotcast.model.networks.market_correction import MarketCorrection
from spotcast.model.networks.refiner import Refiner
from spotcast.model.networks.trace import Trace

OUTPUTS = 8  # of a head: the median, three gaps to quantiles on each side of it, and the mean
_UNSEEN = 0.25  # more width for hours that never had a price; training has too few of them
_TAIL_GAPS = (1.5, 1.1, 1.1, 1.5)  # out to 1, 2.5, 97.5 and 99%, at first, as multiples of the last gap


@dataclass(frozen=True)
class NetworkConfig:
    width: int = 64
    heads: int = 4
    layers: int = 3
    per_hour: int = 1  # steps: 1, 4 or 12
    correction: int = 0  # 1 once it is fitted to one market
    widening: float = 1.0  # of the bands after the first lead day

    def in_use(self) -> set[str]:
        """The names of those that have an effect."""
        return set(asdict(self))


class Network(nn.Module):
    architecture: ClassVar[str]
    defaults: ClassVar[NetworkConfig]

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.skip = zeros(HORIZON.width, 1)
        self.tails = zeros(config.width, len(_TAIL_GAPS))
        if config.per_hour > 1:
            self.embed_quarters = zeros(quarters.WIDTH, config.width)
            self.quarter_head = nn.Sequential(
                nn.Linear(config.width + quarters.WIDTH, config.width),
                nn.GELU(),
                zeros(config.width, 4 * OUTPUTS),
            )
        self.refiner = Refiner()
        self.correction = MarketCorrection(config.per_hour) if config.correction else None

    def forward(self, **tensors: Tensor) -> Tensor:
        """Takes the fields of `Inputs`. Gives (batch, steps, quantiles and mean), as scaled prices."""
        inputs = Inputs(**tensors)
        rows = self.predict(inputs, None), inputs.steps, inputs.horizon, inputs.context
        days = inputs.horizon.shape[1] // 24
        by_day = (torch.unflatten(each, 1, (days, -1)).flatten(0, 1) for each in rows)
        forecast: Tensor = self.refiner(*by_day).reshape(rows[0].shape)
        if self.config.widening != 1:
            later = inputs.horizon[..., HORIZON["later_day"]].repeat_interleave(self.config.per_hour, dim=1)
            quantiles, mean = forecast[..., :-1], forecast[..., -1:]
            wider = (self.config.widening - 1) * later * (quantiles - forecast[..., NETWORK_MEDIAN, None])
            forecast = torch.cat([quantiles + wider, mean], dim=-1)
        return forecast if self.correction is None else self.correction(forecast, inputs)

    def explain(self, **tensors: Tensor) -> dict[str, Tensor]:
        """What it looked at, for one window and one lead day."""
        trace = Trace()
        self.predict(Inputs(**tensors), trace)
        return trace.outputs

    def predict(self, inputs: Inputs, trace: Trace | None) -> Tensor:
        """`forward` without the refiner, the widening and the market's correction."""
        raise NotImplementedError

    def remove_correction(self) -> None:
        self.config, self.correction = replace(self.config, correction=0), None

    def add_correction(self) -> MarketCorrection:
        """One that changes nothing, to be fitted."""
        self.config = replace(self.config, correction=1)
        self.correction = MarketCorrection(self.config.per_hour)
        return self.correction

    def guess(self, horizon: Tensor) -> Tensor:
        """(batch, hours, 1): the regressions' anchor, with a linear correction."""
        guess: Tensor = horizon[..., HORIZON["anchor"]] + horizon[..., HORIZON["unit"]] * self.skip(horizon)
        return guess

    def with_quarters(self, tokens: Tensor, quarters: Tensor | None) -> Tensor:
        return tokens if quarters is None else tokens + self.embed_quarters(quarters).reshape(tokens.shape)

    def read_out(self, centre: Tensor, raw: Tensor, tokens: Tensor, inputs: Inputs) -> Tensor:
        """`raw` has OUTPUTS for each hour's token: its distance from `centre`, and its bands, in units of
        the recent error."""
        (batch, hours), quarters = inputs.horizon.shape[:2], inputs.quarters
        raw, tails = raw.reshape(batch, hours, 1, OUTPUTS), self.tails(tokens).reshape(batch, hours, 1, -1)
        widening = 1 + _UNSEEN * inputs.context[..., CONTEXT["unseen"], None]
        if quarters is None:
            offsets = _ordered(raw, tails, widening)
        else:
            within = self.quarter_head(torch.cat([tokens.reshape(batch, hours, -1), quarters], dim=-1))
            by_quarter = raw + torch.unflatten(within, -1, (4, OUTPUTS))
            offsets = quarters[..., :4, None] + _ordered(by_quarter, tails, widening)
        unit = inputs.horizon[..., HORIZON["unit"], None]
        forecast = (centre.reshape(batch, hours, 1, 1) + unit * offsets).flatten(1, 2)
        return forecast.repeat_interleave(3, dim=1) if self.config.per_hour == 12 else forecast


def _ordered(raw: Tensor, tails: Tensor, widening: Tensor) -> Tensor:
    """Quantiles that cannot cross: the median, with positive gaps stacked on each side of it."""
    median, gaps, mean = torch.split(raw, [1, 6, 1], dim=-1)
    gaps = functional.softplus(gaps + 0.3) * widening
    factors = tails.clamp(max=4).exp() * raw.new_tensor(_TAIL_GAPS)
    lower, upper = factors[..., :2] * gaps[..., :1], factors[..., 2:] * gaps[..., -1:]
    return median + torch.cat([lower, gaps, upper, 0.3 * mean], dim=-1) @ raw.new_tensor(STACK)
