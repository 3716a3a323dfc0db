"""Progress on stderr: bars on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import filesize
from rich import progress as bars
from rich.text import Text

from ..progress import Advance, Progress
from ..records import Plan
from .output import errors, say, show_plan

_LOG_EVERY = 30.0  # seconds


def terminal_progress() -> Progress:
    return _Bars() if errors.is_terminal else _Lines()


def _describe(done: float, total: float, unit: str, rate: float) -> str:
    if unit == "bytes":
        return f"{filesize.decimal(int(done))} of {filesize.decimal(int(total))}, {filesize.decimal(int(rate))}/s"
    return f"{done:,.0f}{f' of {total:,.0f}' * bool(total)} {unit}, {rate:,.{2 if rate < 1 else 1}f}/s"


class _CountAndRate(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        # rich has no recent speed until a second step ends.
        rate = task.speed or task.completed / (task.elapsed or 1)
        return Text(_describe(task.completed, task.total or 0, task.fields["unit"], rate))


class _OnStderr(Progress):
    def announce(self, plan: Plan) -> None:
        show_plan(plan, to=errors)
        say("You can stop at any time and train on what has arrived.", to=errors)

    def warn(self, message: str) -> None:
        say(message, style="yellow", to=errors)


class _Bars(_OnStderr):
    @contextmanager
    def task(self, title: str, total: int, unit: str = "pictures") -> Iterator[Advance]:
        label = bars.TextColumn("{task.description}", markup=False)
        columns = label, bars.BarColumn(), _CountAndRate(), bars.TimeRemainingColumn(elapsed_when_finished=True)
        with bars.Progress(*columns, console=errors, transient=not total) as display:
            task = display.add_task(title, total=total or None, unit=unit)
            yield lambda done: display.advance(task, done)


class _Lines(_OnStderr):
    @contextmanager
    def task(self, title: str, total: int, unit: str = "pictures") -> Iterator[Advance]:
        started = logged = time.monotonic()
        finished = 0

        def advance(done: int) -> None:
            nonlocal finished, logged
            finished += done
            now = time.monotonic()
            if done and (finished == total or now - logged > _LOG_EVERY):
                logged, rate = now, finished / max(now - started, 1e-6)
                left = timedelta(seconds=round(max(total - finished, 0) / rate))
                say(f"{title}: {_describe(finished, total, unit, rate)}{f', {left} left' * bool(total)}", to=errors)

        yield advance
