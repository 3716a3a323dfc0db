import struct
import zlib

import numpy as np
import pytest
from helpers import DATA, encode, needs_data, picture
from PIL import Image

from webcars_cli.errors import Rejected
from webcars_cli.imaging.decode import open_image
from webcars_cli.imaging.probe import probe_image


def difference(one, other):
    return np.abs(np.asarray(one, dtype=float) - np.asarray(other)).mean()


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encode(picture(1).transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)
    info = probe_image(sideways)
    assert (info.width, info.height, info.plain) == (96, 72, False)
    assert difference(open_image(sideways), picture(1)) < 8


def test_transparency_is_white():
    assert open_image(encode(Image.new("RGBA", (4, 4)), "PNG")).getpixel((0, 0)) == (255, 255, 255)


def test_16_bit_grey_is_scaled_not_clipped():
    grey = Image.fromarray(np.full((4, 4), 0x8000, dtype=np.uint16))
    assert open_image(encode(grey, "PNG")).getpixel((0, 0)) == (128, 128, 128)


def test_an_animation_shows_its_first_frame():
    frames = [Image.new("RGB", (4, 4), colour) for colour in ("red", "blue")]
    data = encode(frames[0], "GIF", save_all=True, append_images=frames[1:])
    assert open_image(data).getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 30_000])
def test_a_small_file_that_declares_a_huge_picture_is_refused(side):
    data = bytearray(encode(picture(1), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(Rejected, match="too-large"):
        probe_image(bytes(data))


@needs_data
def test_every_sample_format_opens_at_the_size_recorded():
    files = [path for path in (DATA / "formats").glob("*/*") if not path.name.startswith("LICENSE")]
    assert len(files) > 200
    for path in files:
        info, shown = probe_image(path.read_bytes()), open_image(path)
        assert (shown.mode, shown.size) == ("RGB", (info.width, info.height)), path.name


@needs_data
def test_all_eight_orientations_look_alike():
    folder = DATA / "formats" / "exif-orientation"
    upright = open_image(folder / "Landscape_1.jpg")
    assert max(difference(open_image(folder / f"Landscape_{n}.jpg"), upright) for n in range(2, 9)) < 5
