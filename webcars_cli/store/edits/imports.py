"""Which rows each import offers, so that importing it again can follow what has changed in it."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from ...choices import Role
from ...records import Candidate
from .moves import Offer, follow_moves
from .removals import WITHDRAWN

_OFFERS = """select id, import_id, offers.split, category, origin, coalesce(sha256, removed_image), source, present,
    is_new from offers cross join candidates on id = candidate_id"""


class Followed(NamedTuple):
    renamed: dict[str, str]  # categories that the source has renamed
    moved_from: list[str]  # imports that have gone from their place, and that this one continues


def list_imports(db: Database) -> list[tuple[str, str]]:
    """Return each import's (path, role)."""
    return db.execute("select path, role from imports").fetchall()


def open_import(db: Database, role: Role, path: str) -> int:
    db.execute("insert into imports (role, path) values (?, ?) on conflict do nothing", [role, path])
    return db.execute("select id from imports where (role, path) = (?, ?)", [role, path]).fetchone()[0]


def add_offers(db: Database, role: Role, number: int, offered: Iterable[Candidate]) -> None:
    """Call it in the transaction that adds the rows, so that a stop leaves none that no import follows."""
    db.conn.executemany(
        """insert into offers (candidate_id, import_id, split, is_new)
        select id, ?, ?, 1 from candidates where (role, category, origin) = (?, ?, ?) on conflict do nothing""",
        ((number, one.split or "", role.value, one.category, one.origin) for one in offered),
    )


def tally(db: Database, number: int) -> list[tuple[str, str, bool, int]]:
    """Return (category, split, removed, rows) of what the import offered last."""
    return db.execute(
        """select category, split, removed, count(*) from candidates
        where id in (select candidate_id from offers where present and import_id = ?)
        group by 1, 2, 3 order by min(id)""",
        [number],
    ).fetchall()


def follow(
    db: Database, role: Role, number: int, offered: Collection[Candidate], spared: Collection[str] | None
) -> Followed:
    """Record what the import offers now. Call it in a transaction, and then `apply_removals`.

    What it no longer offers is marked as gone, unless it lies in a `spared` path. With None, nothing is.
    """
    listings = {(one.category, one.origin, one.split or "") for one in offered}
    rows, earlier = {listing[:2] for listing in listings}, _offers(db, number)
    moved_from = _take_over(db, role, number, earlier) if spared is not None else []
    here, gone, resplit = [], [], []
    for offer in _offers(db, number) if moved_from else earlier:
        if (offer.category, offer.origin, offer.split) in listings:
            here.append(offer)
        elif (offer.category, offer.origin) in rows:
            resplit.append(offer)
        elif spared is not None and not _lies_in(offer.origin, spared):
            gone.append(offer)
    if spared is not None:
        gone += [offer for offer in _vanished(db, role, number) if not _lies_in(offer.origin, spared)]
    this_offer = "(candidate_id, import_id, split) = (?, ?, ?)"
    db.conn.executemany(f"delete from offers where {this_offer}", (offer[:3] for offer in resplit))
    flipped = [*(offer for offer in here if not offer.present), *(offer for offer in gone if offer.present)]
    db.conn.executemany(f"update offers set present = not present where {this_offer}", (offer[:3] for offer in flipped))
    db.execute("update offers set is_new = 0 where is_new and import_id = ?", [number])
    return Followed(follow_moves(db, role, here, [offer for offer in gone if offer.present]), moved_from)


def origins_left_out(db: Database, number: int, offered: Iterable[Candidate]) -> set[str]:
    """Return the origins that the import offered before, and now offers under no category."""
    return {offer.origin for offer in _offers(db, number)} - {one.origin for one in offered}


def _offers(db: Database, number: int) -> list[Offer]:
    return list(map(Offer._make, db.execute(f"{_OFFERS} where import_id = ?", [number])))


def _take_over(db: Database, role: Role, number: int, own: list[Offer]) -> list[str]:
    """On a first import, take the offers of any import that is gone from its place and had mostly these pictures."""
    if not all(offer.is_new for offer in own):
        return []
    images, taken = {offer.sha256 for offer in own} - {None}, []
    for other, path in db.execute(
        f"select id, path from imports where role = ? and id not in ({WITHDRAWN})", [role]
    ).fetchall():
        theirs = (
            [offer for offer in _offers(db, other) if offer.present]
            if Path(path).is_absolute() and not os.path.exists(path)
            else []
        )
        if 2 * sum(offer.sha256 in images for offer in theirs) > len(theirs):
            db.execute("update or replace offers set import_id = ? where import_id = ?", [number, other])
            taken.append(path)
    return taken


def _vanished(db: Database, role: Role, number: int) -> list[Offer]:
    """Return the files in this folder that are gone, and that an import of a folder above or below it still offers."""
    folders = dict(db.execute("select id, path || ? from imports where role = ?", [os.sep, role]).fetchall())
    own = folders.pop(number)
    nested = (other for other, path in folders.items() if path.startswith(own) or own.startswith(path))
    offers = (offer for other in nested for offer in _offers(db, other) if offer.source == "folder")
    return [offer for offer in offers if offer.origin.startswith(own) and not os.path.lexists(offer.origin)]


def _lies_in(origin: str, paths: Collection[str]) -> bool:
    return bool(paths) and (origin in paths or any(origin[:at] in paths for at, c in enumerate(origin) if c == os.sep))
