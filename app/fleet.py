"""The same work for each of many series, spread over the cores or a Dask cluster by joblib."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Generic, TypeVar

from spotcast.model.errors import InputError, Notice

Id = TypeVar("Id", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_NAMED = 3  # of the series that share a warning


@dataclass(frozen=True)
class FleetResult(Generic[Id, Result]):
    outcomes: dict[Id, Result | InputError]  # in the order given

    @cached_property
    def done(self) -> dict[Id, Result]:
        return {name: found for name, found in self.outcomes.items() if not isinstance(found, InputError)}

    @cached_property
    def failed(self) -> dict[Id, InputError]:
        return {name: found for name, found in self.outcomes.items() if isinstance(found, InputError)}

    def notices(self, of: Callable[[Result], Iterable[Notice]]) -> list[tuple[Notice, dict[Id, str]]]:
        """One notice for each code, since a thousand series often share one, and each series' own words."""
        by_code: dict[str, dict[Id, str]] = {}
        for name, result in self.done.items():
            for notice in of(result):
                said = by_code.setdefault(notice.code, {})
                said[name] = f"{said[name]}; {notice.message}" if name in said else notice.message
        return [(Notice(code, summary(said)), said) for code, said in by_code.items()]


def summary(messages: Mapping[Id, str]) -> str:
    """The first series' message, and which other series have one."""
    first, *others = messages
    names = ", ".join(map(str, others[:_NAMED]))
    more = f" and {len(others) - _NAMED:,} more" if len(others) > _NAMED else ""
    return f"series {first}: {messages[first]}" + (f" (likewise {names}{more})" if others else "")


def run_each(
    work: Callable[[Item], Result],
    items: Mapping[Id, Item | InputError],
    title: str,
    *,
    jobs: int | None = None,
    per_worker: int = 1,
    progress: bool = True,
) -> FleetResult[Id, Result]:
    """An error in one series is kept as its outcome. If no series succeeds, the first error is raised.

    `per_worker` is the number of series that repays starting a process, unless the user says how many.
    """
    import joblib
    from rich.console import Console
    from rich.progress import track

    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError("jobs", f"expected a number of processes from 1 up, found {jobs}")
    configured = joblib.parallel.get_active_backend()[1]
    workers = jobs or configured or min(joblib.cpu_count(), ceil(len(items) / per_worker))
    # max_nbytes: the arrays are small and many, so files in shared memory would only slow them.
    parallel = joblib.Parallel(workers, return_as="generator", max_nbytes=None)
    results = parallel(joblib.delayed(_attempt)(work, item) for item in items.values())
    console = Console(stderr=True)
    shown = progress and (console.is_terminal or console.is_jupyter)
    watched = track(results, title, len(items), console=console, transient=True, disable=not shown)
    fleet: FleetResult[Id, Result] = FleetResult(dict(zip(items, watched, strict=True)))
    if not fleet.done:
        name, error = next(iter(fleet.failed.items()))
        raise InputError(error.field, f"{error.cause} (in series {name}; no series succeeded)")
    return fleet


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Sends joblib's work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(address)
    except ImportError:
        raise InputError("cluster", "needs Dask: pip install 'dask[distributed]'") from None
    except (OSError, ValueError) as error:
        raise InputError("cluster", f"no Dask scheduler answers there: {error}") from None
    with client, parallel_config(backend="dask"):
        yield


def _attempt(work: Callable[[Item], Result], item: Item | InputError) -> Result | InputError:
    try:
        return item if isinstance(item, InputError) else work(item)
    except InputError as error:
        return error
