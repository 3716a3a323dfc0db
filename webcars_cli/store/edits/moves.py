"""Letting the user's marks and removals follow the pictures that have a new place in their source."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from sqlite_utils import Database

from ...choices import Purpose, Role
from ..marks import NewMark, add_marks
from .removals import Kind, Removal, change_removals, list_removals
from .renames import move_marks

_BY_FOLDERS = ("folder", "archive")  # sources whose categories are read from where the files lie


class Offer(NamedTuple):
    """An import's listing of a candidate."""

    id: int
    import_id: int
    split: str  # empty if it names none
    category: str
    origin: str
    sha256: str | None
    source: str
    present: bool
    is_new: bool


Move = tuple[Offer, Offer]

# What tells that two rows are one picture, the surest first. Twins, such as a leak and its original, must not cross.
_IDENTITIES: tuple[Callable[[Offer], Hashable], ...] = (
    lambda offer: offer.origin,
    lambda offer: offer.sha256 and (offer.sha256, offer.split, offer.origin.rpartition(os.sep)[2]),
    lambda offer: offer.sha256 and (offer.sha256, offer.split),
    lambda offer: offer.sha256,
)


def follow_moves(db: Database, role: Role, here: list[Offer], gone: list[Offer]) -> dict[str, str]:
    """Return the categories that the source has renamed. `gone` has just left it."""
    moves = _paired(here, gone) if gone else []
    refiled = [(old, new) for old, new in moves if old.category != new.category]
    # A file that has not moved has changed category only because the folders around it are now read otherwise.
    reread = [(old, new) for old, new in refiled if old.origin == new.origin and old.source in _BY_FOLDERS]
    renamed = _renamed_categories(db, role, gone, set(refiled) - set(reread))
    settled, remaining = {one.category for one in here if not one.is_new}, {(one.category, one.split) for one in here}
    # A category's folder may have been renamed in only some of the splits so far.
    in_part = [
        (old, new) for old, new in refiled
        if old.category not in renamed and (old.category, old.split) not in remaining and new.category not in settled
    ]  # fmt: skip
    new_names = renamed | {old.category: new.category for old, new in set(in_part) - set(reread)}
    _carry_removals(db, role, here, moves, {old: new for old, new in new_names.items() if new not in settled})
    if role is Role.TRAIN:
        for old_name, new_name in renamed.items():
            move_marks(db, old_name, new_name)
        places = ((new.category, old.category, old.sha256) for old, new in (*reread, *in_part))
        db.conn.executemany("update marks set category = ? where (category, sha256) = (?, ?)", places)
        _keep_as_told(db, refiled)
    return renamed


def _paired(here: list[Offer], gone: list[Offer]) -> list[Move]:
    """Return each row that has gone with the one that is the same picture now, if there is one."""
    images = {key for offer in gone for key in (offer.origin, offer.sha256)}
    moves, unpaired = [], [offer for offer in here if offer.origin in images or offer.sha256 in images]
    for identity in _IDENTITIES:
        places, left = defaultdict(list), []
        for offer in sorted(unpaired, key=lambda offer: offer.is_new or not offer.present):  # so arrivals go first
            places[identity(offer)].append(offer)
        for old in gone:
            if (key := identity(old)) and places.get(key):
                moves.append((old, places[key].pop()))
            else:
                left.append(old)
        gone, unpaired = left, [offer for offers in places.values() for offer in offers]
    return moves


def _renamed_categories(db: Database, role: Role, gone: list[Offer], refiled: set[Move]) -> dict[str, str]:
    """Return the categories that no import or crawl fills any more, and most of whose pictures are now in one other."""
    homes: dict[str, Counter[str]] = defaultdict(Counter)
    for old, new in refiled:
        homes[old.category][new.category] += 1
    still_filled = db.execute(
        """select distinct category from candidates where role = ? and category in (select value from json_each(?))
            and coalesce((select max(present) from offers where candidate_id = id), true)""",
        [role, json.dumps(list(homes))],
    )
    emptied, sizes = homes.keys() - {name for (name,) in still_filled}, Counter(offer.category for offer in gone)
    likeliest = {name: homes[name].most_common(1)[0] for name in sorted(emptied)}
    return {name: home for name, (home, count) in likeliest.items() if 2 * count > sizes[name]}


def _carry_removals(db: Database, role: Role, here: list[Offer], moves: list[Move], renamed: dict[str, str]) -> None:
    """Keep out what was removed and has a new name. A picture taken out of a removed folder that remains comes back."""
    if not moves or not (rules := {(kind, target) for own, kind, target in list_removals(db) if own == role}):
        return
    folders = [target for kind, target in rules if kind is Kind.FOLDER]
    emptied = tuple(folder for folder in folders if not any(offer.origin.startswith(folder) for offer in here))
    carried = [
        Removal(role, Kind.PICTURE, new.origin)
        for old, new in moves
        if new.is_new and ((Kind.PICTURE, old.origin) in rules or old.origin.startswith(emptied))
    ]
    carried += [Removal(role, Kind.CATEGORY, new) for old, new in renamed.items() if (Kind.CATEGORY, old) in rules]
    change_removals(db, add=carried)


def _keep_as_told(db: Database, refiled: list[Move]) -> None:
    """Keep each picture that has been refiled just as the user's mark had moved it."""
    latest = "select moved_to from marks where (purpose, category, sha256) = ('review', ?, ?) order by id desc"
    told = [
        NewMark(Purpose.REVIEW, new.category, old.sha256, True)
        for old, new in refiled
        if old.sha256 and db.execute(latest, [old.category, old.sha256]).fetchone() == (new.category,)
    ]
    if told:
        add_marks(db, told)
