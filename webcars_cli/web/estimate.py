"""A rough idea of how long some downloads will take, and how much disk."""

from collections import Counter
from collections.abc import Sequence

from ..records import Plan
from ..settings import WebSettings
from .pacing import WIKIMEDIA_MEDIA, pace_of

# Assumed, not measured: nothing is known of a host before it is asked.
SECONDS_EACH = 0.4
THUMBNAIL_BYTES = 70_000
ORIGINAL_BYTES = 300_000
LINK_BYTES_PER_SECOND = 12_500_000


def estimate(offers: Sequence[tuple[str, str]], settings: WebSettings) -> Plan:
    """Return a rough plan for `offers`, which pairs each category with a URL."""
    by_pace = Counter(pace_of(url, settings) for _, url in offers)
    size = sum(
        count * (THUMBNAIL_BYTES if pace is WIKIMEDIA_MEDIA else ORIGINAL_BYTES) for pace, count in by_pace.items()
    )
    limits = [
        (size / LINK_BYTES_PER_SECOND, "This assumes a 100 Mbit/s link. On a faster one it takes less."),
        (len(offers) * SECONDS_EACH / settings.connections, "More --connections would be faster."),
    ]
    for pace, count in by_pace.items():
        advice = f"{pace.name} has the longest queue. A higher --per-host would be faster, if that site allows it."
        if pace is WIKIMEDIA_MEDIA:
            advice = "Wikimedia allows two downloads at a time. Another --source would share the work."
        limits.append((count * SECONDS_EACH / pace.at_once, advice))
    seconds, advice = max(limits)
    return Plan(dict(Counter(category for category, _ in offers)), round(seconds), size, advice)
