"""Withdrawing categories, imports and pictures, and bringing them back."""

import hashlib
import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from sqlite_utils import Database

from ..choices import Role, choose
from ..errors import InputError
from ..privacy import public_address
from ..readers.local import absolute, is_url, spelling
from ..store.edits import imports, removals
from ..store.edits.removals import Kind, Removal
from ..store.runs import record_run
from ..store.workspace import Location, open_workspace


@dataclass(frozen=True)
class RemoveResult:
    removed: int  # rows
    restored: int
    targets: list[tuple[str, str]]  # what each name was taken for, and its full name


def remove(
    workspace: Location, targets: Location | Iterable[Location], *, undo: bool = False, role: Role | str | None = None
) -> RemoveResult:
    """Withdraw categories, imports, folders or pictures, or with `undo` bring them back. No file is deleted.

    They stay out through later imports and crawls. A picture is named by its path, its URL or its hash.
    With `role`, only the rows that have it are meant.
    """
    names = [os.fspath(name) for name in ([targets] if isinstance(targets, str | os.PathLike) else targets)]
    with open_workspace(workspace) as opened, opened.db.atomic():
        db, finder = opened.db, _Finder(opened.db, choose(Role, role) if role else None)
        found = {name: finder.removals_for(name.encode(errors="replace").decode()) for name in names}
        meant = [removal for own in found.values() for removal in own]
        if undo:
            in_force = set(removals.list_removals(db))
            removals.change_removals(db, lift=[one for name in found for one in _to_lift(name, found[name], in_force)])
        else:
            removals.change_removals(db, add=meant)
        moved = removals.apply_removals(db)
        shown = dict.fromkeys((own[0].kind.value, public_address(own[0].target)) for own in found.values())
        result = RemoveResult(moved.removed, moved.restored, list(shown))
        record_run(db, "remove", {"undo": undo}, result)
    return result


def _to_lift(name: str, meant: list[Removal], in_force: set[Removal]) -> set[Removal]:
    """Return the removals of what is named, and of anything inside it."""
    found = in_force.intersection(meant)
    for role, _, folder in (removal for removal in meant if removal.kind is Kind.FOLDER):
        found |= {one for one in in_force if one.role == role and one.target.startswith(folder)}
    if not found:
        raise InputError(f"'{name}' was not removed by that name. `webcars status` lists what was.")
    return found


class _Finder:
    def __init__(self, db: Database, role: Role | None) -> None:
        self._role = role
        self._db, self._categories, self._imports = db, removals.every_category(db), imports.list_imports(db)

    @cached_property
    def _origins(self) -> list[tuple[str, str, str]]:
        return removals.every_origin(self._db)

    @cached_property
    def _by_hash(self) -> dict[str, list[Removal]]:
        found = defaultdict(list)
        for origin, role, sha256 in self._origins:
            found[sha256].append(Removal(role, Kind.PICTURE, origin))
        return found

    def removals_for(self, name: str) -> list[Removal]:
        """Return what a name means. A category comes before a path, so `./NAME` is the way to name a folder."""
        path = Path(os.path.expanduser(name))  # a folder's origins keep the links inside it, so both forms are tried
        paths = [name] if is_url(name) else [str(absolute(path)), os.path.normpath(path.absolute()), name]
        imported = [Removal(role, Kind.IMPORT, path) for path, role in self._imports if path in paths]
        named = name and (
            self._category(name) or [*imported, *next(filter(None, map(self._at, paths)), [])] or self._with_hash(name)
        )
        found = [removal for removal in named or [] if self._role in (None, removal.role)]
        if not found:
            raise InputError(f"'{name}' is no category, import or picture of this workspace. Nothing was changed.")
        return found

    def _category(self, name: str) -> list[Removal]:
        alike = [(other, role) for other, role in self._categories if spelling(other) == spelling(name)]
        if len({other for other, role in alike if role == "train"}) > 1:  # they differ only in letter case
            alike = [(other, role) for other, role in alike if other == name]
        return [Removal(role, Kind.CATEGORY, other) for other, role in alike]

    def _at(self, path: str) -> list[Removal]:
        for kind, target in ((Kind.PICTURE, path), (Kind.FOLDER, path.rstrip(os.sep) + os.sep)):
            following = (self._origins[n] for n in range(bisect_left(self._origins, (target,)), len(self._origins)))
            matches = str.startswith if kind is Kind.FOLDER else str.__eq__
            if roles := {role for _, role, _ in takewhile(lambda row: matches(row[0], target), following)}:  # noqa: B023
                return [Removal(role, kind, target) for role in sorted(roles)]
        return []

    def _with_hash(self, name: str) -> list[Removal]:
        """Return the pictures with that hash, or with the bytes of that file, as in an export or the store."""
        sha256 = hashlib.sha256(Path(name).read_bytes()).hexdigest() if os.path.isfile(name) else name.lower()
        return self._by_hash.get(sha256, [])
