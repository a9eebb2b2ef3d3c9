"""Series by id, and the same work for each of them, on this core, on several or on a Dask cluster."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import chain
from math import ceil
from typing import Any, Generic, TypeVar

from spotcast.app.options import FleetOptions
from spotcast.model.errors import InputError, Notice, Result, attempt, listing

Item = TypeVar("Item")


@dataclass(frozen=True)
class Fleet(Generic[Item]):
    """What reading gives, and what every verb takes and gives. A lone series has the id None."""

    outcomes: Mapping[Hashable, Item | InputError]  # in the order given
    notes: Sequence[str] = ()  # how the files were understood
    notices: Sequence[Notice] = ()  # of the reading
    layout: Any = None  # of the caller's frame, for the results

    @property
    def has_ids(self) -> bool:
        return None not in self.outcomes

    @cached_property
    def done(self) -> dict[Hashable, Item]:
        return {name: found for name, found in self.outcomes.items() if not isinstance(found, InputError)}

    @cached_property
    def failed(self) -> dict[Hashable, InputError]:
        return {name: found for name, found in self.outcomes.items() if isinstance(found, InputError)}

    @property
    def first(self) -> Item:
        """The first series that has not failed. If all have, the first error is raised."""
        for item in self.done.values():
            return item
        name, error = next(iter(self.failed.items()))
        where = f" (in series {name}; no series succeeded)" if self.has_ids else ""
        raise InputError(error.field, error.cause + where, error.code)

    def only(self, verb: str, field: str) -> Item:
        """For the verbs that take one series, which may still say its id."""
        if len(self.outcomes) > 1:
            cause = f"{verb} takes one series, but it holds {listing(self.outcomes, 5, quoted=False)}"
            raise InputError(field, f"{cause}; give the rows of one")
        return self.first

    def warnings(self, of: Callable[[Item], Iterable[Notice]]) -> list[tuple[Notice, dict[Hashable, str]]]:
        """One notice for each code, since a thousand series often share one, and each series' own words."""
        if not self.has_ids:
            return [(notice, {}) for notice in of(self.first)]
        by_code: dict[str, dict[Hashable, str]] = {}
        for name, item in self.done.items():
            for notice in of(item):
                said = by_code.setdefault(notice.code, {})
                said[name] = f"{said[name]}; {notice.message}" if name in said else notice.message
        return [(Notice(code, summary(said)), said) for code, said in by_code.items()]

    def map(self, work: Callable[[Item], Result]) -> "Fleet[Result]":
        """For light work, in this process."""
        return self.with_results(each(work, self.done.values()))

    def run(
        self,
        work: Callable[[Sequence[Item]], list[Result | InputError]],
        options: FleetOptions,
        title: str,
        group: int = 1,
        per_process: int = 1,
    ) -> "Fleet[Result]":
        """`work` is given up to `group` series at a time. It takes `per_process` to repay starting one."""
        items = list(self.done.values())
        if not (self.has_ids and items):
            return self.with_results(work(items))
        import joblib

        with _on_cluster(options.cluster):
            configured = joblib.parallel.get_active_backend()[1]
            jobs = options.jobs or configured or min(joblib.cpu_count(), ceil(len(items) / per_process))
            group = min(group, ceil(len(items) / max(joblib.effective_n_jobs(jobs), 1)))
            # max_nbytes: the arrays are small and many, so files in shared memory would only slow them.
            parallel = joblib.Parallel(jobs, return_as="generator", max_nbytes=None)
            groups = parallel(joblib.delayed(work)(items[n : n + group]) for n in range(0, len(items), group))
            return self.with_results(progress_bar(options, title)(chain.from_iterable(groups), len(items)))

    def with_results(self, results: Iterable[Result | InputError]) -> "Fleet[Result]":
        """One for each series that is `done`. An error is kept as its series' outcome, unless all fail."""
        outcomes: dict[Hashable, Any] = {**self.outcomes, **dict(zip(self.done, results, strict=True))}
        fleet: Fleet[Result] = Fleet(outcomes, self.notes, self.notices, self.layout)
        _ = fleet.first
        return fleet


def progress_bar(options: FleetOptions, title: str) -> Callable[[Iterable[Any], int], Iterable[Any]]:
    """Passes on so many items, and shows how far it has got in a terminal, or a notebook with widgets."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    shown = options.progress and (console.is_terminal or (console.is_jupyter and find_spec("ipywidgets")))
    bar = partial(track, description=title, console=console, transient=True)
    return lambda items, count: bar(items, total=count) if shown else items


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result | InputError]:
    return [attempt(work, item) for item in items]


def summary(messages: Mapping[Hashable, str]) -> str:
    """The first series' message, and which other series have one."""
    first, *others = messages
    likewise = f" (likewise {listing(others, 3, quoted=False)})" if others else ""
    return f"series {first}: {messages[first]}{likewise}"


@contextmanager
def _on_cluster(address: str | None) -> Iterator[None]:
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
