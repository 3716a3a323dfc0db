"""Simple drawings, each different: four subjects, and two kinds of junk."""

from collections.abc import Callable
from random import Random

from PIL import Image, ImageColor, ImageDraw

SIZE = (320, 240)
_CANVAS = 200  # a subject is drawn on a square this wide, standing on its lower edge
_INK = "#222222"

Colour = tuple[int, ...]


def _colour(rng: Random, hues: tuple[int, int] = (0, 359), light: tuple[int, int] = (40, 65)) -> Colour:
    return ImageColor.getrgb(f"hsl({rng.randint(*hues)}, {rng.randint(50, 85)}%, {rng.randint(*light)}%)")


def _house(pen: ImageDraw.ImageDraw, rng: Random) -> None:
    left, eaves = rng.randint(20, 40), rng.randint(80, 105)
    pen.rectangle((130, 25, 148, eaves), "#884433", _INK, 2)
    pen.rectangle((left, eaves, 200 - left, 198), _colour(rng, light=(65, 85)), _INK, 2)
    pen.polygon([(left - 15, eaves), (100, 15), (215 - left, eaves)], _colour(rng, (0, 25)), _INK, 2)
    pen.rectangle((86, 140, 114, 198), _colour(rng, light=(25, 40)), _INK, 2)
    for x in (left + 10, 162 - left):
        pen.rectangle((x, 120, x + 28, 150), "#cceeff", _INK, 2)
        pen.line([(x + 14, 120), (x + 14, 150), (x + 14, 135), (x, 135), (x + 28, 135)], _INK, 2)


def _tree(pen: ImageDraw.ImageDraw, rng: Random) -> None:
    pen.polygon([(80, 199), (92, 90), (108, 90), (120, 199)], _colour(rng, (20, 35), (20, 32)), _INK, 2)
    for _ in range(16):
        x, y, radius = rng.randint(48, 152), rng.randint(36, 100), rng.randint(22, 34)
        pen.circle((x, y), radius, _colour(rng, (90, 135), (22, 38)))


def _sailboat(pen: ImageDraw.ImageDraw, rng: Random) -> None:
    mast = rng.randint(85, 115)
    pen.line([(mast, 5), (mast, 165)], _INK, 4)
    pen.polygon([(mast + 5, 12), (mast + 5, 150), (185, 150)], "white", _INK, 2)
    pen.polygon([(mast - 5, 30), (mast - 5, 150), (22, 150)], _colour(rng, light=(60, 85)), _INK, 2)
    pen.polygon([(5, 162), (195, 162), (165, 197), (35, 197)], _colour(rng, (0, 40), (25, 45)), _INK, 2)


def _car(pen: ImageDraw.ImageDraw, rng: Random) -> None:
    paint, roof = _colour(rng), rng.randint(88, 102)
    pen.polygon([(35, 135), (62, roof), (132, roof), (162, 135)], paint, _INK, 2)
    pen.rounded_rectangle((3, 132, 197, 178), 14, paint, _INK, 2)
    pen.polygon([(52, 131), (68, roof + 7), (94, roof + 7), (94, 131)], "#cceeff", _INK, 2)
    pen.polygon([(101, 131), (101, roof + 7), (127, roof + 7), (146, 131)], "#cceeff", _INK, 2)
    pen.circle((188, 147), 6, "yellow", _INK)
    for x in (48, 152):
        pen.circle((x, 178), 21, _INK)
        pen.circle((x, 178), 9, "#cccccc")


SUBJECTS: dict[str, Callable[[ImageDraw.ImageDraw, Random], None]] = {
    "car": _car,
    "house": _house,
    "sailboat": _sailboat,
    "tree": _tree,
}


def draw_subject(name: str, rng: Random) -> Image.Image:
    width, height = SIZE
    scene = Image.new("RGB", SIZE, _colour(rng, (185, 220), (72, 90)))
    pen = ImageDraw.Draw(scene)
    horizon = rng.randint(140, 195)
    ground = _colour(rng, (200, 225) if name == "sailboat" else (70, 120), (42, 60))
    pen.circle((rng.randint(20, width - 20), rng.randint(18, 60)), rng.randint(12, 20), "#ffdd44")
    for _ in range(rng.randint(1, 3)):
        x, y = rng.randint(0, width - 60), rng.randint(5, 80)
        pen.ellipse((x, y, x + rng.randint(45, 80), y + 20), "white")
    pen.rectangle((0, horizon, width, height), ground)

    subject = Image.new("RGBA", (_CANVAS, _CANVAS))
    SUBJECTS[name](ImageDraw.Draw(subject), rng)
    side = rng.randint(140, 205)
    subject = subject.resize((side, side), Image.Resampling.LANCZOS)
    scene.paste(subject, (rng.randint(0, width - side), rng.randint(205, height - 5) - side), subject)
    return scene


def draw_text_page(name: str, rng: Random) -> Image.Image:
    page = Image.new("RGB", SIZE, "white")
    pen = ImageDraw.Draw(page)
    pen.text((14, 8), f"Notes on the {name}", _INK, font_size=22)
    words = ["the", "a", "price", "list", "of", "and", "history", "chapter", "see", "page", "index", name]
    for y in range(44, SIZE[1] - 14, 15):
        pen.text((14, y), " ".join(rng.choices(words, k=rng.randint(4, 10))), _INK, font_size=12)
    return page


def draw_pattern(rng: Random) -> Image.Image:
    tiles = (rng.randint(4, 12), rng.randint(3, 9))
    mosaic = Image.frombytes("RGB", tiles, rng.randbytes(3 * tiles[0] * tiles[1]))
    return mosaic.resize(SIZE, rng.choice([Image.Resampling.NEAREST, Image.Resampling.BICUBIC]))
