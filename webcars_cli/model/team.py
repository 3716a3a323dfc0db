"""Working under `torchrun`: the first process leads, and the others do their share of each job that it sends."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

from .device import choose_device

Result = TypeVar("Result")

_PATIENCE = timedelta(days=7)  # the others wait while the leader dedupes and scores; torchrun ends them if it dies


def rank() -> int:
    return distributed.get_rank() if _joined() else 0


def size() -> int:
    return distributed.get_world_size() if _joined() else 1


@contextmanager
def teamwork(device: str) -> Iterator[None]:
    """Only the leader runs the block. The other processes serve it, and exit when it ends."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ or _joined():
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if choose_device(device).type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    if rank():
        while job := _from_leader(None):
            work, arguments = job
            _gather(work(*arguments))
        distributed.destroy_process_group()
        sys.exit(0)
    yield
    _from_leader(None)
    distributed.destroy_process_group()


@contextmanager
def others_run(work: Callable[..., Result], *arguments: object) -> Iterator[list[Result]]:
    """Have the other processes call `work` while the leader runs the block. The list then holds their results."""
    results: list[Result] = []
    if size() > 1:
        _from_leader((work, arguments))
    yield results
    if size() > 1:
        results += _gather(None)[1:]


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _from_leader(message: tuple | None) -> tuple | None:
    box = [message]
    distributed.broadcast_object_list(box)
    return box[0]


def _gather(result: object) -> list[Any]:
    results = [result] * size()
    distributed.gather_object(result, None if rank() else results)
    return results
