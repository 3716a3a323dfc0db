"""The entry point: runs a command, and turns errors into a message and an exit code."""

import io
import sys

from .cli.app import app
from .cli.output import show_error
from .errors import WebcarsError
from .settings import OPEN_FILES


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names outlive a terminal that cannot show them
    _allow_many_sockets()
    try:
        app(prog_name="webcars")
    except (WebcarsError, OSError) as error:
        show_error(error)
        sys.exit(getattr(error, "exit_code", 1))


def _allow_many_sockets() -> None:
    """Raise the limit on open files, which starts as low as 256. The library leaves this to its caller."""
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= usual < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if most < 0 else min(OPEN_FILES, most), most))


if __name__ == "__main__":
    main()
