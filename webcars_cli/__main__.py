"""The entry point: runs a command, and turns errors into a message and an exit code."""

import io
import sys

from .cli.app import app
from .errors import WebcarsError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names outlive a terminal that cannot show them
    try:
        app(prog_name="webcars")
    except (WebcarsError, OSError) as error:
        from .cli.output import show_error

        show_error(error)
        sys.exit(getattr(error, "exit_code", 1))


if __name__ == "__main__":
    main()
