"""What every network reads. model/features names the columns."""

from typing import NamedTuple

from torch import Tensor


class Inputs(NamedTuple):
    history: Tensor  # (batch, past hours, HISTORY)
    horizon: Tensor  # (batch, lead hours, HORIZON)
    context: Tensor  # (batch, lead hours, CONTEXT)
    familiar: Tensor  # (batch, lead hours, 1): how far a market's correction holds for these covariates
    quarters: Tensor | None = None  # (batch, lead hours, quarters.WIDTH)
