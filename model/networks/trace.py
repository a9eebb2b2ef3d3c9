"""What a network looked at, as the named outputs of its explanation graph. model/explain.py reads them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# A token's first hour and its length. Below 0 it counts back from the origin, and otherwise from the start
# of the lead day.
Span = tuple[int, int]
GLOBAL: Span = (0, 0)


def spans(first: int, last: int, hours: int = 1) -> list[Span]:
    return [(hour, hours) for hour in range(first, last, hours)]


class Trace:
    def __init__(self) -> None:
        self.outputs: dict[str, Tensor] = {}

    def attention(
        self, layer: str, mix: Callable[[Tensor], Tensor], queries: Sequence[Span], keys: Sequence[Span]
    ) -> None:
        """`mix` turns values into the layer's result. That is linear, so the identity gives its weights.

        Only the last rows are kept, as many as `queries`.
        """
        weights = mix(torch.eye(len(keys))[None, None])[0, :, -len(queries) :]  # (heads, queries, keys)
        self.add(layer, weights=weights, queries=weights.new_tensor(queries), keys=weights.new_tensor(keys))

    def add(self, layer: str, **parts: Tensor) -> None:
        self.outputs |= {f"{layer}/{name}": part for name, part in parts.items()}
