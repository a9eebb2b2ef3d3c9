"""What every network reads, and small parts that more than one of them uses."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from spotcast.model.features.tokens import CONTEXT, HISTORY, HORIZON

# From the gaps between quantiles, and the mean, to distances from the median. Gap g lies between quantiles g
# and g + 1, and the median is quantile 5.
STACK = [[-float(q <= g) if g < 5 else float(g < q < 11) for q in range(12)] for g in range(10)]
STACK.append([0.0] * 11 + [1.0])


class Inputs(NamedTuple):
    """model/features names the columns."""

    history: Tensor  # (batch, past hours, HISTORY)
    horizon: Tensor  # (batch, lead hours, HORIZON)
    context: Tensor  # (batch, lead hours, CONTEXT)
    familiar: Tensor  # (batch, lead hours, 1): how far a market's correction holds for these covariates
    steps: Tensor  # (batch, lead hours, steps an hour, STEPS)
    quarters: Tensor | None = None  # (batch, lead hours, quarters.WIDTH)


class Embedding(nn.Module):
    """A token for each hour: a linear map of its values, normalised, plus projected time features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.known = nn.Sequential(nn.Linear(HISTORY.width, width), nn.LayerNorm(width))
        self.coming = nn.Sequential(nn.Linear(HORIZON.width, width), nn.LayerNorm(width))
        self.context = zeros(CONTEXT.width, width)
        self.time = nn.Linear(3, width, bias=False)

    def past(self, history: Tensor, horizon: Tensor) -> Tensor:
        """`history` is whole days. It has no clock, so it takes the horizon's, less any clock change."""
        cos, sin = horizon[:, :24, HORIZON["clock"]].chunk(2, dim=-1)
        shift = horizon[:, :24, HORIZON["clock_change"]] * (math.pi / 12)
        clock = torch.cat([cos * shift.cos() + sin * shift.sin(), sin * shift.cos() - cos * shift.sin()], -1)
        time = torch.cat([*[clock] * (history.shape[1] // 24)], dim=1), history[..., HISTORY["day_off"]]
        tokens: Tensor = self.known(history) + self.time(torch.cat(time, dim=-1))
        return tokens

    def ahead(self, inputs: Inputs) -> Tensor:
        horizon = inputs.horizon
        time = torch.cat([horizon[..., HORIZON["clock"]], horizon[..., HORIZON["day_off"]]], dim=-1)
        tokens: Tensor = self.coming(horizon) + self.context(inputs.context) + self.time(time)
        return tokens


def each_day(tokens: Tensor, days: int) -> Tensor:
    """(batch, length, width) to (batch x days, length, width)."""
    return tokens[:, None].expand(-1, days, -1, -1).flatten(0, 1)


def split_heads(tokens: Tensor, batch: int, parts: int, heads: int) -> tuple[Tensor, ...]:
    """(batch x tokens, parts x width) to `parts` of (batch, heads, tokens, depth)."""
    depth = tokens.shape[-1] // (parts * heads)
    return tokens.reshape(batch, -1, parts * heads, depth).transpose(1, 2).chunk(parts, dim=1)


class Projections(nn.Module):
    """The linear maps on each side of multi-head attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.pair = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)

    def split(self, tokens: Tensor, seen: Tensor) -> tuple[Tensor, ...]:
        """Queries from `tokens`, keys and values from `seen`."""
        queries = split_heads(self.query(tokens), len(tokens), 1, self.heads)
        return queries + split_heads(self.pair(seen), len(tokens), 2, self.heads)

    def join(self, attended: Tensor) -> Tensor:
        joined: Tensor = self.merge(attended.transpose(1, 2).flatten(2))
        return joined


def feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))


def positions(length: int, tokens: Tensor) -> Tensor:
    """Sinusoids, (length, width)."""
    width = tokens.shape[-1]
    rates = 100 ** -torch.linspace(0, 1, width // 2, device=tokens.device)
    angles = torch.arange(length, device=tokens.device)[:, None] * rates
    return 0.3 * torch.cat([angles.sin(), angles.cos()], dim=1)


def zeros(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
