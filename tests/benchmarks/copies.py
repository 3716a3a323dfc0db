"""Finding copies, beside imagededup: recall by edit, false pairs, speed, and an index of ImageNet's size.

python tests/benchmarks/copies.py DATA SCRATCH [--parts recall cars speed size] [--seed 1]
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image
from tools import cost_of, make_photos, parser, photos_in, print_header, print_row, webcars

# isort: split
import edits
from helpers import encode, query, write

import webcars_cli as api
from webcars_cli.duplicates.keys import frame_keys
from webcars_cli.duplicates.reference_index import writing_index
from webcars_cli.imaging.fingerprint import as_frames, fingerprint
from webcars_cli.imaging.phash import RECIPE, target_hashes
from webcars_cli.store import fingerprints
from webcars_cli.store.workspace import open_workspace

IMAGEDEDUP = (
    "from imagededup.methods import PHash; import sys; PHash(verbose=False).{}(image_dir=sys.argv[1], recursive=True)"
)
GROUPS = "select origin, copy_group, excluded_as from candidates join copies using (sha256)"


def recall(data, work, seed):
    from imagededup.methods import PHash

    def two_centred_edits(image, rng):
        return edits.two_edits(image, rng, edits.CENTRED)

    photos, rng, peer = photos_in(data / "imagenet-300"), Random(seed), PHash(verbose=False)
    for number, photo in enumerate(photos):
        write(work / "originals" / f"{number}.jpg", encode(photo, quality=95))
    print_header("Edit", "imagededup", "webcars, within a crawl", "webcars, against a reference")
    for edit in (*edits.EDITS, two_centred_edits, edits.two_edits):
        name = edit.__name__
        theirs = 0
        for number, photo in enumerate(photos):
            copy = write(work / name / f"{number}.jpg", encode(edit(photo, rng), quality=90))
            theirs += (
                peer.hamming_distance(peer.encode_image(copy), peer.encode_image(work / "originals" / copy.name)) <= 10
            )
        workspace = work / f"{name}-workspace"
        api.import_pictures(workspace, work / name)
        api.dedupe(workspace, work / "originals")
        against = sum(Path(row["origin"]).name == row["excluded_as"] for row in query(workspace, GROUPS))
        api.import_pictures(workspace, work / "originals")
        api.dedupe(workspace, forget=work / "originals")
        within = len(photos) * 2 - len(
            {(Path(row["origin"]).name, row["copy_group"]) for row in query(workspace, GROUPS)}
        )
        print_row(name.replace("_", " "), *(f"{100 * found / len(photos):.1f}" for found in (theirs, within, against)))


def cars(data, work, _):
    """Which pairs are false takes eyes, so they are written side by side."""
    api.import_pictures(work / "cars", data / "cars" / "images")
    result = api.dedupe(work / "cars")
    nodes = "(select coalesce(twin_of, id) as node, path from fingerprints join images using (sha256))"
    pairs = query(
        work / "cars",
        f"""select a.path as a, b.path as b from {nodes} a join {nodes} b on a.node = b.node and a.path < b.path union
        select a.path, b.path from copy_pairs join {nodes} a on a.node = earlier join {nodes} b on b.node = later""",
    )
    sheet = Image.new("RGB", (4 * 490, -(-len(pairs) // 4) * 170), "white")
    for place, pair in enumerate(pairs):
        for side, path in enumerate(pair.values()):
            sheet.paste(
                Image.open(work / "cars" / path).resize((236, 164)), (place % 4 * 490 + side * 238, place // 4 * 170)
            )
    sheet.save(work.parent / "car-pairs.png")
    print(f"\n{len(pairs)} pairs among {result.pictures:,} car photos: look at {work.parent / 'car-pairs.png'}")


def speed(data, work, _):
    crops = work.parent / "crops"
    make_photos(data / "imagenet-300", crops, 20_000)
    api.import_pictures(work / "one", write(work / "a" / "a.png", encode(Image.new("L", (9, 9)), "PNG")).parent)
    api.import_pictures(work / "all", crops)
    print_header("20,000 pictures", "webcars: seconds / CPU seconds", "imagededup")
    for title, ours, theirs in (
        ("Indexing a reference", ("dedupe", "--against", crops, "--workspace", work / "one"), "encode_images"),
        ("A whole dedupe", ("dedupe", "--workspace", work / "all"), "find_duplicates"),
    ):
        costs = (
            webcars(*ours),
            cost_of(sys.executable, "-c", IMAGEDEDUP.format(theirs), crops, stderr=subprocess.DEVNULL),
        )
        print_row(title, *(f"{cost.seconds:.1f} / {cost.cpu_seconds:.1f}" for cost in costs))


def recombined(frames, count, rng):
    """New frames with the spectra of real ones: each keeps a photo's magnitudes, and a share of its signs is redrawn.

    Signs are redrawn from other photos, frequency by frequency, so every bit of a hash keeps its real bias.
    """
    cosines = np.cos(np.pi * np.arange(24)[:, None] * (np.arange(64) + 0.5) / 64).astype(np.float32) / 32**0.5
    cosines[0] /= 2**0.5
    spectra = (cosines @ frames.astype(np.float32) @ cosines.T).reshape(len(frames), -1)
    negative = (spectra < 0).mean(axis=0)
    is_coarse = (np.add.outer(np.arange(24), np.arange(24)) <= 9).ravel()  # these signs stay together, as in the photo
    for start in range(0, count, 4096):
        drawn = spectra[rng.integers(len(spectra), size=min(4096, count - start))]
        signs = np.where(rng.random(drawn.shape, np.float32) < negative, np.float32(-1), np.float32(1))
        made = np.where(is_coarse, drawn, np.abs(drawn) * signs).reshape(-1, 24, 24)
        yield (cosines.T @ made @ cosines).clip(0, 255).astype(np.uint8)


def unevenness(frames):
    """The share of pairs whose short hashes are within 16 bits: 0.004% if they were even."""
    hashes = np.ascontiguousarray(target_hashes(frames[:3000])[:, :8]).view(np.uint64)
    return f"{(np.bitwise_count(hashes ^ hashes.T) <= 16)[np.triu_indices(len(hashes), 1)].mean():.3%}"


def size(data, work, seed):
    folders = "imagenet-300", "negatives", "web-vegetables", "web-classic-cars", "web-modern-cars", "cars/images"
    paths = [path for name in folders for path in sorted((data / name).rglob("*.jpg"))[:900]]
    real = as_frames(b"".join(fingerprint(path).frames[:4096] for path in paths))
    rng = np.random.default_rng(seed)
    print(f"\nShort hashes within 16 bits: {unevenness(rng.permutation(real))} of real pairs, ", end="")
    print(f"{unevenness(next(recombined(real, 3000, rng)))} of made-up ones.")
    index_file = work / "made-up.webcars-index"
    with writing_index(index_file) as index:
        index.start(RECIPE, [("all", "")])
        for number, frames in enumerate(recombined(real, 1_330_000, rng)):
            index.add(
                "all",
                len(frames),
                [f"n{number:08}_{n}.JPEG" for n in range(len(frames))],
                target_hashes(frames).tobytes(),
            )
        index.finish(["all"])

    def fill(workspace, blocks):
        with open_workspace(workspace, create=True) as opened, opened.db.atomic():
            for frames in blocks:
                for frame, key in zip(frames, frame_keys(frames), strict=True):
                    name = rng.bytes(32).hex()
                    opened.db.conn.execute("insert into images values (?1, ?1, 64, 64, 1, null, 0, 1)", [name])
                    opened.db.conn.execute(
                        "insert into candidates (category, role, origin, source, sha256) "
                        "values ('a', 'train', ?1, '', ?1)",
                        [name],
                    )
                    fingerprints.save(opened.db, name, 4096, 1, key.tobytes(), frame.tobytes())

    print_header("Against 1,330,000", "Seconds", "MB", "Chance matches")
    for title, blocks in (
        (f"{len(real):,} real photos", [real]),
        ("213,000 made-up ones, also among themselves", recombined(real, 213_000, rng)),
    ):
        fill(work / title, blocks)
        cost = webcars("dedupe", "--against", index_file, "--workspace", work / title)
        print_row(
            title,
            f"{cost.seconds:.0f}",
            f"{cost.megabytes:.0f}",
            len(query(work / title, "select * from reference_matches")),
        )
    print(f"\nThe index takes {index_file.stat().st_size / 1e6:.0f} MB.")


def main():
    parts = {part.__name__: part for part in (recall, cars, speed, size)}
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("scratch", type=Path)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--seed", type=int, default=1)
    given = options.parse_args()
    for name in given.parts:
        (work := given.scratch.resolve() / f"copies-{name}").mkdir(parents=True)
        os.environ["WEBCARS_CACHE"] = str(work / "cache")
        try:
            parts[name](given.data, work, given.seed)
        finally:
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
