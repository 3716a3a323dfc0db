"""Serving the review page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..choices import Purpose
from ..pages.server import serving
from ..settings import REVIEW_PORT, require_between
from ..store.workspace import Location, open_workspace
from .desk import Desk
from .rerank import require_current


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
    desk = Desk(opened.root, Purpose.AUDIT if audit else Purpose.REVIEW)
    with serving(desk, [REVIEW_PORT, 0] if port is None else [port]) as url:
        yield ReviewPage(url, audit)
