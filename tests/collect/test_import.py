import subprocess
import sys

import pytest
from helpers import jpeg, query, reasons, write

from webcars_cli import import_pictures, status
from webcars_cli.errors import InputError, WorkspaceError
from webcars_cli.store.workspace import open_workspace

MANIFEST = (
    "category role origin path sha256 source query search_rank page_url license author "
    "score class_score rank belongs decided_by duplicate_of kept reason suggested_category split width height flaws"
)


def test_a_folder_gives_its_pictures_and_passes_over_the_rest(workspace, tmp_path):
    root = tmp_path / "pictures"
    for seed, name in enumerate(["fox/a.JPEG", "fox/deep/er/b.jpg", "owl/no-extension", "fox/._a.jpg", "loose.jpg"]):
        write(root / name, jpeg(seed))
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "broken.jpg"):
        write(root / "fox" / name, b"junk")
    (root / "fox" / "dangling.jpg").symlink_to(root / "nowhere")
    (root / "fox" / "loop").symlink_to(root)
    intake = import_pictures(workspace, root)
    assert (intake.added, intake.unfiled) == (3, 1)
    assert [row["category"] for row in query(workspace)] == ["fox", "fox", "fox", "owl"]
    assert reasons(workspace) == {
        **dict.fromkeys(["a.JPEG", "b.jpg", "no-extension"], "unscored"),
        "broken.jpg": "not-a-picture",
    }


def test_the_manifest_has_the_public_columns_and_files_are_stored_by_hash(workspace, tmp_path):
    original = write(tmp_path / "fox" / "a.png", jpeg(1))
    import_pictures(workspace, original.parent)
    (row,) = query(workspace)
    assert list(row) == MANIFEST.split()
    assert (row["category"], row["origin"], row["kept"]) == ("fox", str(original), 0)
    assert row["path"].endswith(f"{row['sha256']}.jpg")
    assert (workspace / row["path"]).read_bytes() == original.read_bytes()


def test_importing_again_adds_nothing_and_loses_nothing(workspace, tmp_path):
    original = write(tmp_path / "a.jpg", jpeg(1))
    table = write(tmp_path / "list.csv", "category,path\n" + "fox,a.jpg\n" * 1000 + "fox,late.jpg\n")
    import_pictures(workspace, table)
    assert reasons(workspace) == {"a.jpg": "unscored", "late.jpg": "missing"}
    original.unlink()
    write(tmp_path / "late.jpg", jpeg(2))
    assert import_pictures(workspace, table).added == 1
    assert reasons(workspace) == {"a.jpg": "unscored", "late.jpg": "unscored"}


def test_files_read_in_other_processes_keep_their_reasons_and_are_not_read_twice(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("webcars_cli.parallel.WORTH_PROCESSES", 1)
    for name, data in {"a.jpg": jpeg(1), "half.jpg": jpeg(2)[:1200], "b.jpg": jpeg(3)}.items():
        write(tmp_path / "fox" / name, data)
    (failure,) = import_pictures(workspace, tmp_path / "fox").failures
    assert (failure.reason, "truncated" in failure.example) == ("corrupt", True)
    write(tmp_path / "fox" / "b.jpg", jpeg(4))
    read = []
    monkeypatch.setattr(
        "webcars_cli.collect.copy_files.map_on_all_cores",
        lambda work, files: (read.append(f) or work(f) for f in files),
    )
    import_pictures(workspace, tmp_path / "fox")
    assert [path.rsplit("/", 1)[1] for path in read] == ["b.jpg", "half.jpg"]


def test_a_workspace_inside_the_folder_is_not_imported(tmp_path):
    write(tmp_path / "fox" / "a.jpg", jpeg(1))
    import_pictures(tmp_path / "webcars-data", tmp_path)
    assert import_pictures(tmp_path / "webcars-data", tmp_path).added == 0


def test_an_import_that_stores_nothing_fails(workspace, tmp_path):
    with pytest.raises(InputError, match="1 missing"):
        import_pictures(workspace, write(tmp_path / "list.csv", "category,path\nfox,a.jpg\n"))


def test_a_second_writer_is_told_why_not_and_a_reader_is_let_in(workspace, tmp_path):
    write(tmp_path / "fox" / "a.jpg", jpeg(1))
    import_pictures(workspace, tmp_path / "fox")
    hold = (
        "import sys; from webcars_cli.store.workspace import open_workspace\n"
        "with open_workspace(sys.argv[1]): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, workspace], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(WorkspaceError, match="Another webcars command"):
            import_pictures(workspace, tmp_path / "fox")
        assert status(workspace).fates == {"unscored": 1}
        writer.kill()
    assert import_pictures(workspace, tmp_path / "fox").added == 0


def test_a_workspace_from_a_newer_version_is_refused(workspace):
    with open_workspace(workspace, create=True) as opened:
        opened.db.table("_sqlite_migrations").insert({"migration_set": "webcars", "name": "from_the_future"})
    with pytest.raises(WorkspaceError, match="newer webcars"):
        status(workspace)


def test_a_file_that_is_no_database_is_left_alone(workspace):
    write(workspace / "webcars.db", "my notes " * 100)
    with pytest.raises(WorkspaceError, match="not a database"):
        status(workspace)
    assert (workspace / "webcars.db").read_text() == "my notes " * 100
