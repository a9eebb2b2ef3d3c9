"""A run's state in one safetensors file, replaced atomically."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn
from torch.optim import Optimizer

from spotcast.training.store.durable import write_file

State = dict[str, float]


def save(path: Path, networks: nn.Module, optimisers: Sequence[Optimizer], state: State) -> None:
    tensors = networks.state_dict()
    for number, optimiser in enumerate(optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{number}.{index}.{name}": value for name, value in moments.items()}
    write_file(path, serialise(tensors, {"state": json.dumps(state)}))


def restore(path: Path | None, networks: nn.Module, optimisers: Sequence[Optimizer]) -> State | None:
    if path is None or not path.exists():
        return None
    try:
        tensors = load_file(path)
    except SafetensorError:  # damaged: starting again gives the same weights
        return None
    for number, optimiser in enumerate(optimisers):
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith(f"optimiser.{number}.")]:
            *_, index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensors.pop(key)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    networks.load_state_dict(tensors)
    with safe_open(path, "pt") as file:
        state: State = json.loads(file.metadata()["state"])
    return state
