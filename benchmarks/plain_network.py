"""The plain baseline's network: a token per step, and a full score matrix under a sliding-window mask.

Only its speed is measured, so its weights stay random.
"""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.plain import HISTORY, HORIZON, INPUTS

WIDTH = 128
HEADS = 8
LAYERS = 4
WINDOW = 64  # steps each way
GLOBAL_EVERY = 24  # the last step of each day sees, and is seen by, every other


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.attend(tokens).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        scores = query * (WIDTH // HEADS) ** -0.5 @ key.mT + mask  # (batch, heads, history, history)
        tokens = tokens + self.merge((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.feed(tokens)
        return output


class PlainTransformer(nn.Module):
    positions: Tensor
    mask: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(INPUTS, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, HORIZON))
        steps = torch.arange(HISTORY)
        angles = steps[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("positions", torch.cat([angles.sin(), angles.cos()], dim=1))
        is_global = (steps + 1) % GLOBAL_EVERY == 0
        seen = ((steps[:, None] - steps).abs() <= WINDOW) | is_global | is_global[:, None]
        self.register_buffer("mask", torch.where(seen, 0.0, -torch.inf))

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = self.embed(inputs) + self.positions  # (batch, history, width)
        for block in self.blocks:
            tokens = block(tokens, self.mask)
        forecast: Tensor = self.head(tokens[:, -1])  # (batch, horizon)
        return forecast


def export(network: PlainTransformer, path: Path) -> None:
    example = (torch.zeros(1, HISTORY, INPUTS),)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(), example, path, input_names=["inputs"], external_data=False, verbose=False
        )


def trainer(network: PlainTransformer) -> Callable[[Tensor, Tensor], float]:
    """A training step: (batch, history, inputs) and (batch, horizon) in, the loss out."""
    optimiser = torch.optim.AdamW(network.train().parameters(), lr=1e-4)

    def step(inputs: Tensor, targets: Tensor) -> float:
        loss = nn.functional.huber_loss(network(inputs), targets)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        return loss.item()

    return step
