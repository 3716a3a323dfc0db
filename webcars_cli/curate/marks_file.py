"""Marks out to a CSV file, and in from one or from an export that was weeded by hand."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sqlite_utils import Database

from ..choices import Purpose, Stage
from ..errors import InputError
from ..imaging.decode import named_as_image
from ..parallel import one_blas_thread
from ..privacy import public_address
from ..progress import SILENT, Progress
from ..readers.judgements import match_images, read_judgements
from ..readers.rows import known_spelling
from ..store import candidates, gallery, marks
from ..store.issues import leak_origins
from ..store.marks import NewMark
from ..store.runs import last_run
from ..store.workspace import Location, open_workspace
from ..writers.csv_file import refuse_other_file, replacing_csv
from ..writers.folder_names import folder_names
from ..writers.output_folder import changes_in, output_token
from .rerank import last_cut, recut
from .teaching import learn, load_features

COLUMNS = ("category", "origin", "verdict", "moved_to", "purpose", "sha256", "made_at", "weight")


@dataclass(frozen=True)
class MarksFile:
    file: Path
    marks: int
    unmatched: int | None = None  # of an import: rows that name no stored image


def export_marks(workspace: Location, file: Location) -> MarksFile:
    """Write the latest review and audit mark on each image. Only an earlier file of marks is replaced."""
    file = Path(file).expanduser()
    refuse_other_file(file, ",".join(COLUMNS[:6]), "a file of marks")
    with open_workspace(workspace, write=False) as opened:
        rows = list(marks.mark_rows(opened.db))
    with replacing_csv(file, COLUMNS) as write:
        for row in rows:
            write({**row, "origin": public_address(row["origin"])})
    return MarksFile(file, len(rows))


def import_marks(workspace: Location, file: Location, *, audit: bool = False, progress: Progress = SILENT) -> MarksFile:
    """Take a table's verdicts as marks. A row with no `purpose` is for the audit if `audit`, else for review.

    Given an export's folder, take the images deleted from it as drops, and those moved within it as moves.
    """
    file = Path(file).expanduser()
    if audit and file.is_dir():
        raise InputError("Weeding an export is no random sample. Leave out --audit.")
    with open_workspace(workspace) as opened:
        db = opened.db
        given, unmatched = _from_export(db, file) if file.is_dir() else _from_table(db, file, audit)
        features = load_features(opened) if last_run(db, Stage.RERANK) else None
        with db.atomic(), one_blas_thread():
            marks.add_marks(db, new := _changed_marks(db, given))
            groups = {gallery.copy_group(db, mark.sha256) for mark in new if mark.purpose is Purpose.REVIEW}
            recut(db, groups, last_cut(db), learn(db, features) if features else None)
    return MarksFile(file, len(given), unmatched)


def _from_table(db: Database, file: Path, audit: bool) -> tuple[list[NewMark], int]:
    """Return the marks, and how many rows match no image."""
    judgements, names = read_judgements(file), {category.name for category in candidates.list_categories(db)}
    found, leaks = [], leak_origins(db)
    matched = match_images(judgements, candidates.stored_origins(db), names, file)
    for image, judgement in matched:
        if (
            judgement.good is False
            and not (judgement.moved_to or judgement.purpose)
            and (image.category, judgement.origin) in leaks
        ):
            continue  # it is out already, and a mark would take the held-out picture that it copies with it
        moved_to = judgement.moved_to and known_spelling(judgement.moved_to, names)
        if moved_to and moved_to not in names:
            raise InputError(f"{file} moves a picture to '{moved_to}', which is not a category here.")
        purpose = judgement.purpose or (Purpose.AUDIT if audit else Purpose.REVIEW)
        rest = moved_to, judgement.made_at, judgement.weight
        found.append(NewMark(purpose, image.category, image.sha256, judgement.good, *rest))
    return found, len(judgements) - len(matched)


def _from_export(db: Database, folder: Path) -> tuple[list[NewMark], int]:
    names = {place: name for name, place in folder_names(c.name for c in candidates.list_categories(db)).items()}
    if output_token(folder) is None:
        raise InputError(f"{folder} is not an export. --import takes a table of verdicts, or an export's folder.")
    changes, found, unmatched = changes_in(folder), [], 0
    for name in filter(named_as_image, gone := changes.gone):
        old, place, new_place = (
            PurePosixPath(name),
            changes.category_folder(name),
            changes.category_folder(gone[name] or ""),
        )
        if gone[name] and new_place not in names and str(old.parent) in gone:
            raise InputError(f"{folder / old.parent} seems to be renamed, which would drop it all. Rename it back.")
        cards = gallery.cards_of_file(db, changes.sha256(name))
        card = next((card for card in cards if names.get(place or "") in (card.category, card.offered_for, None)), None)
        unmatched += card is None
        if card and new_place != place:  # or it only changed its name or its split
            found.append(marks.review_mark(card, False, names.get(new_place or "")))
    return found, unmatched


def _changed_marks(db: Database, given: list[NewMark]) -> list[NewMark]:
    """Return the marks that change something, so that the same file again leaves no stage stale."""
    current = {purpose: marks.current_marks(db, purpose) for purpose in Purpose}
    keys = [(mark.purpose, (mark.category, gallery.copy_group(db, mark.sha256))) for mark in given]
    changed = {
        (purpose, group)
        for (purpose, group), last in dict(zip(keys, given, strict=True)).items()
        if not (mark := current[purpose].get(group)) or (mark.good, mark.moved_to) != (last.good, last.moved_to)
    }
    return [mark for key, mark in zip(keys, given, strict=True) if key in changed]
