"""The PriceTransformer.

History is one token a day under sliding-window attention, plus global tokens. The horizon is one token
an hour; each attends to all of history and to the hours of its own lead day, so a longer horizon never
changes the forecast for an earlier day. The network corrects the regression's anchor and sets the bands.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.features import QUANTILES, quarters
from model.features.tokens import HISTORY_WIDTH, HORIZON_WIDTH
from model.networks.attention import attend, window_attention
from model.networks.habits import Habits

OUTPUTS = len(QUANTILES) + 1  # and the mean


@dataclass(frozen=True)
class Config:
    width: int = 64
    heads: int = 4
    layers: int = 3  # over the horizon, after one over history
    window: int = 72  # hours of history that a token sees each way, rounded up to whole days
    global_tokens: int = 1
    per_hour: int = 1  # steps: 1 or 4
    habits: int = 0  # 1 once it is fitted to one market


class Block(nn.Module):
    """A pre-norm block, split around its attention.

    Tokens are the rows of one matrix, whatever the batch: with more axes each layer exports two reshapes.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def split(self, tokens: Tensor, batch: int) -> tuple[Tensor, ...]:
        return _heads(self.project(tokens), batch, 3, self.heads)

    def forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(tokens.shape))
        result: Tensor = tokens + self.feed(tokens)
        return result


class PriceTransformer(nn.Module):
    architecture = "price-transformer"

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.config = config.width, config
        self.embed_day = nn.Linear(24 * HISTORY_WIDTH, width)
        self.global_tokens = nn.Parameter(0.1 * torch.randn(config.global_tokens, width))
        self.history_block = Block(config)
        self.memory = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.embed_hour = nn.Sequential(
            nn.Linear(HORIZON_WIDTH, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        # Each head starts with its own liking for nearby hours.
        slopes = 2.0 ** -torch.arange(config.heads)[:, None] * torch.arange(-23, 24).abs()
        self.nearness = nn.Parameter(-slopes.repeat(config.layers, 1, 1) / _NEARNESS_GAIN)
        self.head = nn.Sequential(nn.LayerNorm(width), _zeros(width, OUTPUTS))
        self.skip = _zeros(HORIZON_WIDTH, 1)
        if config.per_hour > 1:
            self.embed_quarters = _zeros(quarters.WIDTH, width)
            self.quarter_head = nn.Sequential(
                nn.Linear(width + quarters.WIDTH, width), nn.GELU(), _zeros(width, 4 * OUTPUTS)
            )
        self.habits = Habits(config.per_hour) if config.habits else None

    def reset_habits(self) -> Habits:
        """Gives the network habits that change nothing, to be fitted."""
        self.config, self.habits = replace(self.config, habits=1), Habits(self.config.per_hour)
        return self.habits

    def read_history(self, history: Tensor) -> Tensor:
        batch, width = len(history), self.config.width
        days = self.embed_day(history.reshape(-1, 24 * HISTORY_WIDTH)).reshape(batch, -1, width)
        days = days + _positions(days.shape[1], days).flip(0)
        tokens = torch.cat([self.global_tokens.expand(batch, -1, -1), days], dim=1).flatten(0, 1)
        query, key, value = self.history_block.split(tokens, batch)
        reach = math.ceil(self.config.window / 24)
        read: Tensor = self.history_block(
            tokens, window_attention(query, key, value, reach, len(self.global_tokens))
        )
        return read.reshape(batch, -1, width)

    def forward(self, history: Tensor, horizon: Tensor, quarters: Tensor | None = None) -> Tensor:
        """Gives (batch, steps, quantiles and mean), as scaled prices."""
        forecast = self._forecast(history, horizon, quarters)
        return forecast if self.habits is None else self.habits(forecast, history, horizon, quarters)

    def _forecast(self, history: Tensor, horizon: Tensor, quarters: Tensor | None) -> Tensor:
        batch, days = len(horizon), horizon.shape[1] // 24
        memory = self.memory(self.read_history(history).flatten(0, 1))
        memory = memory.reshape(batch, 1, -1, memory.shape[1]).expand(-1, days, -1, -1)
        past_key, past_value = _heads(memory, batch * days, 2, self.config.heads)
        hours = horizon.flatten(0, 1)
        tokens = self.embed_hour(hours)  # (batch x days x 24, width)
        tokens = (tokens.reshape(batch * days, 24, -1) + _positions(24, tokens)).flatten(0, 1)
        if quarters is not None:
            quarters = quarters.flatten(0, 1)
            tokens = tokens + self.embed_quarters(quarters)

        hour = torch.arange(24, device=hours.device)
        biases = functional.pad(
            self.nearness[..., hour - hour[:, None] + 23] * _NEARNESS_GAIN, (past_key.shape[2], 0)
        )
        for block, bias in zip(self.blocks, biases, strict=True):
            assert isinstance(block, Block)
            query, key, value = block.split(tokens, batch * days)
            key, value = torch.cat([past_key, key], dim=2), torch.cat([past_value, value], dim=2)
            tokens = block(tokens, attend(query, key, value, bias))

        raw: Tensor = self.head(tokens)[:, None]  # (batch x days x 24, steps an hour, outputs)
        shift: Tensor = self.skip(hours)[..., None]
        if quarters is not None:
            within = self.quarter_head(torch.cat([self.head[0](tokens), quarters], dim=-1))
            raw, shift = raw + torch.unflatten(within, -1, (4, OUTPUTS)), shift + quarters[..., :4, None]
        anchor, unit = hours[..., :1, None], hours[..., 1:2, None]
        return (anchor + unit * (shift + _ordered(raw))).reshape(batch, -1, OUTPUTS)


_NEARNESS_GAIN = 5  # lets these few parameters learn faster than the weights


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


def _heads(tokens: Tensor, batch: int, parts: int, heads: int) -> tuple[Tensor, ...]:
    """(batch x tokens, parts x width) to `parts` of (batch, heads, tokens, depth)."""
    depth = tokens.shape[-1] // (parts * heads)
    return tokens.reshape(batch, -1, parts * heads, depth).transpose(1, 2).chunk(parts, dim=1)


def _positions(length: int, tokens: Tensor) -> Tensor:
    width = tokens.shape[-1]
    rates = 100 ** -torch.linspace(0, 1, width // 2, device=tokens.device)
    angles = torch.arange(length, device=tokens.device)[:, None] * rates
    return 0.3 * torch.cat([angles.sin(), angles.cos()], dim=1)


def _zeros(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
