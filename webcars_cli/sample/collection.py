"""What a search for each drawn subject returns: right pictures, junk, copies and a dead link."""

import io
from dataclasses import dataclass
from random import Random

from PIL import Image

from .drawings import SUBJECTS, draw_pattern, draw_subject, draw_text_page

GOOD_PER_CATEGORY = 14
DISTINCT_PER_CATEGORY = GOOD_PER_CATEGORY + 4  # with the junk


@dataclass(frozen=True)
class Hit:
    name: str
    body: bytes | None  # None for a dead link
    good: bool
    mime: str = "image/jpeg"


def draw_collection() -> dict[str, list[Hit]]:
    """The same hits on every call, by category and in search order."""
    rng = Random(0)
    names = list(SUBJECTS)
    return {name: _draw_hits(name, names[index - 1], rng) for index, name in enumerate(names)}


def _draw_hits(name: str, other: str, rng: Random) -> list[Hit]:
    pictures = [draw_subject(name, rng) for _ in range(GOOD_PER_CATEGORY)]
    hits = [Hit(f"{name}-{number}.jpg", _jpeg(picture), True) for number, picture in enumerate(pictures)]
    hits += [
        Hit(f"{name}-same-bytes.jpg", hits[0].body, True),
        Hit(f"{name}-smaller.jpg", _jpeg(pictures[1].reduce(2)), True),
        Hit(f"{name}-misfiled.jpg", _jpeg(draw_subject(other, rng)), False),
        Hit(f"{name}-notes.jpg", _jpeg(draw_text_page(name, rng)), False),
        Hit(f"{name}-more-notes.jpg", _jpeg(draw_text_page(name, rng)), False),
        Hit(f"{name}-pattern.jpg", _jpeg(draw_pattern(rng)), False),
        Hit(f"{name}-gone.jpg", None, False),
        Hit(f"{name}-leaflet.pdf", None, False, "application/pdf"),
    ]
    # The last hit is one that the crawl needs, so that it meets all the others on the way.
    last = hits.pop(GOOD_PER_CATEGORY - 1)
    rng.shuffle(hits)
    return [*hits, last]


def _jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
