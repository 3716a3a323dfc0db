"""What the report shows of a long ranking, and of the way from hits to kept images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..reasons import NO_CONTENT, Reason

_EXCLUDED = (Reason.COPY, Reason.IN_REFERENCE, Reason.IN_TEST_SET, *NO_CONTENT)


@dataclass(frozen=True)
class Tile:
    card: Any
    skipped: int  # images left out just before it
    is_first_dropped: bool


@dataclass(frozen=True)
class Step:
    name: str
    count: int
    is_loss: bool
    start: float  # shares of the widest bar
    width: float


def tiles(kept: Sequence[object], dropped: Sequence[object], most: int) -> list[Tile]:
    """Return both ends of each side of the cut, up to `most` images in all."""
    for_dropped = min(len(dropped), max(most // 2, most - len(kept)))
    shown = []
    for side, room in ((kept, most - for_dropped), (dropped, for_dropped)):
        head, skipped = (room + 1) // 2, max(len(side) - room, 0)
        for place, card in enumerate([*side[:head], *side[head + skipped :]]):
            shown.append(Tile(card, skipped * (place == head), side is dropped and place == 0))
    return shown


def funnel(outcomes: Counter[str], not_stored: set[str]) -> list[Step]:
    total = left = outcomes.total()
    stages = [
        ("Stored", [outcome for outcome in outcomes if outcome in not_stored]),
        ("Distinct", [outcome for outcome in outcomes if outcome in _EXCLUDED]),
        ("Kept", [outcome for outcome in outcomes if outcome not in (*not_stored, *_EXCLUDED, "kept")]),
    ]
    steps = [Step("Offered", total, False, 0, 1)]
    for name, losses in stages:
        for outcome in sorted(losses, key=lambda outcome: -outcomes[outcome]):
            left -= outcomes[outcome]
            steps.append(Step(outcome, outcomes[outcome], True, left / total, outcomes[outcome] / total))
        steps.append(Step(name, left, False, 0, left / total))
    return steps
