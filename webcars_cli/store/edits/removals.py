"""Withdrawing rows, and bringing them back. The rules are kept, so that they hold for whatever arrives later."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sqlite_utils import Database

from ...choices import Role
from ..marks import pass_to_copies
from ..runs import bump_revision

IMPORTED = ("folder", "table", "archive", "img2dataset", "records")  # the sources that are no search service


class Kind(StrEnum):
    CATEGORY = "category"
    IMPORT = "import"
    FOLDER = "folder"  # its target ends with a separator
    PICTURE = "picture"


class Removal(NamedTuple):
    role: str
    kind: Kind
    target: str


class Moved(NamedTuple):
    removed: int
    removed_images: int  # of those rows, the ones that had an image
    restored: int


def _named_by(kind: Kind, columns: str) -> str:
    return f"({columns}) in (select role, target from removals where kind = '{kind}')"


WITHDRAWN = f"select id from imports where {_named_by(Kind.IMPORT, 'role, path')}"
_IN_FORCE = f"present and import_id not in ({WITHDRAWN})"
_SHOULD_BE_REMOVED = f"""(
    {_named_by(Kind.CATEGORY, "role, category")} or {_named_by(Kind.PICTURE, "role, origin")}
    or :has_folders and in_removed_folder(role, origin)
    or source in {IMPORTED} and coalesce((select not max({_IN_FORCE}) from offers where candidate_id = c.id), false)
)"""
# Of the splits that imports name for a row, the last. `test` sorts before `val`.
_ITS_SPLIT = f"""(
    select coalesce(min(nullif(nullif(split, ''), 'train')), nullif(max(split), '')) from offers
    where candidate_id = c.id and {_IN_FORCE}
)"""


def list_removals(db: Database) -> list[Removal]:
    return [Removal(role, Kind(kind), target) for role, kind, target in db.execute("select * from removals")]


def change_removals(db: Database, *, add: Iterable[Removal] = (), lift: Iterable[Removal] = ()) -> None:
    """Call it in a transaction, and then `apply_removals`."""
    db.conn.executemany("insert into removals values (?, ?, ?) on conflict do nothing", add)
    db.conn.executemany("delete from removals where (role, kind, target) = (?, ?, ?)", lift)
    bump_revision(db, "edits")


def apply_removals(db: Database) -> Moved:
    """Remove the rows that a rule covers or no import offers, restore the others, and settle their splits."""
    rules = [rule for rule in list_removals(db) if rule.kind is Kind.FOLDER]
    folders = {role.value: tuple(rule.target for rule in rules if rule.role == role) for role in Role}
    db.conn.create_function("in_removed_folder", 2, lambda role, origin: origin.startswith(folders[role]))
    with db.atomic():
        changed = db.conn.execute(
            f"""update candidates as c set removed = not removed, sha256 = removed_image, removed_image = sha256
            where removed != {_SHOULD_BE_REMOVED} returning removed, removed_image not null""",
            {"has_folders": bool(rules)},
        ).fetchall()
        db.execute(f"update candidates as c set split = {_ITS_SPLIT} where not removed and split is not {_ITS_SPLIT}")
        if removed := [had_image for is_removed, had_image in changed if is_removed]:
            pass_to_copies(db)
    return Moved(len(removed), sum(removed), len(changed) - len(removed))


def every_origin(db: Database) -> list[tuple[str, str, str]]:
    """Return each row's (origin, role, sha256), removed or not, in the order of the origins."""
    return sorted(db.execute("select origin, role, coalesce(sha256, removed_image, '') from candidates"))


def every_category(db: Database) -> list[tuple[str, str]]:
    """Return each (name, role), removed or not."""
    return db.execute(
        "select distinct category, role from candidates union select name, 'train' from categories"
    ).fetchall()
