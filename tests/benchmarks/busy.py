"""`train` on cached features while other programs keep every core busy, beside the same on one thread.

python tests/benchmarks/busy.py WORKSPACE...
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tools import cost_of, parser, print_header, print_row

from webcars_cli.parallel import CORES


def seconds(workspace, **env):
    os.environ.update(env)
    train = sys.executable, "-m", "webcars_cli", "train", "--workspace", workspace
    best = min(cost_of(*train, stderr=subprocess.DEVNULL).seconds for _ in range(2))
    for name in env:
        del os.environ[name]
    return best


def main():
    options = parser(__doc__)
    options.add_argument("workspaces", type=Path, nargs="+", help="trained once, so that their features are cached")
    print_header("`train`, s", "Idle machine", "Busy", "Busy, `OMP_NUM_THREADS=1`")
    for workspace in options.parse_args().workspaces:
        idle = seconds(workspace)
        with ExitStack() as others:
            for _ in range(CORES):
                others.callback(others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
            figures = idle, seconds(workspace), seconds(workspace, OMP_NUM_THREADS="1")
        print_row(workspace.name, *(f"{figure:.1f}" for figure in figures))


if __name__ == "__main__":
    main()
