"""Working under `torchrun`: the first process leads, and the others do their share of each job that it sends."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from ..errors import WorkerFinished
from .device import choose_device

_TIMEOUT = timedelta(days=7)  # the others wait while rank 0 dedupes and scores; torchrun ends them if it dies


def rank() -> int:
    return dist.get_rank() if _is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if _is_initialized() else 1


@contextmanager
def on_rank_zero(device: str) -> Iterator[None]:
    """Run the block on rank 0 alone. The other processes serve it, and raise `WorkerFinished` when it ends."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ or _is_initialized():
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if choose_device(device).type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=_TIMEOUT)
    if rank():
        while job := _broadcast(None):
            work, arguments = job
            _gather(work(*arguments))
        dist.destroy_process_group()
        raise WorkerFinished
    yield
    _broadcast(None)
    dist.destroy_process_group()


@contextmanager
def workers_run[R](work: Callable[..., R], *arguments: object) -> Iterator[list[R]]:
    """Have the other processes call `work` while rank 0 runs the block. The list then holds their results."""
    results: list[R] = []
    if size() > 1:
        _broadcast((work, arguments))
    yield results
    if size() > 1:
        results += _gather(None)[1:]


def _is_initialized() -> bool:
    return dist.is_available() and dist.is_initialized()


def _broadcast(message: tuple | None) -> tuple | None:
    box = [message]
    dist.broadcast_object_list(box)
    return box[0]


def _gather(result: object) -> list[Any]:
    results = [result] * size()
    dist.gather_object(result, None if rank() else results)
    return results
