"""Data sets as people lay them out and pack them."""

import gzip
import io
import json
import shutil
import tarfile
import zipfile

import datasets
import numpy as np
import pandas as pd
import pytest
from helpers import encode, jpeg, picture, query, tar, write
from hypothesis import given
from hypothesis import strategies as st

from webcars_cli import dedupe, import_pictures
from webcars_cli.errors import InputError
from webcars_cli.readers import archives
from webcars_cli.readers.datasets.layout import read_layout

SPLIT = {"fox train", "owl train", "fox val", "fox test"}
PLAIN = {"fox None", "owl None"}


def filed(workspace):
    return {f"{row['category']} {row['split']}" for row in query(workspace) if row["sha256"]}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_folder(root, files):
    for name, data in files.items():
        write(root / "data" / name, data)
    return root / "data"


def as_zip(root, files):
    return write(root / "data.zip", zipped({"__MACOSX/._a.jpg": b"x", **files}))


def as_tar(root, files):
    return write(root / "data.tar.gz", gzip.compress(tar({f"./{name}": data for name, data in files.items()})))


@pytest.mark.parametrize("save", [as_folder, as_zip, as_tar])
@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("train/fox train/owl/deep valid/fox test/fox", SPLIT),
        ("set/v2/Training/fox set/v2/Training/owl set/v2/validation/fox set/v2/Testing/fox", SPLIT),
        ("seg_train/seg_train/fox seg_train/seg_train/owl seg_val/seg_val/fox seg_test/seg_test/fox seg_pred", SPLIT),
        ("fox/train owl/train fox/val fox/test", SPLIT),
        ("train/fox train/owl test", {"fox train", "owl train"}),
        ("data/train/fox data/train/owl data/val/Fox data/holdout/fox assets", SPLIT),
        ("train/fox train/owl train/fox/@eaDir test/unknown", {"fox train", "owl train"}),
        ("photos/fox photos/owl/2020", PLAIN),
        ("data/fox", {"fox None"}),
        ("fox/2020", {"fox None"}),
        ("bus train/steam", {"bus None", "train None"}),
        ("train/train train/bus val/train", {"train train", "bus train", "train val"}),
    ],
)
def test_folders_give_their_splits_and_categories_however_they_are_packed(workspace, tmp_path, save, folders, expected):
    import_pictures(workspace, save(tmp_path, {f"{folder}/1.jpg": jpeg(folder) for folder in folders.split()}))
    assert filed(workspace) == expected


@given(
    st.lists(st.sampled_from(["set", "images", "v1"]), max_size=3),
    st.sets(st.sampled_from("abcd"), min_size=2),
    st.booleans(),
)
def test_wrappers_change_nothing(wrappers, names, has_splits):
    folders = {(*split, name): 3 for name in names for split in ([("train",), ("val",)] if has_splits else [()])}
    wrapped = read_layout({(*wrappers, *parts): count for parts, count in folders.items()}, "data")
    assert list(wrapped.values()) == list(read_layout(folders, "data").values())


def test_train_beside_a_folder_of_the_same_classes_is_refused_as_unclear(workspace, tmp_path):
    files = {f"{top}/{name}/1.jpg": jpeg(top + name) for top in ("train", "spare") for name in ("fox", "owl")}
    with pytest.raises(InputError, match="rename 'spare' to val or test"):
        import_pictures(workspace, as_folder(tmp_path, files))


def test_a_test_set_takes_nothing_from_a_train_split(workspace, tmp_path):
    result = import_pictures(
        workspace, as_folder(tmp_path, {"train/owl/1.jpg": jpeg(1), "test/fox/1.jpg": jpeg(2)}), "test"
    )
    assert (filed(workspace), result.passed_over) == ({"fox None"}, {"pictures of the train split": 1})


def test_splits_imported_one_by_one_are_splits_and_a_lone_folder_named_test_is_not(workspace, tmp_path):
    data = as_folder(tmp_path, {"train/fox/1.jpg": jpeg(1), "val/fox/1.jpg": jpeg(2), "other/test/owl/1.jpg": jpeg(3)})
    for source in ("train", "val", "other/test"):
        import_pictures(workspace, data / source)
    assert filed(workspace) == {"fox train", "fox val", "owl None"}


