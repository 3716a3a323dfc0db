"""A data set with splits, from `run` to its issues and back out."""

import csv
import re
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest
from fetch_weights import SMALL_BACKBONE
from flawed import blurry, dark
from helpers import contents, draw_folders, encode, exported, invoke, query, write, write_table
from PIL import Image
from playwright.sync_api import expect
from torchvision.datasets import ImageFolder

import webcars_cli as api
from webcars_cli.errors import InputError

SUBJECTS = ("car", "house", "tree")


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    data = tmp_path_factory.mktemp("audited") / "data"
    for seed, (split, count) in enumerate({"train": 12, "valid": 5, "test": 5}.items()):
        draw_folders(data / split, dict.fromkeys(SUBJECTS, count), seed)
        (data / split / "tree" / f"{seed}-0.jpg").rename(data / split / "car" / "misfiled.JPEG")
    shutil.copy(data / "test/house/2-1.jpg", data / "train/house/same.jpg")
    Image.open(data / "valid/car/1-1.jpg").resize((600, 450)).save(data / "train/car/larger.jpg")
    Image.open(data / "test/tree/2-1.jpg").reduce(2).save(data / "valid/tree/smaller.jpg")
    shutil.copy(data / "train/tree/0-2.jpg", data / "train/tree/twice.jpg")
    for name, plant in (("train/house/0-3.jpg", blurry), ("train/tree/0-3.jpg", dark)):
        write(data / name, encode(plant(Image.open(data / name), Random(0))))
    write(data / "test/car/empty.jpg", b"")
    result = api.run(data.parent / "workspace", data, training=api.TrainSettings(backbone=SMALL_BACKBONE))
    return data, result


@pytest.fixture
def workspace(audited, tmp_path):
    return shutil.copytree(audited[0].parent / "workspace", tmp_path / "workspace")


def rows_of(file, data):
    with file.open(newline="") as table:
        return [tuple(cell.removeprefix(f"{data}/") for cell in row) for row in csv.reader(table)]


def test_run_lists_every_problem_by_the_users_path_the_worst_first(audited):
    data, result = audited
    header, *rows = rows_of(result.issues.file, data)
    assert header == ("origin", "category", "split", "issue", "suggested_category", "copy_of")
    assert set(rows[:3]) == {
        ("train/house/same.jpg", "house", "train", "leak", "", "test/house/2-1.jpg"),
        ("train/car/larger.jpg", "car", "train", "leak", "", "valid/car/1-1.jpg"),
        ("valid/tree/smaller.jpg", "tree", "val", "leak", "", "test/tree/2-1.jpg"),
    }
    splits = {"train": "train", "valid": "val", "test": "test"}
    assert set(rows[3:6]) == {
        (f"{f}/car/misfiled.JPEG", "car", s, "other-category", "tree", "") for f, s in splits.items()
    }
    assert {
        ("test/car/empty.jpg", "car", "test", "empty", "", ""),
        ("train/house/0-3.jpg", "house", "train", "blurry", "", ""),
        ("train/tree/0-3.jpg", "tree", "train", "dark", "", ""),
        ("train/tree/twice.jpg", "tree", "train", "copy", "", "train/tree/0-2.jpg"),
    } <= set(rows[6:])


def test_the_export_has_the_users_splits_and_names_less_the_training_side_of_each_leak(audited):
    data, result = audited
    folder = result.export.folder
    paths = {row["path"].replace("val/", "valid/") for row in exported(folder)}
    assert {"test/house/2-1.jpg", "valid/car/1-1.jpg", "test/tree/2-1.jpg"} <= paths
    assert not paths & {"train/house/same.jpg", "train/car/larger.jpg", "valid/tree/smaller.jpg"}
    assert all((data / path).read_bytes() == (folder / path.replace("valid/", "val/")).read_bytes() for path in paths)
    assert [ImageFolder(folder / split).classes for split in ("train", "val", "test")] == [list(SUBJECTS)] * 3


def test_only_train_teaches_and_accuracy_goes_by_the_users_own_labels(audited, workspace):
    data, result = audited
    taught = "select distinct split from scores join manifest using (sha256) where used_as not null"
    assert query(workspace, taught) == [{"split": "train"}]
    assert (result.accuracy.pictures, result.accuracy.accuracy) == (15, 14 / 15)
    assert {Path(question.origin).parts[-3] for question in api.next_questions(workspace, 100).questions} == {"train"}
    before = query(workspace, "select score from manifest where split = 'train'")
    marks = [
        ("car", data / "test/car/misfiled.JPEG", "bad", "tree"),
        ("house", data / "valid/house/1-2.jpg", "bad", ""),
        ("house", data / "train/house/same.jpg", "bad", ""),
    ]
    api.import_marks(workspace, write_table(workspace / "marks.csv", "category,path,verdict,moved_to", marks))
    api.rerank(workspace)
    assert query(workspace, "select score from manifest where split = 'train'") == before
    assert ((report := api.report_accuracy(workspace)).accuracy, report.pictures) == (1, 15)
    api.rename(workspace, "car", "house")
    assert api.report_accuracy(workspace).accuracy == 1


