"""The audit's figures for the manifest as it stands."""

from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from ..choices import Purpose
from ..ranking.audit import Estimate, mean_average_precision, share
from ..store import gallery
from ..store.gallery import Card
from ..store.marks import current_marks


@dataclass(frozen=True)
class Audit:
    pictures: int
    precision: Estimate | None  # the share of the kept pictures that are good
    lost: Estimate | None  # the share of the good pictures that were judged not to belong
    map: Estimate | None


def audited(db: Database) -> list[tuple[Card, bool]]:
    """Each picture that has a definite audit mark under its present category."""
    found = {}
    for (category, group), mark in current_marks(db, Purpose.AUDIT).items():
        card = gallery.card_of_photo(db, category, group)
        if mark.good is not None and card and card.category == category:
            found[card] = mark.good
    return list(found.items())


def measure_audit(db: Database, sample: list[tuple[Card, bool]], *, with_map: bool = True) -> Audit | None:
    if not sample:
        return None
    kept = [good for card, good in sample if card.reason is None]
    dropped = [not card.belongs for card, good in sample if good]
    whole_map = _whole_map(db, sample) if with_map else None
    return Audit(len(sample), share(sum(kept), len(kept)), share(sum(dropped), len(dropped)), whole_map)


def _whole_map(db: Database, sample: list[tuple[Card, bool]]) -> Estimate | None:
    ids, names, scores = zip(*gallery.every_score(db), strict=True)
    verdicts, places = (
        {card.id: good for card, good in sample},
        {name: n for n, name in enumerate(dict.fromkeys(names))},
    )
    labels, good = np.array([places[name] for name in names]), np.array([verdicts.get(n, np.nan) for n in ids], float)
    return mean_average_precision(labels, np.array(scores), good)
