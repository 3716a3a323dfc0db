"""Ordered maps that read only a little ahead, so memory stays flat and Ctrl-C is prompt."""

import math
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from threading import Thread


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the cores that this process may run on, or fewer if its container has a CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, and v1
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / file).read_text() for file in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


CORES = usable_cores()
THREADS = min(16, CORES)
WORTH_PROCESSES = 1000  # items: for fewer, starting the processes takes longer than it saves
_CHUNK = 32


def in_blocks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while block := list(islice(remaining, size)):
        yield block


def map_ahead[T, R](work: Callable[[T], R], items: Iterable[T], ahead: int = 64) -> Iterator[R]:
    """Yield `work(item)` for each item, from threads."""
    return _map(ThreadPoolExecutor(THREADS), work, items, ahead)


def map_on_all_cores[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map_ahead`, but from processes, for work that holds the interpreter's lock. `work` must pickle."""
    remaining = iter(items)
    first = list(islice(remaining, WORTH_PROCESSES))
    if len(first) < WORTH_PROCESSES or CORES == 1:
        return map_ahead(work, chain(first, remaining))
    # Unlike multiprocessing, loky does not run the caller's script again, so that needs no `__main__` guard.
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(CORES, initializer=_follow_parent, initargs=(os.getpid(),), env=one_thread)
    chunks = in_blocks(chain(first, remaining), _CHUNK)
    return chain.from_iterable(_map(pool, partial(_each, work), chunks, ahead=3 * CORES))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit numpy's BLAS, whose threads busy-wait, to one, for work that is small or shared out by blocks."""
    import numpy  # noqa: F401 - only a library that is loaded can be limited
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas")
    not_torch = [library["filepath"] for library in found.info() if "torch" not in Path(library["filepath"]).parts[-3:]]
    with found.select(filepath=not_torch).limit(limits=1):
        yield


def _map[T, R](pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    started: deque[Future[R]] = deque()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) >= ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        for future in started:
            future.cancel()
        pool.shutdown()


def _each[T, R](work: Callable[[T], R], items: list[T]) -> list[R]:
    return [work(item) for item in items]


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive its `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        Thread(target=watch, daemon=True).start()
