"""The audit's figures for the manifest as it stands."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlite_utils import Database

from ..choices import Purpose
from ..store import gallery
from ..store.gallery import GalleryCard
from ..store.marks import current_marks, reviewed_since_audit
from .intervals import Estimate, less_corrections, mean_average_precision, proportion


@dataclass(frozen=True)
class Audit:
    pictures: int
    precision: Estimate | None  # the share of the kept images that are good
    lost: Estimate | None  # the share of the good images that are not kept, for whatever reason
    map: Estimate | None


class Audited(NamedTuple):
    card: GalleryCard
    good: bool
    is_kept: bool  # under the category that it was judged for
    was_kept: bool  # before any review mark made since the audit began


def audited(db: Database) -> list[Audited]:
    """Return each image that has a definite audit mark under its category, or one that review took it from."""
    found, reviewed = {}, reviewed_since_audit(db)
    for (category, group), mark in current_marks(db, Purpose.AUDIT).items():
        card = gallery.card_of_group(db, category, group)
        if mark.good is not None and card and (card.category == category or (category, group) in reviewed):
            is_kept = card.category == category and card.kept
            found[card.id] = Audited(card, mark.good, is_kept, reviewed.get((card.offered_for, group), is_kept))
    return list(found.values())


def measure_audit(
    db: Database, sample: list[Audited], *, left_out: Collection[str] = (), with_map: bool = True
) -> Audit | None:
    """Return precision, loss and MAP with their intervals. The categories in `left_out` count as not kept."""
    if not sample:
        return None
    sample = [row._replace(is_kept=False, was_kept=False) if row.card.category in left_out else row for row in sample]
    wrong, lost = _shares([(row.good, row.is_kept) for row in sample])
    if any(row.is_kept != row.was_kept for row in sample):
        wrong, lost = _before_corrections(db, sample, wrong, lost)
    precision = wrong and Estimate(1 - wrong.value, 1 - wrong.high, 1 - wrong.low, wrong.sample)
    return Audit(len(sample), precision, lost, _whole_map(db, sample) if with_map else None)


def _shares(judged: list[tuple[bool, bool]]) -> tuple[Estimate | None, Estimate | None]:
    """Return the share of the kept that are bad, and of the good that are not kept, from (good, kept) pairs."""
    wrong, lost = [not good for good, kept in judged if kept], [not kept for good, kept in judged if good]
    return proportion(sum(wrong), len(wrong)), proportion(sum(lost), len(lost))


def _before_corrections(
    db: Database, sample: list[Audited], wrong: Estimate | None, lost: Estimate | None
) -> tuple[Estimate | None, Estimate | None]:
    """Return both shares allowing for review: correcting a sampled image leaves those it stood for wrong."""
    dropped = rescued = 0
    for (category, group), was_kept in reviewed_since_audit(db).items():
        if card := gallery.card_of_group(db, category, group):
            stays = was_kept and card.category == category and card.kept
            dropped += was_kept and not stays
            rescued += card.kept and not stays
    shown, kept = gallery.count_shown(db)
    good = shown * sum(row.good for row in sample) / len(sample)
    wrong_before, lost_before = _shares([(row.good, row.was_kept) for row in sample])
    return (
        less_corrections(wrong_before, kept + dropped - rescued, dropped, kept, at_least=wrong),
        less_corrections(lost_before, good, rescued, good, at_least=lost),
    )


def _whole_map(db: Database, sample: list[Audited]) -> Estimate | None:
    ids, names, scores, _ = zip(*gallery.every_score(db), strict=True)
    verdicts = {row.card.id: row.good for row in sample if row.is_kept or row.card.category == row.card.offered_for}
    places = {name: n for n, name in enumerate(dict.fromkeys(names))}
    labels, good = np.array([places[name] for name in names]), np.array([verdicts.get(n, np.nan) for n in ids], float)
    return mean_average_precision(labels, np.array(scores), good)
