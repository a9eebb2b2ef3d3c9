"""Sliding-window attention with global tokens, in time and memory linear in the length."""

import torch
from torch import Tensor
from torch.nn import functional

_BLOCK = 32  # tokens that share one small score matrix


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Softmax attention over the last two axes, (..., tokens, depth)."""
    scores: Tensor = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
    return (scores if bias is None else scores + bias).softmax(-1) @ value


def window_attention(query: Tensor, key: Tensor, value: Tensor, reach: int, shared: int) -> Tensor:
    """The first `shared` tokens see and are seen by all; the others see `reach` tokens each way."""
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
