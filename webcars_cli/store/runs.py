"""The record of what ran, with which settings and inputs, and what came of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlite_utils import Database

from .. import __version__
from ..choices import Stage
from ..errors import NotReadyError
from ..records import as_json

Inputs = Mapping[str, object]


@dataclass(frozen=True)
class Run:
    id: int
    settings: dict[str, Any]
    inputs: dict[str, Any]
    _result: str

    @property
    def result(self) -> dict[str, Any]:
        """Return the result, parsed only now since it can be large."""
        return json.loads(self._result)


def record_run(db: Database, stage: str, settings: object, result: object, inputs: Inputs | None = None) -> int:
    cursor = db.execute(
        "insert into runs (stage, version, settings, result, inputs) values (?, ?, ?, ?, ?)",
        [str(stage), __version__, as_json(settings), as_json(result), as_json(inputs or {})],
    )
    assert cursor.lastrowid is not None
    return cursor.lastrowid


def record_average_precisions(
    db: Database, run_id: int, basis: str, precisions: list[tuple[str | None, dict[str, float]]]
) -> None:
    """Record each category's average precision by ranking. The category None holds the mean."""
    db.conn.executemany(
        "insert into map_results values (?, ?, ?, ?, ?)",
        [(run_id, basis, name, category, value) for category, row in precisions for name, value in row.items()],
    )


def last_run(db: Database, stage: str) -> Run | None:
    row = db.execute(
        "select id, settings, inputs, result from runs where stage = ? order by id desc limit 1", [str(stage)]
    ).fetchone()
    return Run(row[0], json.loads(row[1]), json.loads(row[2]), row[3]) if row else None


def require_training(db: Database) -> Run:
    if (trained := last_run(db, Stage.TRAIN)) is None:
        raise NotReadyError("No model yet. Run `webcars train` first.")
    return trained


def results_by_settings(db: Database, stage: str) -> dict[str, dict[str, Any]]:
    """Return every result of a stage, by the JSON of its settings."""
    rows = db.execute("select settings, result from runs where stage = ? order by id", [stage])
    return {settings: json.loads(result) for settings, result in rows}


def revision(db: Database, subject: str) -> int:
    """Return a counter that rises whenever its subject changes."""
    return db.execute("select number from revisions where subject = ?", [str(subject)]).fetchone()[0]


def bump_revision(db: Database, subject: str) -> None:
    db.execute("update revisions set number = number + 1 where subject = ?", [subject])
