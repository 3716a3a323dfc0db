"""Pictures, workspaces and commands for tests."""

import csv
import io
import os
import shlex
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

import pytest
from PIL import Image

from webcars_cli.pipeline.sample.drawings import draw_subject

NAMES = ["Ram C/V Van", "Ram C:V Van", "Citroën 2CV", "丰田", "..", "CON", "911", "NA", "[bold]", "=1+1", "<script>"]
SUBJECT_NAMES = {"car": "<script>alert(1)</script>", "house": "=1+1", "tree": "Ram C/V 丰田"}
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the benchmark photos are not at ../shared/data")


def picture(seed, size=(96, 72)):
    """A smooth random picture, unlike that of any other seed."""
    return Image.frombytes("RGB", (12, 9), Random(seed).randbytes(324)).resize(size, Image.Resampling.BICUBIC)


def scene(seed, size=(400, 300)):
    """A random picture with detail at every scale, as a photo has."""
    rng, image = Random(seed), picture(seed, size)
    for cells in (6, 24, 60):
        layer = Image.frombytes("RGB", (cells, cells), rng.randbytes(3 * cells**2))
        image = Image.blend(image, layer.resize(size, Image.Resampling.BICUBIC), 0.3)
    return image


def tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return data.getvalue()


def encode(image, format="JPEG", **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def jpeg(seed):
    return encode(picture(seed))


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def write_table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def draw_folders(root, counts, seed=0):
    """Category folders of drawings; `counts` maps a subject to its number of pictures."""
    rng = Random(seed)
    for name, count in counts.items():
        for number in range(count):
            write(root / name / f"{seed}-{number}.jpg", encode(draw_subject(name, rng)))
    return root


def query(workspace, sql="select * from manifest order by origin", *parameters):
    with closing(sqlite3.connect(Path(workspace) / "webcars.db")) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, parameters)]


def reasons(workspace):
    """The manifest's reason by file name."""
    return {row["origin"].rsplit("/", 1)[-1]: row["reason"] for row in query(workspace)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail(f"nothing listens on port {port}")


def hear_ctrl_c():
    """For `preexec_fn`: a test run in the background would pass on its deafness to SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def command(*arguments):
    return [sys.executable, "-m", "webcars_cli", *map(str, arguments)]


def webcars(*arguments, cwd, env=None, expect=0):
    done = subprocess.run(
        command(*arguments),
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stderr
    return done


def invoke(*arguments, workspace):
    """Run a command in this process, which spares loading torch again. Returns what it printed."""
    from typer.testing import CliRunner

    from webcars_cli.cli.app import app

    done = CliRunner().invoke(app, [*map(str, arguments), "--workspace", str(workspace)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def follow_next(workspace):
    """Run each command that `status` names, until it names none. Returns them."""
    from webcars_cli import status

    followed = []
    while advice := status(workspace).next:
        assert advice not in followed, f"'{advice}' comes round again after {followed}"
        followed.append(advice)
        invoke(*shlex.split(advice)[1:], workspace=workspace)
    return followed


def exported(folder):
    """The rows of an export's manifest."""
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def by_user(workspace):
    """(category, kept, reason) by hash, of the cards that the user decided."""
    rows = query(workspace, "select * from manifest where decided_by = 'user' and duplicate_of is null")
    return {row["sha256"]: (row["category"], row["kept"], row["reason"]) for row in rows}


def cut_in_the_middle(workspace):
    """Put the threshold among the scores, so that an answer has verdicts to change."""
    from webcars_cli import RerankSettings, rerank

    rerank(workspace, RerankSettings(threshold=median(row["score"] for row in query(workspace))))
