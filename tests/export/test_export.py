import csv
import errno
import shutil
from pathlib import Path

import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import NAMES, contents, encode, jpeg, picture, query, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.datasets import ImageFolder

from webcars_cli import RerankSettings, TrainSettings, export_clean, import_pictures, rerank, train
from webcars_cli.errors import InputError
from webcars_cli.writers.folder_names import folder_names

EVERYTHING = RerankSettings(threshold=0)


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    sideways = Image.Exif()
    sideways[0x0112] = 6
    files = [(name, jpeg(name)) for name in NAMES]
    files += [("911", encode(picture(1), exif=sideways)), ("911", encode(picture(2), "GIF"))]
    with (root / "list.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(name, write(root / f"{number}.jpg", data)) for number, (name, data) in enumerate(files)]
        csv.writer(file).writerows([("category", "path"), *rows])
    import_pictures(root / "workspace", root / "list.csv")
    train(root / "workspace", TrainSettings(backbone=SMALL_BACKBONE))
    rerank(root / "workspace", EVERYTHING)
    return root / "workspace"


@pytest.fixture
def workspace(ranked, tmp_path):
    return shutil.copytree(ranked, tmp_path / "workspace")


def test_every_name_gets_its_own_folder_and_stays_text(workspace):
    folder = export_clean(workspace).folder
    loaded = ImageFolder(folder)
    assert (len(loaded.classes), len(loaded)) == (len(NAMES), len(NAMES) + 2)
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["category"] for row in rows} == {*NAMES, "'=1+1"} - {"=1+1"}
    assert {str(folder / row["path"]) for row in rows} == {path for path, _ in loaded.samples}
    assert {row["category"] for row in query(workspace, "select * from clean_manifest")} == set(NAMES)


def test_pictures_are_exported_upright_in_formats_that_load(workspace):
    files = (export_clean(workspace).folder / "911").iterdir()
    assert sorted((path.suffix, Image.open(path).size) for path in files) == [
        *((".jpg", (72, 96)), (".jpg", (96, 72)), (".png", (96, 72)))
    ]


def test_a_second_export_holds_only_the_new_selection_and_no_empty_folder(workspace):
    export_clean(workspace)
    lowest = query(workspace, "select min(best) as s from (select max(score) as best from manifest group by category)")
    result = rerank(workspace, RerankSettings(threshold=lowest[0]["s"] + 1e-12, top=1))
    emptied = [category for category in result.categories if "nothing kept" in category.flags]
    loaded = ImageFolder(export_clean(workspace).folder)
    assert emptied
    assert len(loaded) == len(loaded.classes) == len(NAMES) - len(emptied)


@pytest.mark.parametrize("exported_before", [False, True])
def test_a_folder_with_the_users_own_files_is_refused_untouched(workspace, tmp_path, exported_before):
    out = tmp_path / "out"
    if exported_before:
        export_clean(workspace, out)
    write(out / "911" / "mine.jpg", jpeg(1))
    before = contents(out)
    with pytest.raises(InputError, match="did not export"):
        export_clean(workspace, out)
    assert contents(out) == before


def test_a_full_disk_leaves_the_earlier_export_whole(workspace, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    export_clean(workspace, tmp_path / "exports" / "out")
    before = contents(tmp_path / "exports")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        export_clean(workspace, tmp_path / "exports" / "out")
    assert contents(tmp_path / "exports") == before


@given(st.sets(st.text("aA./\\:? _é丰", min_size=1, max_size=200), max_size=8))
def test_folder_names_are_single_safe_parts_distinct_in_any_letter_case(names):
    folders = list(folder_names(names).values())
    assert len({folder.casefold() for folder in folders}) == len(names)
    for folder in folders:
        assert not set(folder) & set("/\\:?")
        assert folder == folder.strip(". ")
        assert len(folder.encode()) < 255
