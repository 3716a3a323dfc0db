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
from webcars_cli.embedding.embed import Embedder, phrase_key
from webcars_cli.embedding.feature_cache import FeatureCache
from webcars_cli.model.grid import GRID_CHANNELS, GRID_SIDE
from webcars_cli.parallel import map_on_all_cores
from webcars_cli.progress import SILENT
from webcars_cli.ranking.vocabulary import PLAIN, TEMPLATES
from webcars_cli.store.workspace import open_workspace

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
            """insert into fingerprints (sha256, content_pixels, file_bytes, keys, matched, measured)
            select sha256, 1, 1, x'01', 1, 1 from images where sha256 not in (select sha256 from fingerprints)"""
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
    phrases = [phrase.format(f"c{label}") for label in range(CATEGORIES) for phrase in (PLAIN, *TEMPLATES)]
    vectors = (
        np.repeat(centres[:CATEGORIES], 1 + len(TEMPLATES), axis=0)
        * np.tile([1] + [0.7] * len(TEMPLATES), CATEGORIES)[:, None]
    )
    vectors *= 25 / np.linalg.norm(centres[0])  # logits of the size that real names get
    FeatureCache(backbone.text_cache_key).add(list(map(phrase_key, phrases)), vectors.astype(np.float32))


def time_pages(workspace, report):
    def waited(act, until, title):
        started = time.perf_counter()
        act()
        page.wait_for_function(until)
        waits.setdefault(title, []).append(time.perf_counter() - started)

    def open_at(url, title, until=None):
        waited(partial(page.goto, url, wait_until="commit"), until or drawn, title)

    def press(key, title, until):
        page.evaluate("document.querySelector('#news').textContent = ''")
        waited(partial(page.keyboard.press, key), until, title)

    drawn = "[...document.querySelectorAll('figure img')].slice(0, 6).filter(i => i.naturalWidth).length == 6"
    asking = (
        "document.querySelector('#questions img')?.naturalWidth && !document.querySelector('[aria-busy]#questions')"
    )
    saved, waits = "document.querySelector('#news').textContent.startsWith('Saved')", {}
    with chromium() as browser:
        page = browser.new_page(bypass_csp=True)
        open_at(report.as_uri(), "The report's table", "document.querySelector('tfoot')")
        with api.review(workspace, audit=True, port=0) as served:
            open_at(served.url, "The audit's first pictures")
        with api.review(workspace, port=0) as served:
            open_at(served.url, "The first question", asking)
            for answer in "kddkdkkdkddkkdkdkddk":
                page.wait_for_timeout(500)  # as a quick person would
                press(answer, "An answer, until the next question", f"{saved} && {asking}")
            for view in ("all", "kept", "dropped"):
                open_at(f"{served.url}?view={view}", "A list's first pictures")
            for name, place in (("Issue", 1), ("Score", 1), ("Category", 5), ("Category", 0), ("Score", 0)):
                page.wait_for_timeout(1500)
                waited(
                    partial(page.get_by_label(name, exact=True).select_option, index=place),
                    "document.querySelector('#found').textContent && !document.querySelector('#cards[aria-busy]')",
                    "A filter",
                )
            open_at(f"{served.url}?view=all", "A list's first pictures")
            for _ in range(3):
                page.wait_for_timeout(1500)
                press("l", "More like this", drawn)
            for number, words in enumerate(("a toy", "seen from the side", "clip art", "at night")):
                page.get_by_role("searchbox", name="Find by words").fill(words)
                press("Enter", "A search" if number else "The first search, with the model's loading", drawn)
                page.wait_for_timeout(1500)
            ids = [row["candidate_id"] for row in query(workspace, "select * from verdicts where belongs limit 5000")]
            page.evaluate("ids => import('/static/place.js').then(m => m.go({view: 'picked'}, {ids}))", ids)
            page.wait_for_function(drawn)
            page.keyboard.press("a")
            press("d", f"{len(ids):,} marked at once", saved)
            press("u", "Their undo", "document.querySelector('#news').textContent.startsWith('Undone')")
    print_header("In the browser, s", "Median", "Longest")
    for title, seconds in waits.items():
        print_row(title, f"{median(seconds):.2f}", f"{max(seconds):.2f}")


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
        row("report_issues", "report", "issues")
        if has_files:
            row("export_clean", "rerank", "--export-clean")
            api.report_map(workspace, truth)
            row("run", "run", folder, title="`run`, with nothing left to do")
            row("report_html", "report", "html")
            time_pages(workspace, workspace / "report" / "index.html")
        judged = query(workspace, "select category, origin, score > 0.6 from manifest order by sha256 limit 2001")
        for title, rows in (("2,000 marks", judged[1:]), ("one more", judged[:1])):
            marks = write_table(work / "marks.csv", "category,origin,verdict", (marked.values() for marked in rows))
            row("import_marks", "review", "--import", marks, title=f"`review --import`, {title}")
        row("next_questions", "review", "--next", "1", title="`review --next 1`, with those marks")
        row("rerank", "rerank", title="`rerank`, with those marks")
        row("rename", "rename", "c1", "renamed", title="`rename`")
        row("remove", "remove", "c2", title="`remove`, a category")
        row("remove", "remove", judged[0]["origin"], title="`remove`, a picture")
        row("report_issues", "report", "issues", title="`report issues`, after those edits")
        row("rename", "rename", "c3", "c4", title="`rename`, merging")
        if has_files:
            row("remove", "remove", folder, title="`remove`, the whole import")
            row("remove", "remove", "--undo", folder, title="`remove --undo` of that")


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
