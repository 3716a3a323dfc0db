"""References in each form in which ImageNet is distributed, and their index."""

import io
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from random import Random

import edits
import pyarrow as pa
import pytest
from helpers import encode, query, scene, tar, write
from pyarrow import parquet

from webcars_cli import dedupe, import_pictures, rerank, status
from webcars_cli.duplicates import indexing
from webcars_cli.errors import InputError

FILES = {f"n01_{number}.JPEG": encode(scene(number)) for number in range(6)}
FILES |= {"n01_0.JPEG": encode(scene(0).convert("CMYK")), "n01_1.JPEG": encode(scene(1), "PNG"), "broken.JPEG": b"junk"}


def folders(root):
    for name, data in FILES.items():
        write(root / "train" / "n01" / name, data)
    return root


def flat_tar(root):
    return write(root / "val.tar", tar(FILES))


def tar_of_tars(root):
    items = list(FILES.items())
    return write(root / "train.tar", tar({"n01.tar": tar(dict(items[:3])), "n02.tar": tar(dict(items[3:]))}))


def webdataset(root):
    for shard, (name, data) in enumerate(FILES.items()):
        write(root / f"train-{shard}.tar", tar({f"{name[:-5]}.cls": b"0", name: data}))
    return root


def parquet_shards(root):
    (root / "data").mkdir(parents=True)
    rows = [{"label": 0, "image": {"bytes": data, "path": name}} for name, data in FILES.items()]
    parquet.write_table(pa.Table.from_pylist(rows), root / "data" / "train-0.parquet")
    return root


def zipped(root):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in FILES.items():
            archive.writestr(f"train/{name}", content)
    return write(root / "imagenet.zip", data.getvalue())


@pytest.fixture
def crawled(workspace, tmp_path):
    for number in (0, 1, 5, 100):
        write(
            tmp_path / "fox" / f"{number}.jpg",
            encode(edits.mirrored(edits.centre_crop(scene(number), Random(number)), 0)),
        )
    import_pictures(workspace, tmp_path / "fox")
    return workspace


def found(workspace):
    rows = query(
        workspace, "select origin, excluded_as from candidates join copies using (sha256) where excluded not null"
    )
    return {row["origin"].rsplit("/", 1)[1]: row["excluded_as"].rsplit("/", 1)[-1] for row in rows}


EXPECTED = {f"{number}.jpg": f"n01_{number}.JPEG" for number in (0, 1, 5)}


@pytest.mark.parametrize("form", [folders, flat_tar, tar_of_tars, webdataset, parquet_shards, zipped])
def test_each_form_is_read_and_names_its_matches(crawled, tmp_path, form):
    result = dedupe(crawled, form(tmp_path / "imagenet"))
    assert (result.references[0].pictures, found(crawled)) == (6, EXPECTED)


@pytest.mark.parametrize("edit", edits.CENTRED)
@pytest.mark.parametrize("edited_side", ["crawl", "reference"])
def test_an_edit_is_found_whichever_side_has_it(workspace, tmp_path, edit, edited_side):
    for side in ("crawl", "reference"):
        write(tmp_path / side / "a.jpg", encode(edit(scene(1), Random(0)) if side == edited_side else scene(1)))
    import_pictures(workspace, tmp_path / "crawl")
    assert dedupe(workspace, tmp_path / "reference").in_reference == 1


@pytest.fixture
def hashed(monkeypatch):
    """The reference pictures that get hashed. Hashing stops with Ctrl-C after `limit` of them."""

    class Hashed(list):
        limit = None

    def count(work, pictures):
        for picture in pictures:
            if len(seen) == seen.limit:
                raise KeyboardInterrupt
            seen.append(picture)
            yield work(picture)

    seen = Hashed()
    monkeypatch.setattr(indexing, "map_on_all_cores", count)
    monkeypatch.setattr(indexing, "_SAVED_TOGETHER", 2)
    return seen