@pytest.mark.parametrize("save", [as_folder, as_zip])
def test_a_table_among_the_pictures_labels_them_where_folders_do_not(workspace, tmp_path, save):
    files = {"train/1.jpg": jpeg(1), "train/2.jpg": jpeg(2), "test/3.jpg": jpeg(3)}
    with pytest.raises(InputError, match="in splits, but in no category"):
        import_pictures(workspace, save(tmp_path, files))
    result = import_pictures(
        workspace,
        save(
            tmp_path, {**files, "train.csv": b"id,label\n1,fox\n2,owl\n", "sample_submission.csv": b"id,label\n3,fox"}
        ),
    )
    assert (filed(workspace), result.unfiled) == ({"fox train", "owl train"}, 1)


def test_nothing_in_a_folder_is_passed_over_in_silence(workspace, tmp_path):
    files = {
        "fox/a.ppm": encode(picture(1), "PPM"),
        "fox/b.svg": b"<svg/>",
        "fox/c.txt": b"",
        "clean/fox/d.jpg": jpeg(1),
    }
    data = as_folder(tmp_path, {**files, "clean/.webcars-export.json": b"{}", "owl/a.tga": encode(picture(2), "TGA")})
    (data / "hare").symlink_to(tmp_path / "unplugged")
    result = import_pictures(workspace, data)
    assert [row["reason"] for row in query(workspace)] == ["unscored", "not-a-picture", "unscored"]
    assert result.passed_over == {".txt files": 1, "dangling links": 1, "folders that webcars wrote": 1}


def test_archives_inside_archives_and_folders_of_them_are_read(workspace, tmp_path):
    inner = {"train.zip": zipped({"fox/1.jpg": jpeg(1), "owl/1.jpg": jpeg(2)}), "test/fox.tar": tar({"a.jpg": jpeg(3)})}
    inner["val.tgz"] = gzip.compress(tar({"val/fox/1.jpg": jpeg(4)}))
    for number, save in enumerate((as_folder, as_zip, as_tar)):
        import_pictures(workspace / str(number), save(tmp_path, inner))
        assert filed(workspace / str(number)) == SPLIT


def test_a_zips_names_are_read_in_the_encoding_of_its_maker(workspace, tmp_path):
    data = zipped({"AAAAAA/1.jpg": jpeg(1), "BBBBB/1.jpg": jpeg(2)})
    data = data.replace(b"AAAAAA", "Жигули".encode("cp1251")).replace(b"BBBBB", "Волга".encode("cp1251"))
    import_pictures(workspace, write(tmp_path / "cars.zip", data))
    assert filed(workspace) == {"Жигули None", "Волга None"}


def test_an_archive_writes_nothing_outside_the_store(tmp_path):
    files = {"../../fox/out.jpg": jpeg(1), f"{tmp_path}/absolute.jpg": jpeg(2)}
    source = write(tmp_path / "a" / "b" / "data.tar", tar(files))
    assert import_pictures(tmp_path / "workspace", source).added == 2
    assert [path for path in tmp_path.rglob("*") if path.is_file() and "workspace" not in path.parts] == [source]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"fox/1.jpg": jpeg(1), "owl/2.jpg": bytes(3_000_000)}, "200 times its size"),
        (
            {"fox/1.jpg": jpeg(1), "a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"1.jpg": b""})})})},
            "more than 3 deep",
        ),
        ({"notes.txt": b""}, "no pictures.*1 .txt"),
    ],
)
def test_an_archive_past_a_limit_is_refused_before_anything_is_stored(workspace, tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(archives, "_ANY_SIZE", 10_000)
    with pytest.raises(InputError, match=message):
        import_pictures(workspace, as_zip(tmp_path, files))
    assert not (workspace / "images").exists()


def test_a_compressed_tar_of_tars_is_inflated_once(tmp_path, monkeypatch):
    files = {f"n{n}.tar": tar({f"{n}-{k}.jpg": jpeg(k) for k in range(3)}) for n in range(20)}
    source, rewinds, rewind = as_tar(tmp_path, files), [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda reader: (rewinds.append(1), rewind(reader)))
    assert len([member.read() for member in archives.members(source)]) == 60
    assert not rewinds


def test_a_tar_that_stops_between_two_files_is_cut_short(workspace, tmp_path):
    whole = tar({"fox/1.jpg": jpeg(1), "owl/1.jpg": jpeg(2)})
    second = tarfile.open(fileobj=io.BytesIO(whole)).getmembers()[1].offset  # noqa: SIM115
    with pytest.raises(InputError, match="cut short"):
        import_pictures(workspace, write(tmp_path / "data.tar", whole[:second]))


def test_img2dataset_output_may_hold_an_empty_shard_and_scraps(workspace, tmp_path):
    files = {f"00000/00000000{n}.jpg": jpeg(n) for n in (0, 1)} | {"_tmp/0.feather": b""}
    files |= {f"00000/00000000{n}.json": json.dumps({"label": name}) for n, name in enumerate(("fox", "owl"))}
    (as_folder(tmp_path, files) / "00001").mkdir()
    import_pictures(workspace, tmp_path / "data")
    assert filed(workspace) == PLAIN


def hub_data_set(labels, seed):
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=["owl", "fox"])})
    images = [{"bytes": jpeg(seed + n), "path": "1.jpg"} for n in range(len(labels))]
    return datasets.Dataset.from_dict({"image": images, "label": labels}, features)


