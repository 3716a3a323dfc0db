"""Licence and size filters hold for stored pictures, and credits can be corrected."""

import pytest
from fake_site import WEB, reply
from fetch_weights import SMALL_BACKBONE
from helpers import draw_folders, encode, exported, invoke, jpeg, picture, query, reasons, write_table
from PIL import Image

import webcars_cli as api

SMALL = api.TrainSettings(backbone=SMALL_BACKBONE)


def licensed(folder, licences):
    draw_folders(folder, {"car": 4})
    rows = [("car", f"car/{name}", licence) for name, licence in licences.items()]
    return write_table(folder / "list.csv", "category,path,license", rows)


def test_only_the_licences_asked_for_are_exported_until_the_filter_is_lifted(workspace, tmp_path):
    table = licensed(
        tmp_path, {"0-0.jpg": "CC0", "0-1.jpg": "All rights reserved", "0-2.jpg": "CC BY-NC 4.0", "0-3.jpg": ""}
    )
    invoke("run", table, "--license", "commercial", "--backbone", SMALL_BACKBONE, workspace=workspace)
    assert [row["license"] for row in exported(workspace / "clean")] == ["CC0"]
    assert list(reasons(workspace).values()) == [None, "license", "license", "license"]
    assert "Only these licences are included: cc0, pdm, by," in (workspace / "clean" / "README.md").read_text()
    assert api.run(workspace, table).export is None
    invoke("rerank", "--license", "any", "--export-clean", workspace=workspace)
    assert len(exported(workspace / "clean")) == 4


def test_a_smaller_copy_that_passes_stands_in_for_an_original_that_does_not(workspace, tmp_path):
    table = licensed(tmp_path, {"0-0.jpg": "CC BY-NC 4.0", "small.jpg": "CC BY 4.0"})
    Image.open(tmp_path / "car" / "0-0.jpg").reduce(2).save(tmp_path / "car" / "small.jpg")
    api.run(workspace, table, api.CrawlSettings(licenses="commercial"), SMALL)
    assert reasons(workspace) == {"0-0.jpg": "license", "small.jpg": None}


def test_a_stricter_crawl_filters_what_is_stored_and_replaces_it(site, workspace):
    site.wiki({"fox": 8})
    for number in (0, 5):
        site.routes[f"/pic/fox-{number}.jpg"] = reply(encode(picture(number, (60, 40))))
    flags = "--endpoint", site.url("/api.php"), "--allow-private", "--contact", "me", "--per-category"
    invoke("crawl", "fox", *flags, 3, workspace=workspace)
    invoke("crawl", "fox", *flags, 3, "--min-size", 50, workspace=workspace)
    invoke("crawl", "fox", *flags, 5, workspace=workspace)
    api.train(workspace, SMALL)
    invoke("rerank", "--threshold", 0, "--export-clean", workspace=workspace)
    assert [reasons(workspace)[f"fox-{number}.jpg"] for number in (0, 5)] == ["too-small"] * 2
    assert len(exported(workspace / "clean")) == 5


def test_a_filter_set_by_an_import_reaches_the_next_export(cleaned, judged):
    api.import_pictures(cleaned, judged.parent / "list.csv", web=api.WebSettings(min_size=5000))
    with pytest.raises(api.WebcarsError, match="37 too-small"):
        api.export_clean(cleaned)


@pytest.mark.parametrize("is_url", [False, True])
def test_a_corrected_credit_is_taken_and_a_table_without_one_changes_nothing(site, workspace, tmp_path, is_url):
    site.routes["/a.jpg"] = reply(jpeg(1))
    origin = site.url("/a.jpg") if is_url else draw_folders(tmp_path, {"car": 1}) / "car" / "0-0.jpg"

    def credits_after(header, *cells):
        api.import_pictures(workspace, write_table(tmp_path / "list.csv", header, [("car", origin, *cells)]), web=WEB)
        return tuple(query(workspace, "select license, author from manifest")[0].values())

    assert credits_after("category,url,license,author", "CC0", "Ann") == ("CC0", "Ann")
    api.run(workspace, tmp_path / "list.csv", api.CrawlSettings(web=WEB), SMALL)
    assert credits_after("category,url,license,author", "CC BY-NC 4.0", "Bob") == ("CC BY-NC 4.0", "Bob")
    assert credits_after("category,url") == ("CC BY-NC 4.0", "Bob")
    assert api.status(workspace).next == "webcars export"
    assert ",Bob,CC BY-NC 4.0," in (api.export_clean(workspace).folder / "ATTRIBUTION.csv").read_text()
    assert credits_after("category,url,license", "") == (None, "Bob")
