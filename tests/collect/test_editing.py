"""`remove`, `rename`, and an import that follows its source."""

import json
import shutil
from collections import Counter

import pytest
from fake_site import WEB
from fetch_weights import SMALL_BACKBONE
from helpers import draw_folders, exported, invoke, jpeg, query, reasons, write, write_table
from PIL import Image

import webcars_cli as api
from webcars_cli.errors import InputError, NotReadyError
from webcars_cli.store.issues import issue_rows
from webcars_cli.store.workspace import open_workspace

SMALL = api.TrainSettings(backbone=SMALL_BACKBONE)


@pytest.fixture
def photos(workspace, tmp_path):
    for name in ("2vc/a", "2vc/b", "2vc/c", "mini/d", "mini/e"):
        write(tmp_path / "photos" / f"{name}.jpg", jpeg(name))
    api.import_pictures(workspace, tmp_path / "photos")
    return tmp_path / "photos"


def in_use(workspace):
    rows = query(workspace, "select * from manifest where reason is not 'removed' order by category, origin")
    return " ".join(f"{row['category']}/{row['origin'].rsplit('/', 1)[1].removesuffix('.jpg')}" for row in rows)


def mark(workspace, *rows):
    api.import_marks(workspace, write_table(workspace.parent / "marks.csv", "category,path,verdict,moved_to", rows))


def marks(workspace):
    api.export_marks(workspace, file := workspace.parent / "out.csv")
    return [tuple(line.split(",")[n] for n in (0, 2, 3)) for line in file.read_text().splitlines()[1:]]


def test_an_import_follows_what_is_deleted_and_put_back(workspace, photos):
    data = (photos / "2vc/a.jpg").read_bytes()
    (photos / "2vc/a.jpg").unlink()
    assert api.import_pictures(workspace, photos, keep_missing=True).removed == 0
    result = api.import_pictures(workspace, photos)
    assert (result.added, result.removed, reasons(workspace)["a.jpg"]) == (0, 1, "removed")
    assert (workspace / query(workspace)[0]["path"]).read_bytes() == data
    write(photos / "2vc/a.jpg", data)
    assert (api.import_pictures(workspace, photos).added, reasons(workspace)["a.jpg"]) == (1, "unscored")


def test_marks_and_removals_follow_a_renamed_folder(workspace, photos):
    mark(workspace, ("2vc", photos / "2vc/a.jpg", "bad", ""), ("mini", photos / "mini/d.jpg", "bad", "2vc"))
    api.remove(workspace, photos / "2vc/b.jpg")
    (photos / "2vc").rename(photos / "2cv")
    assert "'2vc' is now '2cv'" in invoke("import", photos, workspace=workspace)
    assert in_use(workspace) == "2cv/a 2cv/c mini/d mini/e"
    assert marks(workspace) == [("2cv", "bad", ""), ("mini", "bad", "2cv")]
    assert [row.category for row in api.status(workspace).categories] == ["2cv", "mini"]


def test_a_refiled_picture_leaves_its_drop_behind_but_keeps_its_move(workspace, photos):
    mark(workspace, ("2vc", photos / "2vc/a.jpg", "bad", ""), ("2vc", photos / "2vc/b.jpg", "bad", "mini"))
    for name in ("a.jpg", "b.jpg"):
        (photos / "2vc" / name).rename(photos / "mini" / name)
    api.import_pictures(workspace, photos)
    assert [row for row in marks(workspace) if row[0] == "mini"] == [("mini", "good", "")]


def test_a_source_that_is_missing_empty_or_out_of_reach_removes_nothing(workspace, photos, tmp_path):
    before = in_use(workspace)
    (photos / "mini").rename(tmp_path / "disk")
    (photos / "mini").symlink_to(tmp_path / "unplugged")
    assert api.import_pictures(workspace, photos).passed_over == {"dangling links": 1}
    shutil.rmtree(photos)
    for command in (api.import_pictures, api.run):
        with pytest.raises(InputError, match="no file or folder"):
            command(workspace, photos)
    photos.mkdir()
    with pytest.raises(InputError, match="no pictures"):
        api.import_pictures(workspace, photos)
    assert in_use(workspace) == before


def test_the_last_category_left_is_not_taken_for_a_wrapper(workspace, tmp_path):
    for name in ("fox/red/a", "fox/grey/b", "owl/c"):
        write(tmp_path / "photos" / f"{name}.jpg", jpeg(name))
    api.import_pictures(workspace, tmp_path / "photos")
    shutil.rmtree(tmp_path / "photos" / "owl")
    api.import_pictures(workspace, tmp_path / "photos")
    assert in_use(workspace) == "fox/b fox/a"


