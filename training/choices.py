"""The names that training accepts, apart from their code, so that `--help` needs no torch."""

from typing import Literal

Architecture = Literal["price-transformer", "encoder-decoder", "autoformer"]
Mask = Literal["causal", "window", "periodic", "full"]
LossName = Literal["pinball", "huber"]
