"""What training minimises. It is measured in prices, not scaled prices, so it follows the error in money."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from spotcast.model.features import MEDIAN, QUANTILES
from spotcast.model.features.scale import KNEE

Loss = Literal["pinball", "huber"]


def forecast_loss(forecast: Tensor, target: Tensor, unit: Tensor, kind: Loss = "pinball") -> Tensor:
    """`forecast` is (batch, steps, quantiles and mean), `target` (batch, steps) with NaN where unknown,
    and `unit` (batch,) the size of each window's recent errors."""
    known = ~target.isnan()
    unit = unit[:, None, None]
    error = (_linear(target.nan_to_num()[..., None]) - _linear(forecast)) / unit
    levels = forecast.new_tensor(QUANTILES)
    losses = torch.maximum(levels * error[..., :-1], (levels - 1) * error[..., :-1])
    if kind == "huber":
        losses = losses.select_scatter(_huber(error[..., MEDIAN], 1) / 2, -1, MEDIAN)
    # The median is the headline, so it counts three times. The mean's squared error is tamed only far out.
    total = (losses.sum(-1) + 2 * losses[..., MEDIAN]) / 9 + 0.02 * _huber(error[..., -1], 10)
    return (total * known * unit[..., 0].sqrt()).sum() / known.sum().clamp(min=1)


def _linear(scaled: Tensor) -> Tensor:
    """Undoes the scale's compression up to some 20 spreads, so that no one spike rules a batch."""
    near = scaled.clamp(-6, 6)
    return KNEE * torch.sinh(near / KNEE) + 10 * (scaled - near)


def _huber(error: Tensor, delta: float) -> Tensor:
    return functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=delta)
