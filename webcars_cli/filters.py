"""Filters on what is known of an image. A crawl applies them to hits, and the cut to stored images.

To add one, write its function, and list it in `FILTERS` under its `Reason`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .licenses import license_code
from .reasons import FLAWS, Reason
from .settings import RerankSettings


class Facts(NamedTuple):
    """What a filter may know of a search hit or a stored image. Any fact may be unknown."""

    license: str | None
    shorter_side: int | None
    flaws: tuple[str, ...] = ()


def _has_other_license(facts: Facts, settings: RerankSettings) -> bool:
    return bool(settings.licenses) and license_code(facts.license) not in settings.licenses


def _is_too_small(facts: Facts, settings: RerankSettings) -> bool:
    return facts.shorter_side is not None and facts.shorter_side < settings.min_size


def _has_dropped_flaw(flaw: Reason, facts: Facts, settings: RerankSettings) -> bool:
    return flaw in facts.flaws and flaw in settings.drop


FILTERS: dict[Reason, Callable[[Facts, RerankSettings], bool]] = {
    Reason.LICENSE: _has_other_license,
    Reason.TOO_SMALL: _is_too_small,
    **{flaw: partial(_has_dropped_flaw, flaw) for flaw in FLAWS},
}


def filter_reason(facts: Facts, settings: RerankSettings) -> Reason | None:
    """Return the reason of the first filter that refuses the image, if any does."""
    for reason, refuses in FILTERS.items():
        if refuses(facts, settings):
            return reason
    return None
