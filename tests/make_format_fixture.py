"""Write what a release stores, with the results that it gave, for `test_released_formats.py`.

PYTHONPATH=RELEASE_CHECKOUT python tests/make_format_fixture.py tests/store/format-1.tar.xz
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

from fetch_weights import SMALL_BACKBONE
from helpers import draw_folders, jpeg, query, write, write_table
from PIL import Image

import webcars_cli as api

ROOT = Path("/tmp/webcars-fixture")


def main(archive):
    os.environ["WEBCARS_CACHE"] = str(ROOT / "cache")
    workspace, pictures = ROOT / "kept" / "workspace", draw_folders(ROOT / "pictures", {"car": 8, "house": 8})
    Image.open(pictures / "car" / "0-1.jpg").reduce(2).save(pictures / "car" / "smaller.jpg")
    write(pictures / "car" / "broken.jpg", b"junk")
    api.import_pictures(workspace, pictures)
    api.import_pictures(workspace, draw_folders(ROOT / "test", {"car": 1}, seed=1), "test")
    api.import_pictures(workspace, write(ROOT / "patterns" / "a.jpg", jpeg(1)).parent, "negative")
    known = write(ROOT / "reference" / "known.jpg", (pictures / "house" / "0-0.jpg").read_bytes())
    shutil.copy(api.dedupe(workspace, known.parent).references[0].index_file, ROOT / "kept" / "known.webcars-index")
    marks = [("car", "0-2.jpg", "good", "", "audit"), ("car", "0-3.jpg", "bad", "house", "review")]
    marks = [(name, pictures / name / file, *rest) for name, file, *rest in [*marks, ("car", "0-4.jpg", "bad", "", "")]]
    api.import_marks(workspace, write_table(ROOT / "marks.csv", "category,path,verdict,moved_to,purpose", marks))
    settings = (
        api.TrainSettings(backbone=SMALL_BACKBONE, seed=3),
        api.RerankSettings(top=6),
        api.ExportSettings(resize=32),
    )
    api.run(workspace, pictures, api.CrawlSettings(), *settings)
    api.report_accuracy(workspace)
    api.export_marks(workspace, ROOT / "kept" / "marks.csv")
    guesses = api.load_classifier(workspace).predict(pictures / "house" / "0-1.jpg").top
    results = {name: query(workspace, f"select * from {name}") for name in ("manifest", "map_results")}
    write(
        ROOT / "kept" / "results.json", json.dumps({**results, "guesses": {g.category: g.probability for g in guesses}})
    )
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(
            ROOT / "kept", ".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
        )
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(sys.argv[1])
