"""The flaws that tests and benchmarks plant in photos, each at a random strength."""

from PIL import Image, ImageDraw, ImageFilter, ImageFont

_BRANDS = ("shutterstock", "alamy", "iStock", "dreamstime", "123RF", "depositphotos", "gettyimages", "Adobe Stock")
_WORDS = ("SAMPLE", "PREVIEW", "PROOF", "stock photo", "watermark", "DO NOT COPY", "© Studio", "www.example.com")


def blurry(image, rng):
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.008, 0.02) * min(image.size)))


def dark(image, rng):
    share = rng.uniform(0.04, 0.15)
    return image.point(lambda level: round(level * share))


def light(image, rng):
    share = rng.uniform(0.08, 0.2)
    return image.point(lambda level: 255 - round((255 - level) * share))


def tiny(image, _):
    return image.resize((40, 30), Image.Resampling.LANCZOS)


def odd_shape(image, rng):
    height = image.width / rng.uniform(3.5, 6)
    return image.crop((0, (image.height - height) / 2, image.width, (image.height + height) / 2))


def low_information(image, rng):
    """A speck of the photo on an empty ground."""
    ground, speck = Image.new("RGB", image.size, (rng.randrange(256),) * 3), image.reduce(rng.randint(8, 14))
    ground.paste(speck, [rng.randrange(whole - part) for whole, part in zip(ground.size, speck.size, strict=True)])
    return ground


def watermark(image, rng):
    """Words tiled over the whole picture, as on a stock site's preview."""
    side, size = 2 * max(image.size), rng.uniform(0.04, 0.12) * min(image.size)
    text = rng.choice([*_BRANDS, *_WORDS, "".join(rng.choices("aeioubcdfghklmnprst", k=rng.randint(5, 10)))])
    font, tiles = ImageFont.load_default(size), Image.new("L", (side, side))
    across, down = int(font.getlength(text) + rng.uniform(0.7, 4) * size), int(rng.uniform(1.8, 5) * size)
    draw, opacity = ImageDraw.Draw(tiles), rng.randint(70, 180)
    bold, stagger = rng.choice((0, size / 40)), rng.choice((0, across // 2))
    for row, top in enumerate(range(0, side, down)):
        for left in range(-stagger * (row % 2), side, across):
            draw.text((left, top), text, opacity, font, stroke_width=bold)
    left, top = (side - image.width) // 2, (side - image.height) // 2
    turned = tiles.rotate(rng.choice((0, 0, 20, 30, 45, -30)), Image.Resampling.BILINEAR)
    ink = Image.new("RGB", image.size, rng.choice(("white", "white", "white", "silver", "black")))
    return Image.composite(ink, image, turned.crop((left, top, left + image.width, top + image.height)))


def sideways(image, rng):
    return image.rotate(rng.choice((90, 270)), expand=True)


PIXEL_FLAWS = {
    **{"blurry": blurry, "dark": dark, "light": light, "tiny": tiny},
    **{"odd-shape": odd_shape, "low-information": low_information},
}
PLANTERS = {**PIXEL_FLAWS, "watermark": watermark, "sideways": sideways}
