"""What 0.1.0 stored opens whole. `make_format_fixture.py` wrote the archive with that release's code."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import draw_folders, exported, follow_next, query, write

import webcars_cli as api
from webcars_cli.errors import InputError, NotReadyError


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def results(released):
    return json.loads((released / "results.json").read_text())


def test_a_workspace_opens_with_its_manifest_marks_and_settings_and_exports_without_training(released, tmp_path):
    workspace = released / "workspace"
    assert api.status(workspace).settings == {
        **{"train": {"backbone": SMALL_BACKBONE, "seed": 3}, "rerank": {"top": 6}, "export": {"resize": 32}, "run": {}}
    }
    assert api.status(workspace).stale["train"] == ["scoring code"]
    api.export_clean(workspace)
    assert [row for row in exported(workspace / "clean") if "/" in row["origin"]] == []
    assert query(workspace, "select * from map_results") == results(released)["map_results"]
    then = results(released)["manifest"]
    assert query(workspace, f"select {', '.join(then[0])} from manifest") == then
    assert query(workspace, "select * from fingerprints where not measured") == []
    assert all(row["width"] for row in query(workspace) if row["sha256"])
    written = api.export_marks(workspace, tmp_path / "marks.csv").file.read_text().splitlines()
    assert [line.rpartition(",")[0] for line in written] == (released / "marks.csv").read_text().splitlines()
    assert query(workspace, "pragma foreign_key_check") == []


def test_its_marks_hold_before_it_is_trained_again_and_it_takes_examples(released, tmp_path):
    workspace, by_user = released / "workspace", "select origin, belongs from manifest where decided_by = 'user'"
    before = query(workspace, by_user)
    assert (api.rerank(workspace).wrong_left, query(workspace, by_user)) == (None, before)
    with pytest.raises(NotReadyError, match="Run `webcars train` once"):
        api.next_questions(workspace)
    api.import_pictures(workspace, draw_folders(tmp_path / "examples", {"car": 1}, seed=5), "example")
    assert api.train(workspace).examples == 1
    assert len(api.next_questions(workspace, 3).questions) == 3


def test_a_workspace_carries_on_to_the_same_verdicts_but_for_what_its_marks_now_teach(released):
    workspace = released / "workspace"
    assert api.import_marks(workspace, released / "marks.csv").unmatched == 0
    api.train(workspace)
    follow_next(workspace)
    for now, then in zip(query(workspace, "select * from manifest"), results(released)["manifest"], strict=True):
        assert (now["category"], now["duplicate_of"]) == (then["category"], then["duplicate_of"])
        assert now["belongs"] == then["belongs"] or now["reason"] == "like-rejected"


def test_an_export_edited_before_the_upgrade_is_not_overwritten(released):
    write(released / "workspace" / "clean" / "README.md", "Mine.")
    with pytest.raises(InputError, match=r"edited: README\.md\)"):
        api.export_clean(released / "workspace")


def test_a_picture_moved_before_the_upgrade_is_taken_as_a_move(released):
    clean = released / "workspace" / "clean"
    moved = next(clean.glob("car/*.jpg"))
    moved.rename(clean / "house" / moved.name)
    api.import_marks(released / "workspace", clean)
    rows = exported(api.export_clean(released / "workspace").folder)
    assert [row["category"] for row in rows if row["sha256"] == moved.stem] == ["house"]


def test_an_import_from_before_the_upgrade_can_be_removed_by_its_path(released):
    workspace = released / "workspace"
    api.status(workspace)
    api.status(workspace)
    (path,) = (row["path"] for row in query(workspace, "select * from imports where role = 'test'"))
    assert api.remove(workspace, path).removed == len([row for row in query(workspace) if row["role"] == "test"]) > 0


def test_an_export_elsewhere_is_the_one_redone_and_a_folder_of_weights_is_remembered_by_its_path(released, tmp_path):
    out = (released / "workspace" / "clean").rename(tmp_path / "out")
    with closing(sqlite3.connect(released / "workspace" / "webcars.db")) as db, db:
        db.execute("update runs set settings = json_set(settings, '$.out', ?) where stage = 'export'", [str(out)])
        db.execute("update runs set result = json_set(result, '$.backbone', '/weights') where stage = 'train'")
    assert api.export_clean(released / "workspace").folder == out
    assert api.remembered_settings(released / "workspace")["train"]["backbone"] == "/weights"


def test_a_classifier_file_gives_the_same_probabilities(released, tmp_path):
    picture = draw_folders(tmp_path, {"car": 8, "house": 8}) / "house" / "0-1.jpg"
    guesses = api.load_classifier(next(released.glob("workspace/models/*.safetensors"))).predict(picture).top
    assert {guess.category: guess.probability for guess in guesses} == pytest.approx(
        results(released)["guesses"], abs=0.01
    )


def test_a_reference_index_finds_its_picture(released, workspace, tmp_path):
    api.import_pictures(workspace, draw_folders(tmp_path / "in", {"car": 8, "house": 8}))
    assert api.dedupe(workspace, released / "known.webcars-index").in_reference == 1
