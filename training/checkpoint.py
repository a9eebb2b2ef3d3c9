"""A run's state in one safetensors file, replaced atomically."""

import json
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

State = dict[str, float]


def save(path: Path, networks: nn.Module, optimiser: Optimizer, state: State) -> None:
    tensors = networks.state_dict()
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"state": json.dumps(state)})
    partial.replace(path)


def restore(path: Path | None, networks: nn.Module, optimiser: Optimizer) -> State | None:
    if path is None or not path.exists():
        return None
    tensors = load_file(path)
    moments: dict[int, dict[str, Tensor]] = {}
    for key in [key for key in tensors if key.startswith("optimiser.")]:
        _, index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = tensors.pop(key)
    networks.load_state_dict(tensors)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    with safe_open(path, "pt") as file:
        state: State = json.loads(file.metadata()["state"])
    return state
