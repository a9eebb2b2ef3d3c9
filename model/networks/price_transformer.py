"""The PriceTransformer.

History is one token a day under sliding-window attention, plus global tokens. The horizon is one token
an hour; each attends to all of history and to the hours of its own lead day. The network corrects the
regression's anchor and sets the bands.
"""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from spotcast.model.errors import InputError
from spotcast.model.features.tokens import CONTEXT, HISTORY, HORIZON
from spotcast.model.networks.layers import Inputs, each_day, feed_forward, positions, split_heads, zeros
from spotcast.model.networks.network import OUTPUTS, Network, NetworkConfig
from spotcast.model.networks.trace import GLOBAL, Span, Trace, spans

_NEARNESS_GAIN = 5  # lets these few parameters learn faster than the weights
_BLOCK = 32  # tokens that share one small score matrix


@dataclass(frozen=True)
class Config(NetworkConfig):
    """Its `layers` are over the horizon, after one over history."""

    window: int = 72  # hours of history that a token sees each way, rounded up to whole days
    global_tokens: int = 1

    def __post_init__(self) -> None:
        if self.window < 64:
            raise InputError("window", f"expected at least 64 hours, found {self.window}")


class TransformerBlock(nn.Module):
    """A pre-norm block, split around its attention.

    Tokens are the rows of one matrix, whatever the batch: with more axes each layer exports two reshapes.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), *feed_forward(width))

    def split(self, tokens: Tensor, batch: int) -> tuple[Tensor, ...]:
        return split_heads(self.project(tokens), batch, 3, self.heads)

    def forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(tokens.shape))
        result: Tensor = tokens + self.feed(tokens)
        return result


class PriceTransformer(Network):
    architecture, defaults = "price-transformer", Config()
    config: Config

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        width = config.width
        self.embed_day = nn.Linear(24 * HISTORY.width, width)
        self.global_tokens = nn.Parameter(0.1 * torch.randn(config.global_tokens, width))
        self.history_block = TransformerBlock(config)
        self.memory = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.embed_hour = nn.Sequential(
            nn.Linear(HORIZON.width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.embed_context = zeros(CONTEXT.width, 2 * width)
        self.blocks = nn.ModuleList(TransformerBlock(config) for _ in range(config.layers))
        # Each head starts with its own liking for nearby hours.
        slopes = 2.0 ** -torch.arange(config.heads)[:, None] * torch.arange(-23, 24).abs()
        self.nearness = nn.Parameter(-slopes.repeat(config.layers, 1, 1) / _NEARNESS_GAIN)
        self.head = nn.Sequential(nn.LayerNorm(width), zeros(width, OUTPUTS))

    def read_history(self, history: Tensor, trace: Trace | None = None) -> Tensor:
        batch, width = len(history), self.config.width
        days = self.embed_day(history.reshape(-1, 24 * HISTORY.width)).reshape(batch, -1, width)
        days = days + positions(days.shape[1], days).flip(0)
        tokens = torch.cat([self.global_tokens.expand(batch, -1, -1), days], dim=1).flatten(0, 1)
        query, key, value = self.history_block.split(tokens, batch)
        reach = math.ceil(self.config.window / 24)
        mix = partial(window_attention, query, key, reach=reach, shared=len(self.global_tokens))
        if trace:
            trace.attention("history 1", mix, self._past(history), self._past(history))
        read: Tensor = self.history_block(tokens, mix(value))
        return read.reshape(batch, -1, width)

    def predict(self, inputs: Inputs, trace: Trace | None) -> Tensor:
        history, horizon, quarters = inputs.history, inputs.horizon, inputs.quarters
        batch, days = len(horizon), horizon.shape[1] // 24
        memory = self.memory(self.read_history(history, trace).flatten(0, 1))
        memory = each_day(memory.reshape(batch, -1, memory.shape[1]), days)
        past_key, past_value = split_heads(memory, batch * days, 2, self.config.heads)
        hidden = self.embed_hour[0](horizon.flatten(0, 1)) + self.embed_context(inputs.context.flatten(0, 1))
        tokens = self.embed_hour[2](self.embed_hour[1](hidden))  # (batch x days x 24, width)
        tokens = (tokens.reshape(batch * days, 24, -1) + positions(24, tokens)).flatten(0, 1)
        tokens = self.with_quarters(tokens, quarters)

        hour = torch.arange(24, device=tokens.device)
        within_day = self.nearness[..., hour - hour[:, None] + 23] * _NEARNESS_GAIN
        biases = functional.pad(within_day, (past_key.shape[2], 0))
        for number, (block, bias) in enumerate(zip(self.blocks, biases, strict=True), start=1):
            assert isinstance(block, TransformerBlock)
            query, key, value = block.split(tokens, batch * days)
            mix = partial(attend, query, torch.cat([past_key, key], dim=2), bias=bias)
            if trace:
                trace.attention(f"horizon {number}", mix, spans(0, 24), self._past(history) + spans(0, 24))
            tokens = block(tokens, mix(torch.cat([past_value, value], dim=2)))

        tokens = self.head[0](tokens)
        return self.read_out(self.guess(horizon), self.head[1](tokens), tokens, inputs)

    def _past(self, history: Tensor) -> list[Span]:
        return [GLOBAL] * len(self.global_tokens) + spans(-history.shape[1], 0, 24)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Softmax attention over the last two axes, (..., tokens, depth)."""
    scores: Tensor = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
    return (scores if bias is None else scores + bias).softmax(-1) @ value


def window_attention(query: Tensor, key: Tensor, value: Tensor, reach: int, shared: int) -> Tensor:
    """The first `shared` tokens see and are seen by all; the others see `reach` tokens each way.

    Time and memory are linear in the length.
    """
    length = query.shape[-2] - shared
    size = min(_BLOCK, length)
    starts = torch.arange(0, length, size, device=query.device)[:, None]
    rows = starts + torch.arange(size, device=query.device)  # (blocks, size)
    columns = starts + torch.arange(-reach, size + reach, device=query.device)  # (blocks, size + 2 reach)
    near = (rows[:, :, None] - columns[:, None]).abs() <= reach
    near &= ((columns >= 0) & (columns < length))[:, None]
    bias = functional.pad(torch.where(near, 0.0, -torch.inf), (shared, 0))
    everywhere = torch.arange(shared, device=query.device).expand(len(starts), -1)
    seen = torch.cat([everywhere, columns.clamp(0, length - 1) + shared], dim=1)

    def blocks(tokens: Tensor, index: Tensor) -> Tensor:
        return torch.unflatten(tokens.index_select(-2, index.flatten()), -2, index.shape)

    asked = blocks(query, rows.clamp(max=length - 1) + shared)
    local = attend(asked, blocks(key, seen), blocks(value, seen), bias).flatten(-3, -2)[..., :length, :]
    return torch.cat([attend(query[..., :shared, :], key, value), local], dim=-2)