def test_the_labels_of_the_held_out_splits_do_not_move_the_training_scores(audited, tmp_path):
    data = shutil.copytree(audited[0], tmp_path / "data")
    for old, new in (("car", "spare"), ("house", "car"), ("spare", "house")):
        (data / "test" / old).rename(data / "test" / new)
    api.run(tmp_path / "workspace", data, training=api.TrainSettings(backbone=SMALL_BACKBONE))
    kept = "select sha256, kept from manifest where split = 'train' order by 1, 2"
    assert query(tmp_path / "workspace", kept) == query(audited[0].parent / "workspace", kept)


def test_a_flaw_drops_a_picture_only_when_asked_and_a_keep_outranks_it(audited, workspace):
    def flawed():
        return [row["reason"] for row in query(workspace) if row["flaws"]]

    api.rerank(workspace, api.RerankSettings(threshold=0))
    assert flawed() == [None, None]
    assert "--drop blurry,dark" in invoke("rerank", "--drop", "dark,Blurry", workspace=workspace)
    assert flawed() == ["blurry", "dark"]
    keep = [("house", audited[0] / "train/house/0-3.jpg", "good")]
    api.import_marks(workspace, write_table(workspace / "marks.csv", "category,path,verdict", keep))
    assert flawed() == [None, "dark"]
    invoke("rerank", "--drop", "none", workspace=workspace)
    assert flawed() == [None, None]
    with pytest.raises(InputError, match="'grainy' is not a flaw"):
        api.RerankSettings(drop="grainy")


def test_top_limits_only_the_train_split(workspace):
    api.rerank(workspace, api.RerankSettings(top=2))
    assert api.export_clean(workspace).splits == {"train": 6, "val": 14, "test": 14}


def test_a_share_is_set_aside_only_for_a_split_that_the_data_lacks(audited, workspace):
    api.remove(workspace, [audited[0] / "valid", audited[0] / "test" / "tree"])
    api.run(workspace, audited[0])
    result = api.export_clean(workspace, settings=api.ExportSettings(val_share=0.2, test_share=0.5))
    origins = {
        split: {row["origin"][0] for row in exported(result.folder) if row["split"] == split} for split in result.splits
    }
    assert (origins["val"] <= set("0lt"), origins["test"], result.lacking) == (True, {"2"}, {"test": ["tree"]})


def test_the_report_never_replaces_a_file_of_the_users(audited, workspace):
    edited = write(workspace / "issues.csv", "origin,category,split,issue,suggested_category,copy_of,verdict\r\n")
    before = edited.read_bytes()
    with pytest.raises(InputError, match="Nothing was touched"):
        api.report_issues(workspace)
    api.remove(workspace, audited[0] / "train/tree/twice.jpg")
    assert (api.run(workspace, audited[0]).issues, edited.read_bytes()) == (None, before)
    assert "copy" not in api.report_issues(workspace, workspace / "other.csv").issues


def test_both_pages_show_one_issue_at_a_time(audited, workspace, page):
    report = api.report_html(workspace).page
    assert not [path for path, data in contents(report.parent).items() if str(audited[0]).encode() in data]
    page.goto(report.as_uri())
    page.locator("#issues").get_by_role("link", name="leak").click()
    expect(page.locator("figure img")).to_have_count(6)
    page.wait_for_function("[...document.querySelectorAll('figure img')].every(image => image.naturalWidth)")
    with api.review(workspace, port=0) as served:
        page.goto(f"{served.url}?view=all")
        page.get_by_label("Issue").select_option("other-category")
        page.get_by_label("Split").select_option("val")
        expect(page.locator("#cards .opinion")).to_have_text([re.compile(r"tree\? · val")])
        page.goto(f"{served.url}?view=all&issue=blurry")
        expect(page.locator("#cards .opinion")).to_have_text([re.compile("blurry")])
        page.get_by_label("Issue").select_option("leak")
        expect(page.locator("#cards .card")).to_have_count(3)
        page.locator("#cards .card").first.press("d")
        expect(page.locator("#news")).to_contain_text("would fall on the pictures that they copy")
    assert query(workspace, "select * from marks") == []


def test_the_manuals_notebook_runs(audited, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    code = re.search(r"## In a notebook\n.*?```python\n(.*?)```", manual, re.S)[1]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(audited[0], "photos")
    monkeypatch.setattr(
        api,
        "train",
        lambda name, train=api.train: train(name, api.TrainSettings(backbone=SMALL_BACKBONE)),
        raising=False,
    )
    exec(code, made := {})
    manifest, embeddings = made["manifest"], made["embeddings"]
    assert list(np.isnan(embeddings[:, 0])) == list(manifest.sha256.isna())
    assert Path(made["nearest"].origin.iloc[0]).parent.name == Path(made["worst"].origin).parent.name.replace(
        "car", "tree"
    )
    assert set(made["misfiled"].suggested_category) == {"tree"}
