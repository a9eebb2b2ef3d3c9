"""The training loop, and its checkpoints."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn
from torch.optim import Optimizer

from spotcast.model.data.series import Floats
from spotcast.model.durable import write_file
from spotcast.model.features.tokens import HORIZON
from spotcast.training.fitting.examples import Draw, Example, stream
from spotcast.training.fitting.loss import Loss, Outcome, forecast_loss
from spotcast.training.fitting.muon import Muon

State = dict[str, float]  # of a run: its step, and its best step and loss

_NARROW = 16  # rows or columns


@dataclass(frozen=True)
class FitPlan:
    steps: int
    rate: float
    batch: int = 64
    uses: int = 4  # times that an example is trained on, on average
    memory: int = 100_000  # examples kept to be used again, 16 kB each
    decay: float = 0.1
    loss: Loss = "pinball"
    seed: int = 0
    checks: int = 10  # validations and checkpoints in a whole run
    patience: int = 3  # checks without a better validation loss before stopping
    blend: bool = False  # end midway between the best state and the last, which suits unseen markets better


@dataclass(frozen=True)
class Fitted:
    step: int  # whose weights the network now holds
    scores: dict[str, float]


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """They slow training down. The setting changes all arithmetic on the thread, so it must not stay."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@flushing_denormals()
def fit(
    network: nn.Module,
    source: Draw,
    plan: FitPlan,
    validation: Sequence[Example] = (),
    checkpoint: Path | None = None,
    title: str | None = "training",
) -> Fitted:
    """Trains in place and leaves a moving average of the weights: with validation, its best state."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    average, best = copy.deepcopy(network), copy.deepcopy(network)
    optimisers = _optimisers(network, plan.decay)
    parts: list[nn.Module | Optimizer] = [network, average, best, *optimisers]  # of a checkpoint
    state = (checkpoint and _restore(checkpoint, parts)) or {
        "step": 0,
        "best_step": 0,
        "best_loss": evaluate(network, validation, plan.loss) if validation else math.inf,
    }
    examples = stream(source, plan.seed, plan.memory)
    between_checks = math.ceil(plan.steps / plan.checks)

    with Progress(console=Console(stderr=True), disable=title is None) as progress:
        task = progress.add_task(title or "", total=plan.steps, completed=int(state["step"]))
        for step in range(int(state["step"]) + 1, plan.steps + 1):
            if validation and step - state["best_step"] > plan.patience * between_checks:
                break
            for group in (group for optimiser in optimisers for group in optimiser.param_groups):
                group["lr"] = plan.rate * _schedule(step / (plan.steps + 1))
            loss = _loss(network, _batch(examples, plan, step), plan.loss)
            network.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
            for optimiser in optimisers:
                optimiser.step()
            with torch.no_grad():
                share = 1 / min(step, 1 + plan.steps / 20)
                torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), share)
            progress.advance(task)

            if step % between_checks and step < plan.steps:
                continue
            state["step"] = step
            score = evaluate(average, validation, plan.loss) if validation else math.inf
            if score <= state["best_loss"]:
                state.update(best_step=step, best_loss=score)
                best.load_state_dict(average.state_dict())
            if validation and title:
                progress.console.print(f"step {step}: validation loss {score:.4f}")
            if checkpoint:
                _save(checkpoint, parts, state)

    if plan.blend:
        with torch.no_grad():
            torch._foreach_lerp_(list(best.parameters()), list(average.parameters()), 0.5)
        state["best_loss"] = evaluate(best, validation, plan.loss)
    network.load_state_dict(best.state_dict())
    network.cpu()
    return Fitted(int(state["best_step"]), {"validation_loss": state["best_loss"]} if validation else {})


@torch.no_grad()
def evaluate(network: nn.Module, examples: Sequence[Example], kind: Loss = "pinball") -> float:
    batches = [examples[at : at + 128] for at in range(0, len(examples), 128)]
    return sum(float(_loss(network, batch, kind)) * len(batch) for batch in batches) / len(examples)


def stack(windows: Sequence[Mapping[str, Floats]], device: torch.device | None = None) -> dict[str, Tensor]:
    arrays = {name: np.stack([window[name] for window in windows]) for name in windows[0]}
    return {name: torch.from_numpy(rows).to(device, torch.float32) for name, rows in arrays.items()}


def collate(
    examples: Sequence[Example], device: torch.device | None = None
) -> tuple[dict[str, Tensor], Outcome]:
    """A network's inputs, and what its forecast is scored on."""
    inputs = stack(examples, device)
    unit = inputs["horizon"][:, 0, HORIZON["unit"]][:, 0]
    return inputs, Outcome(inputs.pop("target"), inputs.pop("limits"), unit)


def _optimisers(network: nn.Module, decay: float) -> list[Optimizer]:
    """Muon for the hidden layers' matrices, and AdamW for the rest."""
    hidden = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= _NARROW]
    narrow = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) < _NARROW]
    others = [p for p in network.parameters() if p.ndim != 2]
    groups = [{"params": narrow, "weight_decay": decay}, {"params": others, "weight_decay": 0.0}]
    return [Muon(hidden, decay), torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)]


def _loss(network: nn.Module, examples: Sequence[Example], kind: Loss) -> Tensor:
    inputs, outcome = collate(examples, next(network.parameters()).device)
    return forecast_loss(network(**inputs), outcome, kind)


def _batch(examples: Callable[[int], Example], plan: FitPlan, step: int) -> list[Example]:
    """Each step brings some new examples, and repeats ones from the latest that memory holds."""
    fresh = plan.batch // plan.uses
    newest = fresh * step + 8 * plan.batch
    oldest = max(newest - plan.memory // 2, 0)
    repeats = np.random.default_rng([plan.seed, step]).integers(oldest, newest, plan.batch - fresh)
    return [examples(int(number)) for number in (*range(newest - fresh, newest), *repeats)]


def _schedule(progress: float) -> float:
    """5% of warm-up, then a straight line down."""
    return min(progress / 0.05, (1 - progress) / 0.95)


def _save(path: Path, parts: Sequence[nn.Module | Optimizer], state: State) -> None:
    """A run's whole state goes into one file, which is replaced atomically."""
    contents = BytesIO()
    torch.save([state, *(part.state_dict() for part in parts)], contents)
    write_file(path, contents.getvalue())


def _restore(path: Path, parts: Sequence[nn.Module | Optimizer]) -> State | None:
    try:
        state, *saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # missing or cut short: starting again gives the same weights
        return None
    for part, own in zip(parts, saved, strict=True):
        part.load_state_dict(own)
    return dict(state)