def test_a_picture_stays_while_another_import_offers_it(workspace, photos, tmp_path):
    table = write_table(tmp_path / "t.csv", "category,path,split", [("mini", photos / "mini/d.jpg", "test")])
    api.import_pictures(workspace, table)
    api.import_pictures(workspace, photos)
    assert query(workspace)[3]["split"] == "test"
    assert (api.remove(workspace, table).removed, query(workspace)[3]["split"]) == (0, None)


def test_a_picture_that_two_tables_list_is_in_the_later_split_whichever_came_last(workspace, photos, tmp_path):
    for name in ("test", "train"):
        write_table(tmp_path / f"{name}.csv", "category,path", [("mini", photos / "mini/d.jpg")])
    for name in ("test", "train"):
        api.import_pictures(workspace, tmp_path / f"{name}.csv")
    with open_workspace(workspace) as opened:
        assert [(row.split, row.issue) for row in issue_rows(opened.db)] == [("train", "leak")]
    assert query(workspace)[3]["split"] == "test"


def test_a_file_deleted_from_a_folder_goes_whichever_import_of_it_is_repeated(workspace, photos):
    api.import_pictures(workspace, photos / "mini")
    (photos / "mini/d.jpg").unlink()
    assert api.import_pictures(workspace, photos).removed == 1


