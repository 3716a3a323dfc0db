from pathlib import Path
from random import Random

import numpy as np
import pytest
from flawed import PIXEL_FLAWS, watermark
from helpers import DATA, encode, needs_data, query, scene, write
from PIL import Image, ImageDraw, PngImagePlugin, TiffImagePlugin

import webcars_cli as api
from webcars_cli.imaging.decode import open_image
from webcars_cli.imaging.fingerprint import fingerprint_and_flaws
from webcars_cli.imaging.probe import probe_image
from webcars_cli.pipeline.sample.drawings import draw_subject


def flaws_of(workspace, folder, images):
    for name, image in images.items():
        write(folder / "fox" / f"{name}.jpg", encode(image, quality=90))
    api.import_pictures(workspace, folder)
    api.dedupe(workspace)
    return {row["origin"].rsplit("/", 1)[1][:-4]: row["flaws"] for row in query(workspace) if row["flaws"]}


def test_each_planted_flaw_is_found_and_named(workspace, tmp_path):
    images = {f"sound-{seed}": draw_subject("car", Random(seed)) for seed in range(9)}
    images |= {name: plant(draw_subject("house", rng := Random(name)), rng) for name, plant in PIXEL_FLAWS.items()}
    assert flaws_of(workspace, tmp_path / "photos", images) == {name: name for name in PIXEL_FLAWS}


def test_a_studio_shot_a_night_scene_and_a_deep_colour_have_no_flaw():
    studio, night, blue = (Image.new("RGB", (400, 300), ground) for ground in ("white", "black", (0, 0, 250)))
    studio.paste(draw_subject("car", Random(0)).resize((120, 80)), (140, 110))
    night.paste(draw_subject("car", Random(0)).resize((120, 80)), (140, 110))
    ImageDraw.Draw(blue).ellipse((50, 50, 250, 250), (0, 0, 60))
    assert [fingerprint_and_flaws(encode(image))[1] for image in (studio, night, blue)] == [[], [], []]


def test_a_set_of_thumbnails_or_of_banners_is_not_all_flawed(workspace, tmp_path):
    assert flaws_of(workspace, tmp_path / "photos", {str(n): scene(n, (128, 32)) for n in range(5)}) == {}


@needs_data
def test_real_photos_are_seldom_flagged_and_nearly_always_once_spoilt():
    photos, rng = sorted((DATA / "imagenet-300").iterdir()), Random(0)
    assert sum(bool(fingerprint_and_flaws(photo)[1]) for photo in photos) <= 3
    for name in ("blurry", "dark", "light"):
        spoilt = (encode(PIXEL_FLAWS[name](open_image(photo), rng)) for photo in photos[:20])
        assert sum(fingerprint_and_flaws(data)[1] == [name] for data in spoilt) >= 18


def test_train_finds_tiled_watermarks(workspace, tmp_path):
    for seed in range(12):
        image = draw_subject(subject := ("car", "house")[seed % 2], rng := Random(seed))
        write(tmp_path / "photos" / subject / f"{seed}.jpg", encode(watermark(image, rng) if seed < 4 else image))
    api.import_pictures(workspace, tmp_path / "photos")
    api.train(workspace)
    flagged = {int(Path(row["origin"]).stem) for row in query(workspace) if row["flaws"] == "watermark"}
    assert (flagged - set(range(4)), len(flagged) >= 3) == (set(), True)


def test_damaged_metadata_is_never_fatal():
    exif = Image.Exif()
    exif[0x0112], exif[0x011A] = 6, TiffImagePlugin.IFDRational(0x01020305, 0x05060708)
    rational = encode(scene(1), exif=exif).replace(b"\1\2\3\5\5\6\7\10", b"\xff\xff\xff\xff\0\0\0\0", 1)
    (text := PngImagePlugin.PngInfo()).add_text("note", "x" * 3_000_000, zip=True)
    (short := PngImagePlugin.PngInfo()).add_text("note", "checked")
    others = [
        encode(scene(1), "PNG", pnginfo=text),
        encode(scene(1), "PNG", pnginfo=short).replace(b"checked", b"changed"),
    ]
    others += [encode(scene(1), form, exif=b"Exif\0\0junk") for form in ("JPEG", "PNG", "WEBP")]
    assert (open_image(rational).size, probe_image(rational).width) == ((300, 400), 300)
    assert [(open_image(data).size, probe_image(data).width) for data in others] == [((400, 300), 400)] * 5


@pytest.mark.parametrize(
    ("kind", "white", "form"),
    [
        (np.int32, 255, "TIFF"),
        (np.int32, 65535, "TIFF"),
        (np.int32, 2**31 - 1, "TIFF"),
        (np.int32, 65535, "PPM"),
        (np.float32, 1, "TIFF"),
        (np.float32, 255, "TIFF"),
    ],
)
def test_deep_grey_keeps_its_levels(kind, white, form):
    grey = np.asarray(scene(1).convert("L"))
    shown = open_image(encode(Image.fromarray((grey / 255 * white).astype(kind)), form))
    assert np.abs(np.asarray(shown, int)[..., 0] - grey).max() <= 1


def test_a_turned_tiff_has_the_size_that_it_is_shown_at():
    (exif := Image.Exif())[0x0112] = 6
    data = encode(scene(1), "TIFF", exif=exif)
    assert (probe_image(data).width, probe_image(data).height) == open_image(data).size == (300, 400)
