"""What every command does around its library call: progress, the contact prompt, and the closing words."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from ..errors import MissingContactError
from ..settings import WebSettings
from .options import DEFAULT_WORKSPACE


class Session:
    """Its imports wait for a command to run, so that `--help` stays quick."""

    def __init__(self, workspace: Path, as_json: bool) -> None:
        from .bars import terminal_progress

        self.progress = terminal_progress()
        self._workspace = workspace
        self._as_json = as_json

    def on_the_web(self, work: Callable[[WebSettings], object], contact: str | None, allow_private: bool) -> object:
        try:
            return work(WebSettings(contact=contact, allow_private=allow_private))
        except MissingContactError:
            if not (sys.stdin and sys.stdin.isatty()):
                raise
        answer = typer.prompt("Sites ask crawlers for a contact. Your e-mail address or home page", err=True)
        return work(WebSettings(contact=answer, allow_private=allow_private))

    def finish(self, result: object, *, closing: str | None = None, **further: object) -> None:
        from ..stages.status import next_command
        from . import output
        from .summaries import show

        command = next_command(self._workspace)
        if command and self._workspace != Path(os.environ.get("WEBCARS_WORKSPACE") or DEFAULT_WORKSPACE):
            command += f" --workspace {shlex.quote(str(self._workspace))}"
        if self._as_json:
            output.show_json(result, **further, next=command)
            return
        for part in (result, *further.values()):
            show(part)
        if closing:
            output.say(closing)
        output.say(f"Next: {command}" if command else "Nothing is left to run.", style="bold")
