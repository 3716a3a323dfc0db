"""Serving the review page."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Thread

from werkzeug.serving import make_server

from ..choices import Purpose
from ..errors import InputError, NotReadyError, WorkspaceError
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..settings import REVIEW_PORT, require_between
from ..store.workspace import Location, open_workspace
from .page.server import create_app
from .page.service import ReviewService
from .rerank import ensure_cut, refresh


@dataclass(frozen=True)
class ReviewPage:
    url: str
    audit: bool


@contextmanager
def review(
    workspace: Location, *, audit: bool = False, port: int | None = None, progress: Progress = SILENT
) -> Iterator[ReviewPage]:
    """Serve the page on loopback while the block runs, and then bring the manifest up to date.

    With no `port`, the usual one, or any if that is taken.
    """
    require_between("--port", port, 0, 2**16 - 1)
    with open_workspace(workspace, write=False) as opened:
        ensure_cut(opened, progress)
    service = ReviewService(opened.root, Purpose.AUDIT if audit else Purpose.REVIEW)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    with _listening([REVIEW_PORT, 0] if port is None else [port]) as listener, one_blas_thread():
        server = make_server("127.0.0.1", 0, create_app(service), threaded=True, fd=listener.fileno())
        (thread := Thread(target=server.serve_forever, args=(0.05,), daemon=True)).start()
        try:
            yield ReviewPage(f"http://127.0.0.1:{listener.getsockname()[1]}/", audit)
        finally:
            server.shutdown()
            thread.join()
    # If another command is at work, or has added pictures, the next rerank does this instead.
    with suppress(NotReadyError, WorkspaceError), open_workspace(opened.root, write=False) as opened:
        refresh(opened, progress)


def _listening(ports: Sequence[int]) -> socket.socket:
    for port in ports:
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = error
    raise InputError(f"Port {ports[-1]} cannot be used ({cause.strerror}). Give another --port.")
