"""Marks in the manifest, in training and in files; and the audit's intervals."""

import re
import shutil

import numpy as np
import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import SUBJECT_NAMES, draw_folders, query, webcars, write, write_table

from webcars_cli import (
    RerankSettings,
    TrainSettings,
    export_clean,
    export_marks,
    import_marks,
    import_pictures,
    report_map,
    rerank,
    status,
    train,
)
from webcars_cli.choices import Purpose
from webcars_cli.curate import rerank as rerank_module
from webcars_cli.curate.page.service import ReviewService
from webcars_cli.errors import InputError
from webcars_cli.ranking.metrics import precision_by_category
from webcars_cli.report.intervals import mean_average_precision, proportion

CAR, HOUSE, TREE = SUBJECT_NAMES.values()
SMALL = TrainSettings(backbone=SMALL_BACKBONE)


@pytest.fixture
def marks(judged, tmp_path):
    rows = [
        (CAR, "car/smaller.jpg", "drop", ""),
        (CAR, "car/a-tree.jpg", "bad", TREE),
        (HOUSE, "house/0-2.jpg", "", TREE),
    ]
    rows = [(name, judged.parent / path, *rest) for name, path, *rest in [*rows, (CAR, "gone.jpg", "good", "")]]
    return write_table(tmp_path / "marks.csv", "category,path,verdict,moved_to", rows)


def by_user(workspace):
    rows = query(workspace, "select * from manifest where decided_by = 'user'")
    return {row["origin"].rsplit("/", 1)[1]: (row["category"], row["kept"]) for row in rows}


MARKED = {"0-1.jpg": (CAR, 0), "smaller.jpg": (CAR, 0), "a-tree.jpg": (TREE, 1), "0-2.jpg": (TREE, 1)}


def test_marks_cover_copies_reach_the_export_and_outlive_new_pictures_and_training(cleaned, marks, tmp_path):
    result = import_marks(cleaned, marks)
    assert (result.marks, result.unmatched, by_user(cleaned)) == (3, 1, MARKED)
    assert export_clean(cleaned).pictures == 35
    assert (status(cleaned).next, status(cleaned).unseen_marks) == ("webcars report map", True)
    import_pictures(cleaned, draw_folders(tmp_path / "more", {"sailboat": 3}))
    assert train(cleaned, SMALL).mined_negatives >= 1
    rerank(cleaned)
    assert by_user(cleaned) == MARKED


def test_exported_marks_give_the_same_manifest_elsewhere(judged, cleaned, marks, tmp_path):
    import_marks(cleaned, marks)
    other = shutil.copytree(judged, tmp_path / "other")
    webcars("review", "--export", "out.csv", "--workspace", cleaned, cwd=tmp_path)
    assert "'=1+1" in (tmp_path / "out.csv").read_text()
    assert "Read 3 marks" in webcars("review", "--import", "out.csv", "--workspace", other, cwd=tmp_path).stdout
    for workspace in (cleaned, other):
        rerank(workspace)
    assert query(other) == query(cleaned)


def test_audit_marks_never_reach_the_model_or_the_manifest(cleaned, marks):
    before = query(cleaned)
    import_marks(cleaned, marks, audit=True)
    train(cleaned, SMALL)
    rerank(cleaned)
    assert query(cleaned) == before
    assert "An audit of 3 random pictures" in (export_clean(cleaned).folder / "README.md").read_text()


def test_a_bad_file_of_marks_changes_nothing(cleaned, marks):
    write(marks, marks.read_text().replace(TREE, "Shrub", 1))
    with pytest.raises(InputError, match="'Shrub', which is not a category"):
        import_marks(cleaned, marks)
    with pytest.raises(InputError, match="not a file of marks"):
        export_marks(cleaned, marks)
    assert (by_user(cleaned), "Shrub" in marks.read_text()) == ({}, True)


def test_a_share_has_the_textbook_interval():
    found = proportion(8, 10)
    assert (found.value, found.low, found.high) == pytest.approx((0.8, 0.4439, 0.9748), abs=1e-4)
    assert (proportion(0, 100).high, proportion(0, 0)) == (pytest.approx(0.0362, abs=1e-4), None)