def test_an_import_that_was_stopped_is_followed_too(photos, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("webcars_cli.store.edits.imports.follow", stop)
        api.import_pictures(tmp_path / "other", photos)
    (photos / "2vc").rename(photos / "2cv")
    api.import_pictures(tmp_path / "other", photos)
    assert in_use(tmp_path / "other") == "2cv/a 2cv/b 2cv/c mini/d mini/e"


def test_a_data_set_that_has_moved_takes_the_place_of_the_old_with_its_removals(workspace, photos):
    api.remove(workspace, [photos / "mini/d.jpg", "2vc"])
    moved = photos.rename(photos.with_name("moved"))
    (moved / "2vc").rename(moved / "2cv")
    assert "takes its place" in invoke("import", moved, workspace=workspace)
    assert in_use(workspace) == "mini/e"
    assert api.remove(workspace, "2cv", undo=True).restored == 3


def test_a_removed_leak_is_not_confused_with_its_twin(workspace, tmp_path):
    for name in ("train/cat/leak", "val/cat/first"):
        write(tmp_path / "data" / f"{name}.jpg", jpeg(1))
    api.import_pictures(workspace, tmp_path / "data")
    api.remove(workspace, tmp_path / "data/train/cat/leak.jpg")
    for split in ("train", "val"):
        (tmp_path / "data" / split / "cat").rename(tmp_path / "data" / split / "cats")
    api.import_pictures(workspace, tmp_path / "data")
    assert in_use(workspace) == "cats/first"


def test_marks_follow_a_folder_that_is_renamed_in_one_split_first(workspace, tmp_path):
    for name in ("train/cat/a", "val/cat/b"):
        write(tmp_path / "data" / f"{name}.jpg", jpeg(name))
    api.import_pictures(workspace, tmp_path / "data")
    mark(workspace, ("cat", tmp_path / "data/train/cat/a.jpg", "bad", ""))
    (tmp_path / "data/train/cat").rename(tmp_path / "data/train/cats")
    api.import_pictures(workspace, tmp_path / "data")
    assert marks(workspace) == [("cats", "bad", "")]


def test_marks_stay_with_their_pictures_whatever_appears_beside_a_wrapper(workspace, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data" / "cars").parent
    api.remove(workspace, photos)
    api.import_pictures(workspace, data)
    mark(workspace, ("mini", data / "cars/mini/d.jpg", "bad", ""))
    write(data / "samples" / "z.jpg", jpeg("z"))
    assert (api.import_pictures(workspace, data).unfiled, marks(workspace)) == (1, [("mini", "bad", "")])


def test_a_table_that_is_edited_changes_splits_and_categories(workspace, photos, tmp_path):
    def imported(*rows):
        table = write_table(
            tmp_path / "t.csv", "category,path,split", [(c, photos / "mini" / f"{n}.jpg", s) for c, n, s in rows]
        )
        result = api.import_pictures(tmp_path / "other", table)
        return in_use(tmp_path / "other"), result.splits, len(result.notes)

    assert imported(("x", "d", "train"), ("x", "e", "val")) == ("x/d x/e", {"train": 1, "val": 1}, 0)
    assert imported(("y", "d", "train"), ("x", "e", "")) == ("x/e y/d", {"train": 1}, 0)
    assert imported(("y", "d", "test"), ("y", "d", "train")) == ("y/d", {"test": 1}, 0)


@pytest.mark.parametrize(
    ("target", "left"),
    [
        ("2VC", "mini/d mini/e"),
        ("photos/2vc/", "mini/d mini/e"),
        ("photos/mini/e.jpg", "2vc/a 2vc/b 2vc/c mini/d"),
        ("photos", ""),
    ],
)
def test_what_is_removed_stays_out_until_it_is_brought_back(workspace, photos, monkeypatch, target, left):
    monkeypatch.chdir(photos.parent)
    before = in_use(workspace)
    invoke("remove", target, workspace=workspace)
    write(photos / "2vc/a.jpg", jpeg("changed"))
    assert "that you removed" in invoke("import", "photos", workspace=workspace)
    assert (in_use(workspace), api.remove(workspace, target).removed, len(api.status(workspace).removed)) == (
        left,
        0,
        1,
    )
    invoke("remove", "--undo", target, workspace=workspace)
    assert (in_use(workspace), (workspace / query(workspace)[0]["path"]).read_bytes()) == (before, jpeg("changed"))
    with pytest.raises(InputError, match="was not removed"):
        api.remove(workspace, target, undo=True)


def test_one_unknown_name_removes_nothing(workspace, photos):
    with pytest.raises(InputError, match="'2cv' is no category"):
        api.remove(workspace, ["mini", "2cv"])
    assert "removed" not in api.status(workspace).fates


def test_an_import_in_the_wrong_role_can_be_taken_back_and_made_again(workspace, photos):
    api.import_pictures(workspace, photos, "test")
    invoke("remove", photos, "--as", "train", workspace=workspace)
    assert api.status(workspace).fates == {"removed": 5, "test": 5}


def test_a_merge_outlasts_the_next_import_and_can_be_taken_apart(workspace, photos):
    mark(workspace, ("2vc", photos / "2vc/a.jpg", "bad", ""), ("mini", photos / "mini/d.jpg", "bad", "2vc"))
    assert json.loads(invoke("rename", "2vc", "mini", "--json", workspace=workspace))["merged"]
    write(photos / "2vc/f.jpg", jpeg("f"))
    api.import_pictures(workspace, photos)
    assert in_use(workspace) == "mini/a mini/b mini/c mini/f mini/d mini/e"
    assert marks(workspace) == [("mini", "bad", ""), ("mini", "good", "")]
    api.rename(workspace, "2vc", "2cv")
    api.import_pictures(workspace, photos)
    assert (in_use(workspace), marks(workspace)[0]) == ("2cv/a 2cv/b 2cv/c 2cv/f mini/d mini/e", ("2cv", "bad", ""))


def test_two_categories_can_swap_names_and_swap_back(workspace, photos):
    for expected in ("2vc/d 2vc/e mini/a mini/b mini/c", "2vc/a 2vc/b 2vc/c mini/d mini/e"):
        for old, new in (("2vc", "spare"), ("mini", "2vc"), ("spare", "mini")):
            api.rename(workspace, old, new)
        api.import_pictures(workspace, photos)
        assert in_use(workspace) == expected
    assert api.status(workspace).renamed == {}


def test_a_crawl_follows_renames_and_leaves_removed_categories_alone(site, workspace):
    site.wiki({"fox": 4, "owl": 4})
    settings = api.CrawlSettings(endpoint=site.url("/api.php"), per_category=2, web=WEB)
    api.crawl(workspace, ["fox", "owl"], settings)
    api.rename(workspace, "fox", "red fox")
    api.remove(workspace, "owl")
    result = api.crawl(workspace, ["fox", "owl"], api.CrawlSettings(**vars(settings) | {"per_category": 3}))
    assert [(row.category, row.stored) for row in result.categories] == [("red fox", 3)]
    assert (len(site.asked("/pic")), result.added) == (5, 1)


def test_edits_reach_the_export_and_the_classifier_with_nothing_embedded_again(workspace, tmp_path):
    photos = draw_folders(tmp_path / "photos", {"car": 8, "house": 8, "tree": 8})
    Image.open(photos / "car" / "0-1.jpg").reduce(2).save(photos / "car" / "smaller.jpg")
    api.run(workspace, photos, training=SMALL, cutting=api.RerankSettings(threshold=0))
    mark(workspace, ("car", photos / "car/0-1.jpg", "bad", ""), ("car", photos / "car/0-2.jpg", "bad", "tree"))
    api.rename(workspace, "house", "home")
    api.remove(workspace, ["tree", photos / "car/0-1.jpg"])
    counts = Counter(row["category"] for row in exported(api.export_clean(workspace).folder))
    assert (counts, reasons(workspace)["smaller.jpg"]) == ({"car": 6, "home": 8}, "rejected")
    assert api.predict(workspace, photos / "house/0-0.jpg").pictures[0].top[0].category == "home"
    result = api.run(workspace, photos)
    assert (result.export.pictures, result.export.categories) == (14, 2)
    assert result.train.embedded <= 1  # the smaller copy, which now leads, unless the shared cache has it
    api.rename(workspace, "home", "car")
    with pytest.raises(NotReadyError, match="webcars train"):
        api.export_clean(workspace)
    assert api.run(workspace, photos).train.embedded == 0
