"""The record of what ran, with which settings, and what came of it."""

import json
from dataclasses import dataclass
from typing import Any

from sqlite_utils import Database

from .. import __version__
from ..errors import NotReadyError
from ..records import as_json


@dataclass(frozen=True)
class Run:
    id: int
    settings: dict[str, Any]
    result: dict[str, Any]


def record_run(db: Database, stage: str, settings: object, result: object) -> int:
    cursor = db.execute(
        "insert into runs (stage, version, settings, result) values (?, ?, ?, ?)",
        [stage, __version__, as_json(settings), as_json(result)],
    )
    assert cursor.lastrowid is not None
    return cursor.lastrowid


def record_map(
    db: Database, settings: object, result: object, basis: str, precisions: list[tuple[str | None, dict[str, float]]]
) -> None:
    """`precisions` pairs each category, or None for the mean, with its figure for each ranking."""
    with db.atomic():
        run_id = record_run(db, "report map", settings, result)
        db.conn.executemany(
            "insert into map_results values (?, ?, ?, ?, ?)",
            [(run_id, basis, name, category, value) for category, row in precisions for name, value in row.items()],
        )


def last_run(db: Database, stage: str) -> Run | None:
    row = db.execute(
        "select id, settings, result from runs where stage = ? order by id desc limit 1", [stage]
    ).fetchone()
    return Run(row[0], json.loads(row[1]), json.loads(row[2])) if row else None


def last_settings(db: Database, stage: str) -> dict[str, Any]:
    """Without reading the result, which can be large. Empty if the stage never ran."""
    row = db.execute("select settings from runs where stage = ? order by id desc limit 1", [stage]).fetchone()
    return json.loads(row[0]) if row else {}


def require_training(db: Database) -> Run:
    if (trained := last_run(db, "train")) is None:
        raise NotReadyError("No model yet. Run `webcars train` first.")
    return trained


def results_by_settings(db: Database, stage: str) -> dict[str, dict[str, Any]]:
    """Every result of a stage, by the JSON of its settings."""
    rows = db.execute("select settings, result from runs where stage = ? order by id", [stage])
    return {settings: json.loads(result) for settings, result in rows}


def ran_with(run: Run | None, settings: object) -> bool:
    return run is not None and run.settings == json.loads(as_json(settings))


def ran_since(db: Database, stage: str, other: str) -> bool:
    latest = "select coalesce(max(id), 0) from runs where stage = ?"
    return bool(db.execute(f"select ({latest}) > ({latest})", [stage, other]).fetchone()[0])


def revisions(db: Database, *subjects: str) -> dict[str, int]:
    """A run stores those of its inputs, and is out of date once they differ."""
    numbers = dict(db.execute("select subject, number from revisions").fetchall())
    return {subject: numbers[subject] for subject in subjects}


def revise(db: Database, subject: str) -> None:
    db.execute("update revisions set number = number + 1 where subject = ?", [subject])


def training_inputs(db: Database, settings: object) -> dict[str, object]:
    return {"options": settings, "revisions": revisions(db, "train", "negative", "categories", "copies", "marks")}
