"""What one market does differently: a linear correction of the forecast, for each hour of the local clock.

Years of one market are too few days to teach the network much before it memorises them, but enough for a
ridge fit. training/fitting/market_correction.py makes that fit.
"""

import math

import torch
from torch import Tensor, nn

from spotcast.model.distribution import NETWORK_QUANTILES
from spotcast.model.features import quarters
from spotcast.model.features.tokens import CONTEXT, HISTORY, HORIZON
from spotcast.model.networks.layers import Inputs

LARGEST = 1  # in band widths
_INTERCEPT = 2.0  # larger than the other inputs, so that the ridge shrinks it less
_OWN = HORIZON.span("other_fits", "named_covariates")  # the slot after those may hold any covariate


class MarketCorrection(nn.Module):
    centre: Tensor
    weights: Tensor
    covariates: tuple[str, ...] = ()  # that it was fitted with

    def __init__(self, per_hour: int) -> None:
        super().__init__()
        within_hour = quarters.WIDTH if per_hour > 1 else 0
        width = 2 * (_OWN.stop - _OWN.start) + CONTEXT.width + 3 * 24 + within_hour
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("weights", torch.zeros(24, width + 1, per_hour))

    def rows(self, inputs: Inputs) -> Tensor:
        """(batch, hours, width + 1): each hour's own inputs, and the shapes of its day and of the eve."""
        horizon, last_day = inputs.horizon, inputs.history[:, -24:]
        batch, hours = horizon.shape[:2]
        # How many covariates there are says nothing about what they are.
        own = _without(horizon, HORIZON["covariate_count"])[..., _OWN]
        context = _without(inputs.context, CONTEXT["covariate_count"])
        clock = clock_hours(horizon).reshape(batch, -1, 24, 24)
        anchor = horizon[..., HORIZON["anchor"]].reshape(batch, -1, 1, 24)
        price = last_day[..., HISTORY["price"]].mT
        past = torch.cat([price - price.mean(-1, keepdim=True), last_day[..., HISTORY["error"]].mT], dim=1)
        shapes = torch.cat([(anchor - anchor.mean(-1, keepdim=True)) @ clock, past[:, None] @ clock], dim=2)
        day = shapes.flatten(2)[:, :, None].expand(-1, -1, 24, -1).flatten(1, 2)
        parts = [own, 0.7 * own.abs(), context, day]
        rows = torch.cat(parts if inputs.quarters is None else [*parts, inputs.quarters], dim=-1)
        # Centred, an input that never varied gets no weight, so a request may differ in it unharmed.
        return torch.cat([rows - self.centre, rows.new_full((batch, hours, 1), _INTERCEPT)], dim=-1)

    def forward(self, forecast: Tensor, inputs: Inputs) -> Tensor:
        by_clock = self.rows(inputs) @ self.weights.transpose(0, 1).flatten(1)
        shift = (clock_hours(inputs.horizon)[:, :, None] @ torch.unflatten(by_clock, -1, (24, -1)))[:, :, 0]
        shift = (shift.clamp(-LARGEST, LARGEST) * strength(inputs)).flatten(1)
        return forecast + (shift * band_width(forecast))[..., None]


def clock_hours(horizon: Tensor) -> Tensor:
    """(batch, hours, 24): 1 for the hour of the local clock, shared between two where it starts between."""
    angles = torch.arange(24, device=horizon.device) * (math.pi / 12)
    nearness = horizon[..., HORIZON["clock"]] @ torch.stack([angles.cos(), angles.sin()])
    shares = (nearness - math.cos(math.pi / 12) - 1e-3).clamp(min=0) + 1e-9
    return shares / (24 * shares.mean(-1, keepdim=True))


def strength(inputs: Inputs) -> Tensor:
    """(batch, hours, 1). It fades with the lead day, and as covariates that it has never met take over."""
    return inputs.familiar * (-inputs.horizon[..., HORIZON["log_lead_day"]]).exp()


def band_width(forecast: Tensor) -> Tensor:
    """The unit of the correction: a normal distribution's standard deviation, from the quartiles."""
    lower, upper = (forecast[..., NETWORK_QUANTILES.index(level)] for level in (0.25, 0.75))
    return (upper - lower) / 1.35


def _without(rows: Tensor, columns: slice) -> Tensor:
    every = torch.arange(rows.shape[-1], device=rows.device)
    return rows * every.ne(columns.start)
