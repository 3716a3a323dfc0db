"""Which rows each import offers, so that importing it again can follow what has changed in it."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlite_utils import Database

from ...choices import Purpose, Role
from ..marks import NewMark, add_marks
from .removals import Kind, Removal, change_removals, list_removals
from .renames import move_marks

Offered = Mapping[tuple[str, str], str | None]  # the split of each (category, origin)


class _Row(NamedTuple):
    id: int
    category: str
    origin: str
    split: str | None
    sha256: str | None
    present: bool | None  # None if this import has never offered it


def list_imports(db: Database) -> list[tuple[str, str]]:
    """Return each import's (path, role)."""
    return db.execute("select path, role from imports").fetchall()


def open_import(db: Database, role: Role, path: str) -> int:
    db.execute("insert into imports (role, path) values (?, ?) on conflict do nothing", [role, path])
    return db.execute("select id from imports where (role, path) = (?, ?)", [role, path]).fetchone()[0]


def tally(db: Database, role: Role, path: str) -> list[tuple[str, str, bool, int]]:
    """Return (category, split, removed, rows) of what the import offered last."""
    return db.execute(
        """select category, split, removed, count(*) from offers cross join candidates on id = candidate_id
        where present and import_id = (select id from imports where (role, path) = (?, ?))
        group by 1, 2, 3 order by min(id)""",
        [role, path],
    ).fetchall()


def follow(db: Database, role: Role, number: int, offered: Offered, spared: Collection[str] | None) -> dict[str, str]:
    """Record what the import offers now, and return the categories that it has renamed. Call it in a transaction.

    What it no longer offers is marked as gone, unless it lies in a `spared` path. With None, nothing is.
    """
    rows = db.execute(
        """select id, category, origin, split, coalesce(sha256, removed_image), present
        from candidates left join offers on (candidate_id, import_id) = (id, ?) where +role = ?""",
        [number, role],
    )
    here: list[_Row] = []
    gone: list[_Row] = []
    for row in map(_Row._make, rows):
        if (row.category, row.origin) in offered:
            here.append(row)
        elif row.present is not None and spared is not None and not _lies_in(row.origin, spared):
            gone.append(row)
    db.conn.executemany(
        "insert into offers values (?, ?, ?) on conflict do update set present = excluded.present",
        [(row.id, number, now) for now, held in ((True, here), (False, gone)) for row in held if row.present != now],
    )
    db.conn.executemany(  # a source that names no split leaves alone the one that another names
        """update candidates set split = ?1 where id = ?2 and (?1 not null or not exists (
            select 1 from offers where candidate_id = ?2 and import_id != ?3 and present
        ))""",
        [(now, row.id, number) for row in here if (now := offered[row.category, row.origin]) != row.split],
    )
    return _follow_moves(db, role, here, gone) if gone else {}


def other_origins(db: Database, number: int, offered: Offered) -> set[str]:
    """Return the origins that the import offered before, and now offers under no category."""
    query = "select origin from offers cross join candidates on id = candidate_id where import_id = ?"
    return {origin for (origin,) in db.execute(query, [number])} - {origin for _, origin in offered}


def _lies_in(origin: str, paths: Collection[str]) -> bool:
    return bool(paths) and (origin in paths or any(origin[:at] in paths for at, c in enumerate(origin) if c in "/\\"))


def _follow_moves(db: Database, role: Role, here: list[_Row], gone: list[_Row]) -> dict[str, str]:
    """Let the user's removals and marks follow the pictures that have a new place in the source."""
    places: dict[str | None, _Row] = {}
    for row in sorted(here, key=lambda row: row.present is None):  # a new row rather than an old twin
        places[row.sha256] = places[row.origin] = row
    places.pop(None, None)
    moves = [(old, new) for old in gone if (new := places.get(old.origin) or places.get(old.sha256))]
    taken_back = set(list_removals(db))
    carried = [new for old, new in moves if new.present is None and (role, Kind.PICTURE, old.origin) in taken_back]
    if carried:
        change_removals(db, add=[Removal(role, Kind.PICTURE, row.origin) for row in carried])
    if role is not Role.TRAIN:
        return {}
    renamed = _renamed_categories(db, number_gone=Counter(row.category for row in gone if row.present), moves=moves)
    for old_name, new_name in renamed.items():
        move_marks(db, old_name, new_name)
    _keep_as_told(db, [(old, new) for old, new in moves if old.present and old.category != new.category])
    return renamed


def _renamed_categories(db: Database, number_gone: Counter[str], moves: list[tuple[_Row, _Row]]) -> dict[str, str]:
    """Return the categories that no import or crawl fills any more, and most of whose pictures are now in one other."""
    homes: dict[str, Counter[str]] = defaultdict(Counter)
    for old, new in moves:
        if old.present:
            homes[old.category][new.category] += 1
    still_filled = db.execute(
        """select distinct category from candidates
        where role = 'train' and category in (select value from json_each(?)) and not removed
            and coalesce((select max(present) from offers where candidate_id = id), true)""",
        [json.dumps(list(homes))],
    )
    emptied = homes.keys() - {name for (name,) in still_filled}
    likeliest = {name: homes[name].most_common(1)[0] for name in sorted(emptied)}
    return {name: home for name, (home, count) in likeliest.items() if 2 * count > number_gone[name] and home != name}


def _keep_as_told(db: Database, moves: list[tuple[_Row, _Row]]) -> None:
    """Keep each picture that has been refiled just as the user's mark had moved it."""
    latest = """select moved_to from marks where (purpose, category, sha256) = ('review', ?, ?) order by id desc"""
    told = [
        NewMark(Purpose.REVIEW, new.category, old.sha256, True)
        for old, new in moves
        if old.sha256 and db.execute(latest, [old.category, old.sha256]).fetchone() == (new.category,)
    ]
    if told:
        add_marks(db, told)
