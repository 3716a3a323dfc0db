"""Marks as a CSV file, out and in."""

from dataclasses import dataclass
from pathlib import Path

from ..atomic import atomic_path
from ..choices import Purpose
from ..errors import InputError
from ..progress import SILENT, Progress
from ..sources.tables import known_spelling
from ..sources.truth import match_pictures, read_truth
from ..store import candidates, marks, verdicts
from ..store.csv_file import writing_csv
from ..store.workspace import Location, open_workspace
from .rerank import require_verdicts

COLUMNS = ("category", "origin", "verdict", "moved_to", "purpose", "sha256", "made_at")


@dataclass(frozen=True)
class MarksFile:
    file: Path
    marks: int
    unmatched: int | None = None  # of an import: rows that name no stored picture


def export_marks(workspace: Location, file: Location) -> MarksFile:
    """Write the latest review and audit mark on each picture. Only an earlier file of marks is replaced."""
    file = Path(file).expanduser()
    if file.exists() and file.stat().st_size and not file.read_bytes().startswith(",".join(COLUMNS).encode()):
        raise InputError(f"{file} exists and is not a file of marks. Nothing was touched. Give another name.")
    with open_workspace(workspace, write=False) as opened:
        rows = list(marks.mark_rows(opened.db))
    with atomic_path(file) as partial, writing_csv(partial, COLUMNS) as write:
        for row in rows:
            write(row)
    return MarksFile(file, len(rows))


def import_marks(workspace: Location, file: Location, *, audit: bool = False, progress: Progress = SILENT) -> MarksFile:
    """Take a table's verdicts as marks: for the audit if `audit` or a row's `purpose` says so, else for review."""
    file = Path(file).expanduser()
    judgements = read_truth(file)
    with open_workspace(workspace) as opened:
        db = opened.db
        names = {category.name for category in candidates.list_categories(db)}
        new: list[marks.NewMark] = []
        for picture, judgement in match_pictures(judgements, candidates.stored_origins(db), names, file):
            moved_to = judgement.moved_to and known_spelling(judgement.moved_to, names)
            if moved_to and moved_to not in names:
                raise InputError(f"{file} moves a picture to '{moved_to}', which is not a category here.")
            purpose = Purpose.AUDIT if audit else judgement.purpose or Purpose.REVIEW
            new.append((purpose, picture.category, picture.sha256, judgement.good, moved_to))
        marks.add_marks(db, new)
        if verdicts.are_current(db):
            require_verdicts(opened, progress)
    return MarksFile(file, len(new), len(judgements) - len(new))
