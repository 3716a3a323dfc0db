"""Seconds for each stage, as a command and as a Python call, beside its peer where that is installed.

    python tests/benchmarks/speed.py PHOTOS [--embed 160] [--sizes 1000 20000] [--random-weights]

Pictures are random crops of the photos in PHOTOS. Embedding is timed on its own; for the other stages,
made-up features with 30% wrong labels are put in a scratch cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from random import Random

import numpy as np
import peers
import torch
import transformers
from PIL import Image

import webcars_cli as webcars
from webcars_cli.model.backbone import pack
from webcars_cli.parallel import map_ahead
from webcars_cli.progress import SILENT
from webcars_cli.settings import DEFAULT_BACKBONE, Role
from webcars_cli.stages.embed import Embedder
from webcars_cli.store import candidates
from webcars_cli.store.features import FeatureCache
from webcars_cli.store.workspace import open_workspace

CATEGORIES = 20


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def make_pictures(photos, folder, count):
    def crop(number):
        rng = Random(number)
        photo = rng.choice(photos)
        width, height = (side * rng.uniform(0.3, 0.9) for side in photo.size)
        left, top = rng.uniform(0, photo.width - width), rng.uniform(0, photo.height - height)
        path = folder / f"subject {number % CATEGORIES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.resize((500, 375), Image.Resampling.BILINEAR, (left, top, left + width, top + height)).save(path)
        return path

    return list(map_ahead(crop, range(count)))


def time_embedding(photos, scratch, count, backbone):
    paths = make_pictures(photos, scratch / "embed", count)
    webcars.import_pictures(scratch / "embed-workspace", scratch / "embed")
    embedder = Embedder(backbone, "auto", SILENT)
    embedder.backbone.embed([embedder.backbone.prepare(paths[0])] * embedder.backbone.batch_size)
    with open_workspace(scratch / "embed-workspace") as opened:
        ours = seconds(embedder.pictures, opened, [row[1:] for row in candidates.pictures(opened.db, Role.TRAIN)])
    folder, device = embedder.backbone.weights.folder, embedder.backbone.device
    model = transformers.SiglipVisionModel.from_pretrained(folder).to(device)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    peers.transformers_loop(model, processor, paths[:8])
    theirs = seconds(peers.transformers_loop, model, processor, paths)
    print(f"Embedding {count:,} pictures on {device} in {embedder.backbone.dtype}, models loaded:")
    print(f"webcars {count / ours:,.1f} a second; a plain fp32 transformers loop {count / theirs:,.1f}\n", flush=True)


def cache_made_up_features(workspace, backbone):
    with open_workspace(workspace) as opened:
        pictures = candidates.pictures(opened.db, Role.TRAIN)
    labels = np.unique([category for category, _, _ in pictures], return_inverse=True)[1]
    torch.manual_seed(0)
    wrong = torch.rand(len(labels)) < 0.3
    shown = torch.where(wrong, torch.randint(2 * CATEGORIES, wrong.shape), torch.from_numpy(labels))
    pooled = torch.randn(2 * CATEGORIES, 768)[shown] + torch.randn(len(labels), 768)
    cache = FeatureCache(Embedder(backbone, "auto", SILENT).backbone.recipe)
    cache.add([sha256 for _, sha256, _ in pictures], pack(pooled, torch.randn(len(labels), 8, 4, 4)))
    return pooled.numpy(), labels


def time_stages(photos, scratch, count, backbone):
    os.environ["WEBCARS_CACHE"] = str(scratch / f"cache-{count}")
    folder, by_command, by_call = (scratch / f"{name}-{count}" for name in ("pictures", "command", "call"))
    make_pictures(photos, folder, count)
    settings = webcars.TrainSettings(backbone=backbone)

    def row(words, call, peer=None, *peer_call):
        command = [sys.executable, "-m", "webcars_cli", *map(str, words), "--workspace", by_command]
        ours = seconds(lambda: subprocess.run(command, check=True, capture_output=True)), seconds(call, by_call)
        theirs = "-"
        if peer and find_spec(peer.split(".")[0]):
            import_module(peer)
            theirs = f"{peer.split('.')[0]} {seconds(*peer_call):.1f}"
        title = " ".join(word for word in words[:2] if isinstance(word, str) and word != "--backbone")
        print(f"| `{title}` | {count:,} | {ours[0]:.1f} | {ours[1]:.1f} | {theirs} |", flush=True)

    row(["import", folder], lambda workspace: webcars.import_pictures(workspace, folder))
    row(["dedupe"], webcars.dedupe, "imagededup.methods", peers.imagededup_copies, folder)
    features = cache_made_up_features(by_call, backbone)
    webcars.train(by_call, webcars.TrainSettings(backbone=backbone, epochs=1))  # caches the phrases
    train = ["train", "--backbone", backbone]
    row(train, lambda workspace: webcars.train(workspace, settings), "cleanlab", peers.cleanlab_issues, *features)
    row(["rerank"], webcars.rerank)
    row(["rerank", "--export-clean"], lambda workspace: (webcars.rerank(workspace), webcars.export_clean(workspace)))
    row(["report", "map"], webcars.report_map)
    row(["status"], webcars.status)


def random_siglip(folder):
    """The default backbone's picture side with random weights, for a machine that cannot fetch the real ones."""
    transformers.SiglipVisionModel(transformers.SiglipVisionConfig()).save_pretrained(folder)
    transformers.SiglipImageProcessor().save_pretrained(folder)
    return str(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="a folder of photos")
    parser.add_argument("--embed", type=int, default=160, help="pictures to embed")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 20_000])
    parser.add_argument("--random-weights", action="store_true")
    arguments = parser.parse_args()
    photos = [Image.open(path).convert("RGB") for path in sorted(arguments.photos.iterdir())]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["WEBCARS_CACHE"] = str(scratch / "cache")
        backbone = random_siglip(scratch / "siglip") if arguments.random_weights else DEFAULT_BACKBONE
        if arguments.embed:
            time_embedding(photos, scratch, arguments.embed, backbone)
        print("| Stage | Pictures | Command, s | Python, s | Peer, s |\n|---|---|---|---|---|")
        for count in arguments.sizes:
            time_stages(photos, scratch, count, backbone)


if __name__ == "__main__":
    main()
