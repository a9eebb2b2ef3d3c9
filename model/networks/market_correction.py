"""One market's habits: a linear correction to the day after a midnight, with weights for each hour.

Years of one market are too few days to teach the network much before it memorises them, but enough for a
ridge fit. `spotcast.training.fitting.market_correction` makes that fit.
"""

import torch
from torch import Tensor, nn

from spotcast.model.features import QUANTILES, quarters
from spotcast.model.features.tokens import CLOCK_COLUMN, COUNT_COLUMN, HORIZON_WIDTH


class Habits(nn.Module):
    centre: Tensor
    weights: Tensor

    def __init__(self, per_hour: int) -> None:
        super().__init__()
        width = 2 * (HORIZON_WIDTH - 2) + 3 * 24 + (quarters.WIDTH if per_hour > 1 else 0)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("weights", torch.zeros(24, width + 1, per_hour))

    def rows(self, history: Tensor, horizon: Tensor, quarters: Tensor | None = None) -> Tensor:
        """(batch, 24, width + 1): each hour's own inputs, and the shapes of its day and of the last one."""
        own = horizon[:, :24, 2:]
        shapes = torch.stack([horizon[:, :24, 0], history[:, -24:, 0]], dim=1)
        day = torch.cat([(shapes - shapes.mean(-1, keepdim=True)).flatten(1), history[:, -24:, 2]], dim=1)
        parts = [own, 0.7 * own.abs(), day[:, None].expand(-1, 24, -1)]
        rows = torch.cat(parts if quarters is None else [*parts, quarters[:, :24]], dim=-1)
        # Centred, an input that never varied gets no weight, so a request may differ in it unharmed.
        return torch.cat([rows - self.centre, rows.new_full((len(rows), 24, 1), 2.0)], dim=-1)

    def forward(self, forecast: Tensor, history: Tensor, horizon: Tensor, quarters: Tensor | None) -> Tensor:
        shift = (self.rows(history, horizon, quarters)[:, :, None] @ self.weights).flatten(1)
        # They hold for requests like those that they were fitted on: from midnight, with as many covariates.
        first = horizon[:, :1]
        alike = (first[..., CLOCK_COLUMN] > 0.999) & (
            first[..., COUNT_COLUMN] > self.centre[COUNT_COLUMN - 2] - 0.1
        )
        later = shift.new_zeros(len(shift), forecast.shape[1] - shift.shape[1])
        shift = torch.cat([torch.where(alike, shift.clamp(-2, 2), 0.0), later], dim=1)
        return forecast + (shift * band_width(forecast))[..., None]


def band_width(forecast: Tensor) -> Tensor:
    """The unit of the correction: a normal distribution's standard deviation, from the quartiles."""
    return (forecast[..., QUANTILES.index(0.75)] - forecast[..., QUANTILES.index(0.25)]) / 1.35
