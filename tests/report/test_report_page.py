"""The report, in a real browser."""

import re
import shutil

from browser import broken_pictures, needs_chromium
from fetch_weights import SMALL_BACKBONE
from helpers import NAMES, SUBJECT_NAMES, draw_folders, encode, jpeg, query, scene, write, write_table
from playwright.sync_api import expect

import webcars_cli as api

pytestmark = needs_chromium
CAR, HOUSE, TREE = SUBJECT_NAMES.values()


def show(page, workspace, **options):
    page.goto(api.report_html(workspace, **options).page.as_uri())


def clean(workspace, listing):
    api.import_pictures(workspace, listing)
    api.train(workspace, api.TrainSettings(backbone=SMALL_BACKBONE))
    api.rerank(workspace)


def test_the_report_shows_every_part_and_can_be_moved(page, cleaned, tmp_path):
    moved = shutil.move(api.report_html(cleaned).page.parent, tmp_path / "sent")
    shutil.rmtree(cleaned)
    page.goto((moved / "index.html").as_uri())
    assert broken_pictures(page) == []
    assert page.locator(".funnel .number").all_inner_texts() == ["37", "37", "\u22121", "36", "\u22121", "35"]
    expect(page.locator("#attention h3")).to_have_text(["Best pictures", "Worst pictures"])
    expect(page.locator("#copies img")).to_have_count(2)
    expect(page.locator("#confusions strong")).to_have_text([CAR, TREE])
    expect(page.locator("#funnel")).to_contain_text("ImageNet was not checked")
    expect(page.locator(".figures")).to_contain_text("at a guess")
    page.get_by_role("row", name=CAR).get_by_role("link", name="Cut").click()
    expect(page.locator("#cut")).to_be_in_viewport()
    expect(page.locator("figure.kept")).to_have_count(12)
    expect(page.locator(".cut ~ figure")).to_have_count(1)
    assert broken_pictures(page) == []


def test_top_and_marks_decide_what_is_called_kept_and_where_the_cut_is(page, cleaned, tmp_path):
    worst = query(cleaned, "select * from manifest where category = ? order by rank desc", HOUSE)[0]
    api.rerank(cleaned, api.RerankSettings(top=5))
    api.import_marks(
        cleaned, write_table(tmp_path / "m.csv", "category,origin,verdict", [(HOUSE, worst["origin"], "good")])
    )
    show(page, cleaned)
    expect(page.locator(".figures strong").first).to_have_text("15")
    expect(page.locator("#categories")).to_contain_text("among its category's best 5")
    page.get_by_role("row", name=HOUSE).get_by_role("link", name="Cut").click()
    expect(page.locator("figure.kept")).to_have_count(5)
    expect(page.locator(".cut ~ figure.dropped")).to_have_count(7)
    expect(page.locator("figure.kept").first).to_contain_text("your mark")


def test_verdicts_that_match_nothing_are_owned_up_to(page, cleaned, tmp_path):
    rows = [(row["category"].replace(HOUSE, "hose"), row["origin"], row["belongs"]) for row in query(cleaned)]
    show(page, cleaned, truth=write_table(tmp_path / "truth.csv", "category,origin,verdict", rows))
    expect(page.locator(".figures")).to_contain_text("leaving out 12 that matched nothing")
    expect(page.locator("#categories .warning")).to_contain_text("12 of your verdicts")


def test_a_picture_enlarges_by_mouse_or_keyboard(page, workspace, tmp_path):
    for seed in range(3):
        write(tmp_path / "in" / "scenes" / f"{seed}.jpg", encode(scene(seed, (1200, 900))))
    clean(workspace, tmp_path / "in")
    show(page, workspace)
    picture, large = page.locator(".strip img").first, page.locator("#viewer img")
    for enlarge in (picture.click, lambda: picture.press("Enter")):
        enlarge()
        expect(page.locator("#viewer p")).to_contain_text("scenes")
        assert min(large.evaluate("image => image.naturalWidth"), large.bounding_box()["width"]) >= 600
        page.keyboard.press("Escape")


def test_sixty_categories_open_as_a_sortable_table_with_the_neediest_first(page, workspace, tmp_path):
    names = [*NAMES, '"><img src=x onerror=alert(1)>', *(f"kind {number}" for number in range(47))]
    rows = [(name, write(tmp_path / f"{number}.jpg", jpeg(name))) for number, name in enumerate(names)]
    clean(workspace, write_table(tmp_path / "list.csv", "category,path", [*rows, ("zebra", tmp_path / "gone.jpg")]))
    show(page, workspace)
    listed = page.locator("tbody th")
    assert (sorted(listed.all_text_contents()), listed.first.text_content()) == (sorted([*names, "zebra"]), "zebra")
    colours = [page.locator(f"tbody .need-{n}").first.evaluate("e => getComputedStyle(e).color") for n in (1, 2)]
    assert (colours[0] != colours[1], page.locator(".category").count()) == (True, 10)
    for _ in range(2):
        page.get_by_role("button", name=re.compile("^Kept")).click()
    assert listed.last.text_content() == "zebra"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for address, name in listed.locator("a").evaluate_all("links => links.map(a => [a.href, a.textContent])"):
        if not name.startswith("kind"):
            page.goto(address)
            assert page.title() == page.locator("h1").text_content() == name


def test_long_names_dead_links_and_moves_keep_the_layout_and_the_totals(page, workspace, tmp_path):
    root, long_name = draw_folders(tmp_path / "in", {"car": 12, "tree": 14}), "Mercedes-Benz-Sprinter-Extended-Van-2012"
    for name in ("0-0.jpg", "0-1.jpg"):
        (root / "tree" / name).rename(root / "car" / f"tree-{name}")
    rows = [(path.parent.name.replace("tree", long_name), path) for path in root.glob("*/*")]
    clean(workspace, write_table(tmp_path / "list.csv", "category,path", [*rows, ("car", tmp_path / "gone.jpg")]))
    moved = [("car", root / "car" / "tree-0-0.jpg", "", long_name)]
    api.import_marks(workspace, write_table(tmp_path / "marks.csv", "category,path,verdict,moved_to", moved))
    show(page, workspace)
    expect(page.locator(".figures .panel").first).to_have_text("25pictures kept of 27 offered")
    assert page.locator("tfoot .number").all_inner_texts() == ["27", "25", "2", "1"]
    expect(page.locator(".strip figcaption", has_text=long_name)).to_have_count(1)
    assert (
        len(set(page.locator(".strip img").evaluate_all("all => all.map(i => [i.width >> 1, i.height >> 1].join())")))
        <= 2
    )
    page.get_by_role("row", name=long_name).get_by_role("link", name=long_name).click()
    expect(page.locator("figure", has_text="from car")).to_have_count(1)


def test_the_classifiers_misses_are_shown_where_there_is_a_test_set(page, cleaned, tmp_path):
    root = draw_folders(tmp_path / "test", {"house": 3, "tree": 1}, seed=1)
    rows = [(HOUSE, path) for path in root.glob("*/*")]
    api.import_pictures(cleaned, write_table(tmp_path / "test.csv", "category,path", rows), "test")
    api.rerank(cleaned)
    show(page, cleaned)
    expect(page.locator("#classifier")).to_contain_text("75.0% right")
    expect(page.locator("#classifier strong")).to_have_text([HOUSE, TREE])
    assert (page.locator("#classifier img").count(), broken_pictures(page)) == (1, [])
