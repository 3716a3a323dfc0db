"""Serving the review page."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

from werkzeug.serving import make_server

from ..choices import Purpose
from ..errors import InputError
from ..settings import REVIEW_PORT, require_between
from ..store.workspace import Location, open_workspace
from .rerank import require_current
from .review_server import create_app
from .review_service import ReviewService


@dataclass(frozen=True)
class ReviewPage:
    url: str
    audit: bool


@contextmanager
def review(workspace: Location, *, audit: bool = False, port: int | None = None) -> Iterator[ReviewPage]:
    """Serve the page on loopback while the block runs. With no `port`, the usual one, or any if that is taken."""
    require_between("--port", port, 0, 2**16 - 1)
    with open_workspace(workspace, write=False) as opened:
        require_current(opened)
    service = ReviewService(opened.root, Purpose.AUDIT if audit else Purpose.REVIEW)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    with _listening([REVIEW_PORT, 0] if port is None else [port]) as listener:
        server = make_server("127.0.0.1", 0, create_app(service), threaded=True, fd=listener.fileno())
        (thread := Thread(target=server.serve_forever, args=(0.05,), daemon=True)).start()
        try:
            yield ReviewPage(f"http://127.0.0.1:{listener.getsockname()[1]}/", audit)
        finally:
            server.shutdown()
            thread.join()


def _listening(ports: Sequence[int]) -> socket.socket:
    for port in ports:
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            cause = error
    raise InputError(f"Port {ports[-1]} cannot be used ({cause.strerror}). Give another --port.")
