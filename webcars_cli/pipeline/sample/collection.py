"""What a search for each drawn subject returns: right images, junk, copies and a dead link."""

import io
from dataclasses import dataclass
from random import Random

from PIL import Image

from .drawings import SUBJECTS, draw_pattern, draw_subject, draw_text_page

GOOD_PER_CATEGORY = 14
DISTINCT_PER_CATEGORY = GOOD_PER_CATEGORY + 4  # with the junk


@dataclass(frozen=True)
class SampleHit:
    name: str
    body: bytes | None  # None for a dead link
    good: bool
    mime: str = "image/jpeg"


def draw_collection() -> dict[str, list[SampleHit]]:
    """Return the same hits on every call, by category and in search order."""
    rng = Random(0)
    names = list(SUBJECTS)
    return {name: _draw_hits(name, names[index - 1], rng) for index, name in enumerate(names)}


def _draw_hits(name: str, other: str, rng: Random) -> list[SampleHit]:
    images = [draw_subject(name, rng) for _ in range(GOOD_PER_CATEGORY)]
    hits = [SampleHit(f"{name}-{number}.jpg", _jpeg(image), True) for number, image in enumerate(images)]
    hits += [
        SampleHit(f"{name}-same-bytes.jpg", hits[0].body, True),
        SampleHit(f"{name}-smaller.jpg", _jpeg(images[1].reduce(2)), True),
        SampleHit(f"{name}-misfiled.jpg", _jpeg(draw_subject(other, rng)), False),
        SampleHit(f"{name}-notes.jpg", _jpeg(draw_text_page(name, rng)), False),
        SampleHit(f"{name}-more-notes.jpg", _jpeg(draw_text_page(name, rng)), False),
        SampleHit(f"{name}-pattern.jpg", _jpeg(draw_pattern(rng)), False),
        SampleHit(f"{name}-gone.jpg", None, False),
        SampleHit(f"{name}-leaflet.pdf", None, False, "application/pdf"),
    ]
    # The last hit is one that the crawl needs, so that it meets all the others on the way.
    last = hits.pop(GOOD_PER_CATEGORY - 1)
    rng.shuffle(hits)
    return [*hits, last]


def _jpeg(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
