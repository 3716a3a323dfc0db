"""What the benchmarks share: timing, tables and made-up photos. Importing it lets them use the tests' helpers."""

import argparse
import io
import os
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image

from webcars_cli.parallel import map_on_all_cores

sys.path.insert(0, str(Path(__file__).parents[1]))


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak
    own_megabytes: float  # less mapped files


def parser(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def cost_of(*command, watch=lambda: None, **options):
    """Run a command to its end on Linux. Its children's CPU time counts; their memory does not."""
    started, peaks = time.perf_counter(), {"VmHWM": 0, "RssAnon": 0}
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if (name := line.partition(":")[0]) in peaks:
                peaks[name] = max(peaks[name], int(line.split()[1]) / 1024)
        watch()
        time.sleep(min(0.1, 0.005 + (time.perf_counter() - started) / 100))
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        sys.exit(f"{command} failed with {process.returncode}")
    return Cost(time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime, *peaks.values())


def webcars(*words, **options):
    return cost_of(sys.executable, "-m", "webcars_cli", *words, **{"stderr": subprocess.DEVNULL, **options})


def print_header(*titles):
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


@cache
def photos_in(folder):
    return [Image.open(path).convert("RGB") for path in sorted(Path(folder).iterdir())]


def _crop(photos, rng, size):
    photo = rng.choice(photos)
    width, height = (side * rng.uniform(0.6, 0.95) for side in photo.size)
    left, top = rng.uniform(0, photo.width - width), rng.uniform(0, photo.height - height)
    return photo.resize(size, Image.Resampling.BILINEAR, (left, top, left + width, top + height))


def made_up_photo(photos_folder, number, *, collage):
    """A 500 px JPEG of about 100 KB. Crops of one photo are near copies; collages of three crops are not."""
    rng, photos = Random(number), photos_in(photos_folder)
    if collage:
        image, (x, y) = Image.new("RGB", (500, 375)), (rng.randrange(170, 330), rng.randrange(130, 250))
        for left, top, right, bottom in ((0, 0, x, 375), (x, 0, 500, y), (x, y, 500, 375)):
            image.paste(_crop(photos, rng, (right - left, bottom - top)), (left, top))
    else:
        image = _crop(photos, rng, (500, 375))
    data = io.BytesIO()
    image.save(data, "JPEG", quality=99)
    return data.getvalue()


def make_photos(photos_folder, folder, count, *, categories=20, collage=False, names=None):
    """Write them into category folders, unless they are there already, and return their paths."""
    names = names or [f"subject-{number}" for number in range(categories)]
    paths = [folder / names[number % len(names)] / f"{number}.jpg" for number in range(count)]
    missing = [number for number, path in enumerate(paths) if not path.exists()]
    made = map_on_all_cores(partial(made_up_photo, photos_folder, collage=collage), missing)
    for number, data in zip(missing, made, strict=True):
        paths[number].parent.mkdir(parents=True, exist_ok=True)
        paths[number].write_bytes(data)
    return paths
