"""`predict` and `report accuracy`, for one picture from a cold start and for many, beside a plain transformers script.

    python tests/benchmarks/predict.py DATA SCRATCH [--pictures 10000] [--peer-pictures 500]

The model is the classic cars'. The pictures are made up, and new to the feature cache.
"""

import os
import sys
import time
from pathlib import Path

from tools import cost_of, make_photos, parser, print_header, print_row, webcars

import webcars_cli as api
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT
from webcars_cli.settings import DEFAULT_BACKBONE

PLAIN = """
import sys, torch
from PIL import Image
from transformers import AutoImageProcessor, SiglipVisionModel
weights, *paths = sys.argv[1:]
dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
model, processor = SiglipVisionModel.from_pretrained(weights, dtype=dtype), AutoImageProcessor.from_pretrained(weights)
head = torch.nn.Linear(768, 3, dtype=dtype)
with torch.inference_mode():
    for start in range(0, len(paths), 32):
        pictures = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
        print(head(model(**processor(images=pictures, return_tensors="pt").to(dtype)).pooler_output).argmax(dim=1))
"""


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("scratch", type=Path)
    options.add_argument("--pictures", type=int, default=10_000)
    options.add_argument("--peer-pictures", type=int, default=500)
    given = options.parse_args()
    workspace, folder, count = given.scratch / "workspace", given.scratch / "pictures", given.pictures
    names = [
        row.category for row in api.import_pictures(workspace, given.data / "web-classic-cars/list.csv").categories
    ]
    api.train(workspace)
    api.rerank(workspace)
    paths = make_photos(given.data / "imagenet-300", folder, count, collage=True, names=names)
    weights, here = find_weights(DEFAULT_BACKBONE, SILENT).folder, ("--workspace", workspace)

    def row(title, pictures, *costs):
        seconds = min(cost.seconds for cost in costs)
        print_row(title, f"{pictures:,}", f"{seconds:.2f}", f"{pictures / seconds:.1f}", f"{costs[0].megabytes:,.0f}")

    def plain(some):
        return cost_of(
            sys.executable, "-c", PLAIN, weights, *some, env=os.environ | {"TRANSFORMERS_VERBOSITY": "error"}
        )

    print_header("", "Pictures", "Seconds", "A second", "MB")
    row("`predict`", 1, *(webcars("predict", paths[0], *here) for _ in range(3)))
    row("The plain script", 1, *(plain(paths[:1]) for _ in range(3)))
    row("`predict`", count, webcars("predict", folder, *here))
    row("The plain script", given.peer_pictures, plain(paths[: given.peer_pictures]))
    api.import_pictures(workspace, [{"path": paths[0], "category": names[0]}], "test")
    row("`report accuracy`", 1, webcars("report", "accuracy", *here))
    api.import_pictures(workspace, folder, "test")
    row("`report accuracy`", count, webcars("report", "accuracy", *here))
    row("`report accuracy`, again", count, webcars("report", "accuracy", *here))
    classifier, started = api.load_classifier(workspace), time.perf_counter()
    classifier.predict(paths[0])
    loaded = time.perf_counter()
    list(map(classifier.predict, paths[:20]))
    print(f"\nIn Python: {loaded - started:.2f} s the first time, then {(time.perf_counter() - loaded) / 20:.3f} s.")


if __name__ == "__main__":
    main()
