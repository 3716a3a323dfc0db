"""How stages report progress without knowing about terminals."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .records import Plan

Advance = Callable[[int], None]


class Progress:
    """Shows nothing. Override `task` to draw bars."""

    @contextmanager
    def task(self, title: str, total: int, unit: str = "pictures") -> Iterator[Advance]:
        """Yield a function that takes the number of units just finished. `total` is 0 where it is not known."""
        yield lambda done: None

    def announce(self, plan: Plan) -> None:
        """Called before a long download."""

    def warn(self, message: str) -> None:
        """Called when the work goes on in a way that the user would not expect."""

    def track[T](self, items: Iterable[T], title: str, total: int, unit: str = "pictures") -> Iterator[T]:
        with self.task(title, total, unit) as advance:
            for item in items:
                yield item
                advance(1)


SILENT = Progress()
