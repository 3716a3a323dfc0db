"""An export that was changed by hand is never overwritten unasked."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import SUBJECT_NAMES, contents, exported, invoke, jpeg, query, write
from torchvision.datasets import ImageFolder

import webcars_cli as api
from webcars_cli.errors import InputError


@pytest.fixture
def clean(cleaned):
    return api.export_clean(cleaned).folder


def first_picture(clean, label="0"):
    return clean / next(row["path"] for row in exported(clean) if row["label"] == label)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-3] ^= 1
    path.write_bytes(data)
    os.utime(path, (0, 0))


@pytest.mark.parametrize(
    ("target", "change"),
    [
        (lambda clean: clean / "manifest.csv", lambda path: write(path, path.read_text().replace("\n", ",mine\n"))),
        (lambda clean: clean / "README.md", lambda path: write(path, path.read_text() + "A note.")),
        (first_picture, flip_a_byte),
        (first_picture, Path.unlink),
    ],
)
def test_a_changed_export_is_refused_by_name_and_only_force_replaces_it(cleaned, clean, target, change):
    fresh, path = contents(clean), target(clean)
    change(path)
    changed = contents(clean)
    with pytest.raises(InputError, match=rf"{path.name}.*Another --out.*--force"):
        api.export_clean(cleaned)
    assert contents(clean) == changed
    invoke("export", "--force", workspace=cleaned)
    assert contents(clean)[path] == fresh[path]


def test_an_export_that_was_only_copied_or_cleared_out_is_replaced(cleaned, clean, tmp_path):
    copy = shutil.copytree(clean, tmp_path / "copy", copy_function=shutil.copy)
    assert api.export_clean(cleaned, copy).pictures == 35
    for entry in copy.glob("[!.]*"):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    assert api.status(cleaned).next == "webcars export"
    assert api.export_clean(cleaned).pictures == len(exported(copy)) == 35


def test_files_that_a_trainer_leaves_survive_even_a_new_layout(cleaned, clean):
    inside = first_picture(clean).with_name("labels.cache")
    for path in (clean / "train.cache", clean / "runs" / "1" / "plot.jpg", inside):
        write(path, path.name)
    api.export_clean(cleaned)
    assert [path.read_text() for path in (clean / "train.cache", inside)] == ["train.cache", "labels.cache"]
    result = api.export_clean(cleaned, settings=api.ExportSettings(val_share=0.2), force=True)
    assert sorted(result.carried_over) == sorted(
        [f"{inside.parent.name}-labels.cache", "runs/1/plot.jpg", "train.cache"]
    )
    assert (clean / "runs" / "1" / "plot.jpg").read_text() == "plot.jpg"


def test_a_kill_while_the_folders_change_places_loses_none_of_the_users_files(cleaned, clean, monkeypatch):
    write(clean / "notes.txt", "mine")
    rename = Path.rename
    for fatal in range(4):
        steps = iter(range(9))

        def rename_or_stop(path, target, steps=steps, fatal=fatal):
            if next(steps) == fatal:
                raise KeyboardInterrupt
            return rename(path, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "rename", rename_or_stop)
            api.export_clean(cleaned)
        assert api.export_clean(cleaned).carried_over == ["notes.txt"]
    assert ((clean / "notes.txt").read_text(), list(cleaned.glob(".clean*"))) == ("mine", [])


def test_weeding_an_export_by_hand_can_be_taken_as_marks(cleaned, clean):
    dropped, moved, home = first_picture(clean), first_picture(clean, "1"), first_picture(clean, "2").parent
    sha256, data = next(row["sha256"] for row in exported(clean) if clean / row["path"] == dropped), moved.read_bytes()
    dropped.unlink()
    moved.rename(home / "moved.jpg")
    with pytest.raises(InputError, match="review --import"):
        api.export_clean(cleaned)
    assert json.loads(invoke("review", "--import", clean, "--json", workspace=cleaned))["marks"] == 2
    assert api.export_clean(cleaned).pictures == 34
    assert (dropped.exists(), moved.exists(), list(contents(home).values()).count(data)) == (False, False, 1)
    assert query(cleaned, "select reason from manifest where sha256 = ?", sha256) == [{"reason": "rejected"}]
    assert "1 pictures were relabelled by hand" in (clean / "README.md").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--top", 1, "--val-share", 0.1], "enough distinct pictures to split"),
        (["--license", "cc0", "--export-clean"], "37 license"),
    ],
)
def test_an_empty_export_is_an_error_and_replaces_nothing(cleaned, clean, flags, cause):
    before = contents(clean)
    with pytest.raises(InputError, match=f"would be empty.*{cause}"):
        invoke("rerank", *flags, workspace=cleaned)
    assert contents(clean) == before


def test_a_category_that_cannot_be_split_is_named_and_left_out(cleaned, tmp_path):
    write(tmp_path / "more" / "lone" / "a.jpg", jpeg(1))
    result = api.run(cleaned, tmp_path / "more", exporting=api.ExportSettings(val_share=0.5)).export
    assert (result.left_out, result.categories) == (["lone"], len(SUBJECT_NAMES))


def test_a_picture_moved_to_a_folder_of_rejects_is_a_drop_and_leaves_no_class_behind(cleaned, clean):
    (clean / "Bad").mkdir()
    first_picture(clean).rename(clean / "Bad" / "ugly.jpg")
    assert api.import_marks(cleaned, clean).marks == 1
    assert (api.export_clean(cleaned).pictures, len(ImageFolder(clean).classes)) == (34, 3)


def test_renaming_a_picture_or_a_category_drops_nothing(cleaned, clean):
    picture = first_picture(clean)
    picture.rename(picture.with_name("nice.jpg"))
    assert api.import_marks(cleaned, clean).marks == 0
    with pytest.raises(InputError, match=r"renamed.*touched\. Another --out"):
        api.export_clean(cleaned)
    picture.parent.rename(clean / "Beetle")
    with pytest.raises(InputError, match="Rename it back"):
        api.import_marks(cleaned, clean)


def test_force_keeps_a_picture_of_the_users_but_not_among_the_data(cleaned, clean):
    mine = write(first_picture(clean).with_name("mine.jpg"), jpeg(1))
    assert api.export_clean(cleaned, force=True).carried_over == [f"{mine.parent.name}-mine.jpg"]
    assert api.export_clean(cleaned).pictures == len(ImageFolder(clean))


def test_an_export_that_another_workspace_has_replaced_is_stale(judged, cleaned, tmp_path):
    api.export_clean(cleaned, tmp_path / "out")
    assert "export" not in api.status(cleaned).stale
    api.export_clean(shutil.copytree(judged, tmp_path / "other"), tmp_path / "out")
    assert api.status(cleaned).stale["export"] == ["output"]


def test_a_stricter_cut_never_turns_validation_pictures_into_test_ones(cleaned):
    shares, splits = api.ExportSettings(val_share=0.2, test_share=0.2), {}
    for top in (12, 9, 6):
        api.rerank(cleaned, api.RerankSettings(top=top))
        for row in exported(api.export_clean(cleaned, settings=shares).folder):
            splits.setdefault(row["sha256"], set()).add(row["split"])
    assert not [found for found in splits.values() if found >= {"val", "test"}]


def test_a_repository_kept_in_an_export_keeps_its_empty_folders(cleaned, clean):
    (clean / ".git" / "refs").mkdir(parents=True)
    write(clean / ".git" / "HEAD", "ref")
    assert api.export_clean(cleaned).carried_over == [".git/HEAD", ".git/refs"]
    assert (clean / ".git" / "refs").is_dir()


def test_a_folder_of_the_users_pictures_would_shift_the_labels_and_is_refused(cleaned, clean):
    write(clean / "aaa" / "mine.jpg", jpeg(1))
    with pytest.raises(InputError, match=r"did not export: aaa/mine\.jpg"):
        api.export_clean(cleaned)


def test_a_split_is_not_taken_for_a_category_of_the_same_name(cleaned, tmp_path):
    write(tmp_path / "more" / "train" / "a.jpg", jpeg(1))
    clean = api.run(cleaned, tmp_path / "more", exporting=api.ExportSettings(format="csv")).export.folder
    (dropped := first_picture(clean)).unlink()
    with pytest.raises(InputError, match="review --import"):
        api.export_clean(cleaned)
    assert api.import_marks(cleaned, clean).marks == 1
    assert (api.export_clean(cleaned).pictures, dropped.exists()) == (35, False)


def test_force_never_reaches_a_folder_that_was_not_an_export(cleaned, tmp_path):
    write(tmp_path / "mine" / "a.txt", "mine")
    with pytest.raises(InputError, match="did not export"):
        api.export_clean(cleaned, tmp_path / "mine", force=True)


def test_an_edited_report_is_not_overwritten(cleaned):
    page = api.report_html(cleaned).page
    write(page, page.read_text() + "<p>A note.")
    with pytest.raises(InputError, match=r"index\.html was edited"):
        api.report_html(cleaned)
