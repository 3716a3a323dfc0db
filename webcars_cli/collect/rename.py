"""Renaming a category, or merging it into another."""

from dataclasses import dataclass

from ..errors import InputError
from ..readers.rows import category_name, known_spelling
from ..store import candidates
from ..store.edits import removals, renames
from ..store.edits.removals import Kind
from ..store.runs import record_run
from ..store.workspace import Location, open_workspace


@dataclass(frozen=True)
class RenameResult:
    old: str
    new: str
    rows: int
    merged: bool


def rename(workspace: Location, old: str, new: str) -> RenameResult:
    """Rename a category, merging it if `new` exists. Its marks follow, and so does every later import or crawl.

    `old` may be a name from before a merge, which takes those pictures out again.
    """
    old, new = category_name(old, "The old name"), category_name(new, "The new name")
    with open_workspace(workspace) as opened, opened.db.atomic():
        db, earlier = opened.db, renames.renames(opened.db)
        removed = {target for _, kind, target in removals.list_removals(db) if kind is Kind.CATEGORY}
        names = {category.name for category in candidates.list_categories(db)}
        present = names | {name for name, role in removals.every_category(db) if role in ("test", "example")}
        old = old if old in present else known_spelling(old, names | earlier.keys())
        if withdrawn := removed & {old, new, earlier.get(old)}:
            raise InputError(f"'{min(withdrawn)}' has been removed. `webcars remove --undo` brings it back.")
        if old not in present and old not in earlier:
            raise InputError(f"There is no category '{old}'. `webcars status` lists them.")
        now = old if old in present else earlier[old]
        if now == new:
            return RenameResult(old, new, 0, False)
        if now == old or renames.is_only_source(db, old):
            rows = renames.rename_category(db, now, new, merging=new in names)
        else:
            rows = renames.take_out(db, old, new)
        record_run(db, "rename", {}, result := RenameResult(old, new, rows, new in names))
    return result