def test_a_hugging_face_data_set_is_read_in_python_and_from_its_cache(workspace, tmp_path):
    splits = {
        "train": hub_data_set([0, 1, 1], 0),
        "validation": hub_data_set([1], 10),
        "test": hub_data_set([1, -1], 20),
    }
    for name, part in splits.items():
        part.to_parquet(blob := tmp_path / "blobs" / f"{len(name)}ab")
        (link := tmp_path / "snapshot" / "data" / f"{name}-00000-of-00001.parquet").parent.mkdir(
            parents=True, exist_ok=True
        )
        link.symlink_to(blob)
    for number, source in enumerate((datasets.DatasetDict(splits), tmp_path / "snapshot")):
        results = [import_pictures(workspace / str(number), source) for _ in range(2)]
        assert (filed(workspace / str(number)), results[0].unfiled, [result.added for result in results]) == (
            SPLIT,
            1,
            [5, 0],
        )
    assert import_pictures(workspace / "chosen", splits["train"].select([2])).categories[0].category == "fox"
    assert dedupe(workspace / "0", against=link).in_reference == 1


def test_records_may_hold_paths_pictures_bytes_or_arrays(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [write(tmp_path / "a.jpg", jpeg(1)), jpeg(2), picture(3), np.asarray(picture(4))]
    labels = [("fox", "train"), ("owl", "train"), ("fox", "val"), ("fox", "test")]
    records = [
        {"label": label, "image": cell, "split": split} for cell, (label, split) in zip(cells, labels, strict=True)
    ]
    for number, source in enumerate((records, pd.DataFrame(records))):
        assert import_pictures(workspace / str(number), source).added == 4
        assert filed(workspace / str(number)) == SPLIT
    for number, source in enumerate(([(cells[0], "fox")], {"path": [cells[0], "b.jpg"], "label": ["fox", None]}), 2):
        assert (import_pictures(workspace / str(number), source).added, filed(workspace / str(number))) == (
            1,
            {"fox None"},
        )
    with pytest.raises(InputError, match="list of dictionaries"):
        import_pictures(workspace, ["a.jpg"])


def test_a_data_frame_only_adds_but_corrects_the_labels_that_it_repeats(workspace, tmp_path):
    paths = [shutil.copy(write(tmp_path / "x.jpg", jpeg(n)), tmp_path / f"{n}.jpg") for n in range(3)]
    import_pictures(workspace, pd.DataFrame({"path": paths[:2], "category": ["fox", "fox"], "author": ["Ann", None]}))
    import_pictures(workspace, pd.DataFrame({"path": paths[1:], "category": ["owl", "owl"], "author": np.nan}))
    rows = query(workspace, "select category, author from manifest where reason != 'removed' order by origin")
    assert [tuple(row.values()) for row in rows] == [("fox", "Ann"), ("owl", None), ("owl", None)]
