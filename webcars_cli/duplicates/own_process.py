"""Calling a function in a process of its own, for a library that must not share one with torch.

faiss and torch each bundle an OpenMP runtime, and on macOS the second to start aborts the process.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any, BinaryIO

from ..errors import WebcarsError
from ..parallel import THREADS
from ..progress import Advance, Progress


def call_in_own_process(work: Callable[..., None], *arguments: object, progress: Progress) -> None:
    """Call `work(*arguments, progress)`. Its progress is shown, and its errors are raised, in this process."""
    threads = {"OMP_NUM_THREADS": str(THREADS), "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**threads, **os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,  # Ctrl-C is for this process, and the child ends with its input
    )
    with child, ExitStack() as ending:
        assert child.stdin and child.stdout
        ending.callback(child.kill)
        pickle.dump((work, arguments), child.stdin)
        child.stdin.flush()
        if error := _follow(child.stdout, progress):
            raise error


def _follow(events: Any, progress: Progress) -> BaseException | None:
    with ExitStack() as task:
        while events.peek(1):
            kind, value = pickle.load(events)
            if kind == "task":
                advance = task.enter_context(progress.task(*value))
            elif kind == "advance":
                advance(value)
            elif kind == "end of task":
                task.close()
            else:
                return value
    return WebcarsError("A helper process ended early, perhaps for want of memory. The same command carries on.")


class _Relay(Progress):
    def __init__(self, events: BinaryIO) -> None:
        self._events = events

    def send(self, kind: str, value: object = None) -> None:
        self._events.write(pickle.dumps((kind, value)))
        self._events.flush()

    @contextmanager
    def task(self, title: str, total: int, unit: str = "pictures") -> Iterator[Advance]:
        self.send("task", (title, total, unit))
        yield lambda done: self.send("advance", done)
        self.send("end of task")


def _serve() -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    relay = _Relay(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a library prints must not pass for an event
    sys.modules["pandas"] = None  # type: ignore[assignment]  # sqlite-utils would import it, slowly, for nothing
    work, arguments = pickle.load(sys.stdin.buffer)
    Thread(target=end_with_parent, daemon=True).start()
    try:
        work(*arguments, relay)
    except Exception as error:
        error.add_note(traceback.format_exc())
        relay.send("result", error)
    else:
        relay.send("result")


if __name__ == "__main__":
    _serve()