def test_the_map_interval_covers_the_truth_and_closes_on_it():
    rng = np.random.default_rng(0)
    labels, good = rng.integers(10, size=800), rng.random(800) < 0.7
    scores = 2 * good + rng.normal(size=800)
    truth = np.mean(list(precision_by_category(labels, good, scores).values()))
    audits = [mean_average_precision(labels, scores, np.where(rng.random(800) < 0.15, good, np.nan)) for _ in range(40)]
    assert np.mean([audit.low <= truth <= audit.high for audit in audits]) >= 0.85
    assert np.mean([audit.high - audit.low for audit in audits]) < 0.08
    whole = mean_average_precision(labels, scores, good.astype(float))
    assert (whole.low, whole.high) == pytest.approx((truth, truth))


def test_a_mark_made_while_rerank_runs_outranks_it(cleaned, monkeypatch):
    (row,) = query(cleaned, "select id, origin from candidates where origin like '%house/0-1.jpg'")
    decide, pending = rerank_module.decide, [row["id"]]

    def decide_during_a_mark(*given):
        if pending:
            ReviewService(cleaned, Purpose.REVIEW).mark([pending.pop()], "bad")
        return decide(*given)

    monkeypatch.setattr(rerank_module, "decide", decide_during_a_mark)
    rerank(cleaned)
    assert by_user(cleaned) == {"0-1.jpg": (HOUSE, 0)}


def test_imported_marks_count_at_once_even_while_the_manifest_waits_for_training(cleaned, marks, tmp_path):
    import_pictures(cleaned, draw_folders(tmp_path / "more", {"sailboat": 1}))
    import_marks(cleaned, marks)
    assert by_user(cleaned) == MARKED


def test_the_tools_own_file_comes_back_whole_even_with_audit(judged, cleaned, tmp_path):
    header = "category,path,verdict,purpose,made_at"
    kinds = [("bad", "review"), ("unsure", "review"), ("good", "audit"), ("unsure", "audit")]
    rows = [(HOUSE, judged.parent / f"house/0-{n}.jpg", *kind, "2026-01-02T03:04:05Z") for n, kind in enumerate(kinds)]
    import_marks(cleaned, write_table(tmp_path / "given.csv", header, rows))
    assert export_marks(cleaned, tmp_path / "first.csv").marks == 4
    other = shutil.copytree(judged, tmp_path / "other")
    import_marks(other, tmp_path / "first.csv", audit=True)
    export_marks(other, tmp_path / "second.csv")
    assert (tmp_path / "second.csv").read_text() == (tmp_path / "first.csv").read_text()
    assert (tmp_path / "second.csv").read_text().count("2026-01-02T03:04:05Z") == 4


def judge(workspace, file, verdicts, **options):
    rows = [(row["category"], row["origin"], *verdict) for row, verdict in verdicts]
    import_marks(workspace, write_table(file, "category,origin,verdict,moved_to", rows), **options)


@pytest.mark.parametrize("moved_to", ["", TREE])
def test_correcting_the_bad_picture_that_an_audit_found_does_not_hide_those_it_stands_for(cleaned, tmp_path, moved_to):
    sample = query(cleaned, "select * from manifest where kept and category = ? order by sha256 limit 7", HOUSE)
    judge(cleaned, tmp_path / "m.csv", zip(sample, [("bad", "")] + [("good", "")] * 6, strict=True), audit=True)
    assert report_map(cleaned).audit.precision.value == pytest.approx(6 / 7)
    judge(cleaned, tmp_path / "m.csv", [(sample[0], ("bad", moved_to))])
    # One in 7 of 35 is 5 bad pictures, and one of them is gone.
    assert report_map(cleaned).audit.precision.value == pytest.approx(1 - 4 / (35 if moved_to else 34))
    train(cleaned, SMALL)
    rerank(cleaned)
    assert report_map(cleaned).audit.precision.value < 0.9


def test_the_card_owns_up_to_relabelling_and_to_good_pictures_lost_to_a_limit(cleaned, tmp_path):
    houses = query(cleaned, "select * from manifest where category = ?", HOUSE)
    judge(cleaned, tmp_path / "m.csv", [(row, ("good", "")) for row in houses], audit=True)
    rerank(cleaned, RerankSettings(move_misfiled=True))
    assert "The model relabelled 1 pictures" in (export_clean(cleaned).folder / "README.md").read_text()
    rerank(cleaned, RerankSettings(top=3))
    card = (export_clean(cleaned).folder / "README.md").read_text()
    assert re.search(r"Good pictures lost.*: 75\.0%", card)
    assert ("Only the best 3 of each" in card, "relabelled" in card) == (True, False)