@pytest.mark.parametrize("form", [folders, tar_of_tars, parquet_shards])
def test_a_stopped_index_carries_on_and_is_not_taken_for_checked(crawled, tmp_path, hashed, form):
    hashed.limit = 5
    with pytest.raises(KeyboardInterrupt):
        dedupe(crawled, form(tmp_path / "imagenet"))
    assert not status(crawled).references[0].complete
    hashed.limit = None
    assert dedupe(crawled).references[0].pictures == 6
    assert (len(hashed), found(crawled)) == (len(FILES) + 1, EXPECTED)


def test_a_stop_between_indexing_and_checking_leaves_the_check_to_the_next_stage(
    cleaned, judged, tmp_path, monkeypatch
):
    known = write(tmp_path / "known" / "a.jpg", (judged.parent / "house" / "0-1.jpg").read_bytes())
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(indexing, "unchecked_references", None)
        dedupe(cleaned, known.parent)
    assert rerank(cleaned).dropped["in-reference"] == 1


def test_an_index_can_be_built_before_there_is_a_crawl(workspace, tmp_path):
    assert dedupe(workspace, flat_tar(tmp_path)).references[0].pictures == 6


def test_an_index_serves_other_workspaces_and_people_without_the_pictures(crawled, tmp_path, hashed):
    second, third = (shutil.copytree(crawled, tmp_path / name) for name in ("second", "third"))
    imagenet = tar_of_tars(tmp_path / "imagenet")
    index = dedupe(crawled, imagenet).references[0].index_file
    dedupe(second, imagenet)
    imagenet.unlink()
    dedupe(third, shutil.move(index, tmp_path / "passed-on.webcars-index"))
    assert (len(hashed), found(second), found(third)) == (len(FILES), EXPECTED, EXPECTED)


def test_a_changed_reference_is_read_again_only_where_it_changed(crawled, tmp_path, hashed):
    imagenet = webdataset(tmp_path / "imagenet")
    dedupe(crawled, imagenet)
    (imagenet / "train-0.tar").unlink()
    write(imagenet / "more" / "new.jpg", encode(scene(100)))
    dedupe(crawled, imagenet)
    assert (len(hashed), found(crawled).keys()) == (len(FILES) + 1, {"1.jpg", "5.jpg", "100.jpg"})


def test_a_reference_is_remembered_until_it_is_forgotten(crawled, tmp_path, monkeypatch):
    imagenet = folders(tmp_path / "imagenet")
    monkeypatch.setenv("WEBCARS_IMAGENET", str(imagenet))
    index = dedupe(crawled).references[0].index_file
    monkeypatch.delenv("WEBCARS_IMAGENET")
    shutil.rmtree(imagenet)
    import_pictures(crawled, write(tmp_path / "owl" / "2.jpg", FILES["n01_2.JPEG"]).parent)
    assert dedupe(crawled).in_reference == 4
    os.remove(index)  # noqa: PTH107
    import_pictures(crawled, write(tmp_path / "owl" / "3.jpg", FILES["n01_3.JPEG"]).parent)
    with pytest.raises(InputError, match="--forget"):
        dedupe(crawled)
    assert dedupe(crawled, forget=imagenet).in_reference == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty/notes.txt", b"", "not a folder with pictures"),
        ("devkit.tar", tar({"notes.txt": b"x"}), "not a folder with pictures"),
        ("cut.tar", tar(FILES)[:20_000], "cut short"),
        ("cut-in-a-header.tar", tar({"a.jpg": bytes(512), "b.jpg": b"x"})[:1100], "cut short"),
        ("page.parquet", b"<html>", "damaged"),
        ("page.webcars-index", b"<html>" * 100, "not a whole reference index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reference_is_an_error_not_a_clean_bill(crawled, tmp_path, name, content, message):
    write(tmp_path / name, content)
    with pytest.raises(InputError, match=message):
        dedupe(crawled, tmp_path / name.split("/")[0])
    assert dedupe(crawled).references == []


def test_an_index_of_another_recipe_is_refused(crawled, tmp_path):
    index = shutil.copy(dedupe(crawled, flat_tar(tmp_path)).references[0].index_file, tmp_path / "old.webcars-index")
    with closing(sqlite3.connect(index)) as db, db:
        db.execute("update about set value = 'average hash' where name = 'recipe'")
    with pytest.raises(InputError, match="hashes of another kind"):
        dedupe(crawled, index)
