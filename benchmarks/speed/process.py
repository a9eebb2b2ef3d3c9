"""The serving process: how soon it is ready, its size, and the threads that its workers keep busy."""

from collections.abc import Iterator
from statistics import median

from benchmarks.speed import servers
from benchmarks.speed.client import latencies, throughput
from benchmarks.speed.inputs import bodies
from benchmarks.speed.report import Effort, Figure, show

_WORKERS = 2
_BUSY = 0.05  # of all the CPU time used


def measure(effort: Effort) -> Iterator[Figure]:
    requests, ready, resident = bodies(effort.size(300, 30)), [], []
    for _ in range(effort.size(3, 1)):
        with servers.spotcast() as server:
            latencies(server.port, requests)
            ready.append(server.ready)
            resident.append(server.resident())
    yield Figure("from launch to the first answer", median(ready), "s", at_most=2)
    yield Figure("resident", max(resident), "MB", f"after {len(requests)} requests", at_most=250)

    with servers.spotcast("--workers", str(_WORKERS)) as server:
        throughput(server.port, requests, connections=16)
        before = _thread_times(server)
        rate = throughput(server.port, bodies(effort.size(2000, 100)), connections=16)
        used = [total - before.get(thread, 0) for thread, total in _thread_times(server).items()]
    busy = sum(taken > _BUSY * sum(used) for taken in used)
    detail = f"of {len(used)} threads; {show(rate)} requests a second"
    yield Figure(f"busy threads with `--workers {_WORKERS}`", busy, "", detail, at_most=_WORKERS)


def _thread_times(server: servers.Server) -> dict[int, float]:
    threads = [thread for process in server.family() for thread in process.threads()]
    return {thread.id: thread.user_time + thread.system_time for thread in threads}
