"""The edits that copies on the web have been through, each at a random strength."""

import io

from PIL import Image, ImageDraw, ImageFont, ImageOps


def resized(image, rng):
    scale = rng.uniform(0.35, 0.7)
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def recompressed(image, rng):
    data = io.BytesIO()
    image.save(data, "JPEG", quality=rng.randint(20, 45))
    return Image.open(data).convert("RGB")


def grey(image, _):
    return image.convert("L").convert("RGB")


def squashed(image, rng):
    return image.resize((rng.randint(200, 400),) * 2)


def mirrored(image, _):
    return ImageOps.mirror(image)


def cropped(image, share, across, down):
    width, height = image.size
    left, top = share * width * across, share * height * down
    return image.crop((left, top, left + (1 - share) * width, top + (1 - share) * height))


def centre_crop(image, rng):
    return cropped(image, rng.uniform(0.02, 0.25), 0.5, 0.5)


def off_centre_crop(image, rng):
    """Into a corner, which is the furthest off centre that a crop can be."""
    return cropped(image, rng.uniform(0.05, 0.15), rng.choice((0, 1)), rng.choice((0, 1)))


def border(image, rng):
    return ImageOps.expand(image, round(rng.uniform(0.05, 0.15) * min(image.size)), rng.choice(("white", "black")))


def watermark(image, rng):
    marked, (width, height) = image.copy(), image.size
    wide, high = rng.uniform(0.2, 0.35) * width, rng.uniform(0.07, 0.14) * height
    left, top = rng.choice((0.02 * width, 0.98 * width - wide)), rng.choice((0.02 * height, 0.98 * height - high))
    draw = ImageDraw.Draw(marked, "RGBA")
    draw.rectangle((left, top, left + wide, top + high), (255, 255, 255, rng.randint(100, 255)))
    draw.text((left + 2, top), "example.org", "black", ImageFont.load_default(max(wide / 6, 1)))
    return marked


CENTRED = (resized, recompressed, grey, squashed, mirrored, centre_crop, border, watermark)
EDITS = (*CENTRED, off_centre_crop)


def two_edits(image, rng, choices=EDITS):
    first, second = rng.sample(choices, 2)
    return second(first(image, rng), rng)
