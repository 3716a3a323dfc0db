"""Refusing to replace an export that the user has changed by hand."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ..errors import InputError
from ..writers.output_folder import Changes


def refusing_edits(folder: Path, homes: Mapping[str, str]) -> Callable[[Changes], None]:
    """Return a check that raises if a new export would undo the user's work.

    `homes` gives the category folder of each image in the new export, by hash.
    """

    def check(changes: Changes) -> None:
        def comes_back(name: str) -> bool:
            return (home := homes.get(changes.sha256(name))) is not None and changes.category_folder(name) in (
                home,
                None,
            )

        returning = {old: new for old, new in changes.gone.items() if comes_back(old)}
        renamed = [
            old
            for old, new in returning.items()
            if new and changes.category_folder(new) == changes.category_folder(old)
        ]
        deleted = returning.keys() - renamed
        found = {
            "edited": changes.edited,
            "renamed, or moved to another split": renamed,
            "deleted or moved": deleted,
            "added, which webcars did not export": changes.intruders,
        }
        if listed := "; ".join(f"{what}: {_some(names)}" for what, names in found.items() if names):
            as_marks = f"`webcars review --import {folder}` takes deleted pictures as drops, and moved ones as moves. "
            raise InputError(
                f"{folder} has changed since it was exported ({listed}). Nothing was touched. "
                f"{as_marks if deleted else ''}"
                "Another --out leaves it as it is, and --force overwrites your changes but keeps files that you added."
            )

    return check


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
