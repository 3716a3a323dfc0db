"""What the report shows of a long ranking, and of the way from hits to kept pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..reasons import VOID, Reason

_EXCLUDED = (Reason.COPY, Reason.IN_REFERENCE, Reason.IN_TEST_SET, *VOID)


@dataclass(frozen=True)
class Tile:
    card: Any
    skipped: int  # pictures left out just before it
    is_first_dropped: bool


@dataclass(frozen=True)
class Step:
    name: str
    count: int
    is_loss: bool
    start: float  # shares of the widest bar
    width: float


def tiles(kept: Sequence[object], dropped: Sequence[object], most: int) -> list[Tile]:
    """Both ends of each side of the cut, up to `most` pictures in all."""
    for_dropped = min(len(dropped), max(most // 2, most - len(kept)))
    shown = []
    for side, room in ((kept, most - for_dropped), (dropped, for_dropped)):
        head, skipped = (room + 1) // 2, max(len(side) - room, 0)
        for place, card in enumerate([*side[:head], *side[head + skipped :]]):
            shown.append(Tile(card, skipped * (place == head), side is dropped and place == 0))
    return shown


def funnel(fates: Counter[str], not_stored: set[str]) -> list[Step]:
    total = left = fates.total()
    stages = [
        ("Stored", [fate for fate in fates if fate in not_stored]),
        ("Distinct", [fate for fate in fates if fate in _EXCLUDED]),
        ("Kept", [fate for fate in fates if fate not in (*not_stored, *_EXCLUDED, "kept")]),
    ]
    steps = [Step("Offered", total, False, 0, 1)]
    for name, losses in stages:
        for fate in sorted(losses, key=lambda fate: -fates[fate]):
            left -= fates[fate]
            steps.append(Step(fate, fates[fate], True, left / total, fates[fate] / total))
        steps.append(Step(name, left, False, 0, left / total))
    return steps
