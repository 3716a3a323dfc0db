"""Every command and its Python function, on 431 categories of made-up pictures with made-up features.

    python tests/benchmarks/scale.py SCRATCH [--sizes 1000 213000 2130000]

Up to `--files` pictures are small files, which are imported, exported and shown. Beyond that they are rows alone.
"""

import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from tools import cost_of, parser, print_header, print_row

# isort: split
from browser import chromium
from helpers import encode, picture, query, write, write_table

import webcars_cli as api
from webcars_cli.model.backbone import GRID_CHANNELS, GRID_SIDE
from webcars_cli.parallel import map_on_all_cores
from webcars_cli.progress import SILENT
from webcars_cli.ranking.zero_shot import BUILT_IN, WANTED
from webcars_cli.store.workspace import open_workspace
from webcars_cli.training.embed import Embedder, phrase_key
from webcars_cli.training.feature_cache import FeatureCache

CATEGORIES = 431
# One run gives both figures: the whole process is the command, and the call inside it is the Python function.
TIMED = """
import sys, time, webcars_cli as api
from webcars_cli.__main__ import main
name, file = sys.argv.pop(1), sys.argv.pop(1)
def timed(*arguments, **options):
    function = api.__getattr__(name)
    started = time.perf_counter()
    result = function(*arguments, **options)
    open(file, "w").write(str(time.perf_counter() - started))
    return result
setattr(api, name, timed)
main()
"""


def write_picture(folder, number):
    write(folder / f"c{number % CATEGORIES}" / f"{number}.jpg", encode(picture(number, (64, 48))))


def add_rows(workspace, count):
    with open_workspace(workspace, create=True) as opened, opened.db.atomic():
        opened.db.executescript(f"""
            with recursive n(i) as (select 0 union all select i + 1 from n where i < {count - 1})
            insert into images select lower(hex(randomblob(32))) as h, i, 500, 375, 1, null, 0, 1 from n order by h;
            insert into candidates (category, role, origin, source, sha256)
            select 'c' || (path % {CATEGORIES}), 'train', '/pictures/' || path, 'folder', sha256
            from images order by 0 + path;
            insert into categories select distinct category, null from candidates;
        """)


def make_up_the_rest(workspace):
    """Fingerprints that match nothing, and features of which 30% show another category or none."""
    with open_workspace(workspace) as opened:
        opened.db.execute(
            """insert into fingerprints (sha256, content_pixels, file_bytes, keys, matched)
            select sha256, 1, 1, x'01', 1 from images where sha256 not in (select sha256 from fingerprints)"""
        )
        rows = opened.db.execute("select sha256, substr(category, 2) + 0 from candidates order by id").fetchall()
    backbone, rng = Embedder(api.TrainSettings(), SILENT).backbone, np.random.default_rng(0)
    centres, noise = (
        rng.standard_normal((2 * CATEGORIES, 768), np.float32),
        rng.standard_normal((30_000, 768), np.float32),
    )
    grids = (rng.standard_normal((30_000, GRID_SIDE**2 * GRID_CHANNELS)) / 8).astype(np.float16)
    cache = FeatureCache(backbone.cache_key)
    for start in range(0, len(rows), 10_000):
        keys, labels = zip(*rows[start : start + 10_000], strict=True)
        shown = np.where(rng.random(len(keys)) < 0.3, rng.integers(2 * CATEGORIES, size=len(keys)), labels)
        drawn = rng.integers(len(noise), size=len(keys))
        pooled = centres[shown] + noise[drawn]
        cache.add(
            keys, np.c_[(pooled / np.linalg.norm(pooled, axis=1, keepdims=True)).astype(np.float16), grids[drawn]]
        )
    phrases = [phrase.format(f"c{label}") for label in range(CATEGORIES) for phrase in (WANTED, *BUILT_IN)]
    vectors = (
        np.repeat(centres[:CATEGORIES], 1 + len(BUILT_IN), axis=0)
        * np.tile([1] + [0.7] * len(BUILT_IN), CATEGORIES)[:, None]
    )
    FeatureCache(backbone.text_cache_key).add(list(map(phrase_key, phrases)), vectors.astype(np.float32))


def time_pages(workspace, report):
    def first_pictures(url):
        started = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.wait_for_function(
            "[...document.querySelectorAll('figure img')].slice(0, 6).filter(i => i.naturalWidth).length == 6"
        )
        return f"{time.perf_counter() - started:.2f} s"

    with chromium() as browser:
        page = browser.new_page(bypass_csp=True)
        print(f"First pictures: report {first_pictures(report.as_uri())}", end="")
        for audit in (True, False):
            with api.review(workspace, audit=audit, port=0) as served:
                print(f", {'audit' if audit else 'review'} {first_pictures(served.url)}", end="")
                waits = []
                for _ in range(30):
                    with page.expect_request_finished(lambda request: "/api/marks" in request.url) as sent:
                        page.keyboard.press("d")
                    waits.append(sent.value.timing["responseEnd"])
                print(f" (a mark: median {median(waits):.0f} ms, longest {max(waits):.0f} ms)", end="")
    print(flush=True)


def measure(work, count, has_files):
    workspace, folder = work / "workspace", work / "pictures"

    def row(function, *words, title=None):
        cost = cost_of(
            sys.executable, "-c", TIMED, function, work / "took", *words, "--workspace", workspace, stderr=log
        )
        title = title or f"`{' '.join(word for word in words if isinstance(word, str))}`"
        print_row(
            title, f"{cost.seconds:.1f}", f"{float((work / 'took').read_text()):.1f}", f"{cost.own_megabytes:,.0f}"
        )

    print_header(f"{count:,} pictures", "Command, s", "Function, s", "MB, less mapped files")
    with (work / "log").open("w") as log:
        if has_files:
            list(map_on_all_cores(partial(write_picture, folder), range(count)))
            row("import_pictures", "import", folder)
        else:
            add_rows(workspace, count)
        if count <= 20_000:  # the copies benchmark times hashing and matching at larger sizes
            row("dedupe", "dedupe")
        make_up_the_rest(workspace)
        api.dedupe(workspace)
        row("train", "train")
        row("rerank", "rerank")
        judged = query(workspace, "select category, origin, belongs from manifest")
        truth = write_table(
            work / "truth.csv", "category,origin,verdict", (judged.pop().values() for _ in range(count))
        )
        row("report_map", "report", "map", "--truth", truth)
        row("report_map", "report", "map")
        row("status", "status")
        if has_files:
            row("export_clean", "rerank", "--export-clean")
            api.report_map(workspace, truth)
            row("run", "run", folder, title="`run`, with nothing left to do")
            row("report_html", "report", "html")
            time_pages(workspace, workspace / "report" / "index.html")


def main():
    options = parser(__doc__)
    options.add_argument("scratch", type=Path, help="needs 25 GB at the largest size")
    options.add_argument("--sizes", type=int, nargs="+", default=[1000, 213_000, 2_130_000])
    options.add_argument("--files", type=int, default=250_000)
    options.add_argument("--keep", action="store_true", help="leave the workspaces, to profile them")
    given = options.parse_args()
    print(f"`--help`: {min(cost_of(sys.executable, '-m', 'webcars_cli', '--help').seconds for _ in range(3)):.2f} s")
    for count in given.sizes:
        (work := given.scratch.resolve() / f"scale-{count}").mkdir(parents=True)
        os.environ["WEBCARS_CACHE"] = str(work / "cache")
        measure(work, count, count <= given.files)
        if not given.keep:
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
