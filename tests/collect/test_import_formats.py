"""Tables other than CSV, and img2dataset's output."""

import json

import pyarrow as pa
import pytest
from fake_site import WEB, reply
from helpers import jpeg, query, tar, write
from pyarrow import parquet

from webcars_cli import import_pictures
from webcars_cli.errors import InputError


def as_lines(rows, path):
    return write(path / "list.jsonl", ("\r\n\r\n".join(map(json.dumps, rows))).encode("utf-8-sig"))


def as_array(rows, path):
    return write(path / "list.json", json.dumps(rows, indent=2))


def as_parquet(rows, path):
    parquet.write_table(pa.Table.from_pylist(rows), path / "list.parquet")
    return path / "list.parquet"


@pytest.mark.parametrize("save", [as_lines, as_array, as_parquet])
def test_a_table_of_urls_goes_through_the_downloader(site, workspace, tmp_path, save):
    site.routes = {"/a": reply(jpeg(1)), "/robots.txt": reply(b"User-agent: *\nDisallow: /b")}
    rows = [{"Category": 911, "URL": site.url(path), "author": None, "tags": ["x"]} for path in ("/a", "/b")]
    import_pictures(workspace, save(rows, tmp_path), web=WEB)
    assert [(row["category"], row["author"], row["reason"]) for row in query(workspace)] == [
        *(("911", None, "unscored"), ("911", None, "robots"))
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"category": "a", "url": "x"}\n{"category": ', "line 2: this is not valid JSON"),
        ("a.jsonl", '{"kind": "a", "url": "x"}', "needs a column named 'category'"),
        ("a.parquet", "PAR1 and no more", "cannot be read as parquet"),
        ("a.tar", tar({"1.jpg": jpeg(1)}), "save_additional_columns"),
        ("a.tar", tar({"1.jpg": jpeg(1)})[:900], "cut short"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(workspace, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        import_pictures(workspace, write(tmp_path / name, content))


@pytest.mark.parametrize("layout", ["files", "webdataset"])
def test_img2dataset_output_keeps_its_urls_and_its_failures(workspace, tmp_path, layout):
    log = [
        {"key": f"00000000{n}", "url": f"http://photos.test/{n}", "category": name, "status": status}
        for n, (name, status) in enumerate([("fox", "success"), ("owl", "success"), ("owl", "failed_to_download")])
    ]
    files = {}
    for row in log[:2]:
        files |= {f"{row['key']}.jpg": jpeg(row["key"]), f"{row['key']}.json": json.dumps(row).encode()}
    out = write(tmp_path / "out" / "00000_stats.json", "{}").parent
    parquet.write_table(pa.Table.from_pylist(log), out / "00000.parquet")
    for name, data in files.items() if layout == "files" else [("../00000.tar", tar(files))]:
        write((out / "00000" / name).resolve(), data)
    assert [import_pictures(workspace, out).added for _ in range(2)] == [2, 0]
    assert [(row["category"], row["origin"][-1], row["reason"]) for row in query(workspace)] == [
        *(("fox", "0", "unscored"), ("owl", "1", "unscored"), ("owl", "2", "not-downloaded"))
    ]
