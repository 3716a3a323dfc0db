"""Pictures, workspaces and commands for tests."""

import io
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from PIL import Image

from webcars_cli.sample.drawings import draw_subject

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the benchmark photos are not at ../shared/data")


def picture(seed, size=(96, 72)):
    """A smooth random picture, unlike that of any other seed."""
    return Image.frombytes("RGB", (12, 9), Random(seed).randbytes(324)).resize(size, Image.Resampling.BICUBIC)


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


def webcars(*arguments, cwd, env=None, expect=0):
    done = subprocess.run(
        [sys.executable, "-m", "webcars_cli", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stderr
    return done
