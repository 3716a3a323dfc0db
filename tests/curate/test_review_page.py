"""The review page, in a real browser."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from browser import broken_pictures, needs_chromium, shown
from fake_site import reply
from fetch_weights import SMALL_BACKBONE
from helpers import (
    NAMES,
    SUBJECT_NAMES,
    by_user,
    command,
    cut_in_the_middle,
    draw_folders,
    free_port,
    hear_ctrl_c,
    jpeg,
    query,
    write,
    write_table,
)
from playwright.sync_api import expect

import webcars_cli as api

pytestmark = needs_chromium
CAR, HOUSE, TREE = SUBJECT_NAMES.values()


@contextmanager
def served(workspace, port, stop=signal.SIGINT):
    arguments = command("review", "--workspace", workspace, "--port", port)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.send_signal(stop)
            server.communicate(timeout=60)
    assert server.returncode == (0 if stop == signal.SIGINT else -stop)


@pytest.fixture
def url(cleaned):
    with api.review(cleaned, port=0) as served_page:
        yield served_page.url


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_marks(page, count):
    expect(page.locator("#count")).to_have_text(re.compile(rf"(^| ){count} marked"))


def answer(page, key):
    expect(page.locator("#questions:not([aria-busy]) img")).to_be_visible()
    number = page.locator("#questions").get_attribute("data-id")
    press(page, key)
    expect(page.locator("#questions")).not_to_have_attribute("data-id", number)
    return number


def test_it_opens_on_a_question_shows_what_an_answer_changed_and_leaves_the_manifest_current(page, cleaned):
    cut_in_the_middle(cleaned)
    first = api.next_questions(cleaned).questions[0]
    with served(cleaned, free_port()) as url:
        page.goto(url)
        expect(page.locator("#questions h2")).to_contain_text(first.category)
        expect(page.locator("#questions img")).to_have_attribute("src", f"/pictures/large/{first.sha256}")
        expect(page.locator("#progress")).to_contain_text(re.compile(r"20 questions to go.*may still be wrong"))
        press(page, "Space")
        number = answer(page, "k")
        expect(page.locator("#viewer img")).not_to_have_attribute("src", f"/pictures/large/{first.sha256}")
        press(page, "Escape")
        press(page, "u")
        expect(page.locator("#questions")).to_have_attribute("data-id", number)
        link = page.get_by_role("button", name=re.compile(r"\d+ more dropped"))
        for _ in range(20):
            answer(page, "d")
            if link.count():
                break
        count = int(link.inner_text().split()[0])
        link.click()
        expect(page.locator("#cards .card.dropped")).to_have_count(count)
    assert "rerank" not in api.status(cleaned).stale


def test_undo_names_its_step_stays_within_the_tab_and_has_a_redo_and_one_mark_can_be_cleared(
    page, url, cleaned, tmp_path
):
    rows = [(row["category"], row["origin"], "good") for row in query(cleaned) if row["category"] == HOUSE]
    api.import_marks(cleaned, write_table(tmp_path / "marks.csv", "category,origin,verdict", rows))
    page.goto(f"{url}?view=all&category={quote(TREE)}")
    shown(page)
    press(page, "k")
    expect(page.locator("#undo")).to_have_text(f"Undo: keep a picture of {TREE}")
    page.reload()
    shown(page)
    press(page, "u", "u")
    expect(page.get_by_role("status")).to_have_text("There is nothing of this tab's to undo.")
    assert len(by_user(cleaned)) == 12
    press(page, "r")
    expect_marks(page, 13)
    page.goto(f"{url}?view=marked")
    shown(page)
    press(page, "c")
    expect_marks(page, 12)


def test_two_tabs_see_each_others_marks_and_undo_only_their_own(page, url, cleaned):
    tabs = page, page.context.new_page()
    for tab in tabs:
        tab.goto(f"{url}?view=all&category={quote(HOUSE)}")
        cards = shown(tab)
    press(tabs[0], "d")
    expect(tabs[1].locator(".badge:not(:empty)")).to_have_text(["Dropped"])
    press(tabs[1], "ArrowRight", "k")
    expect_marks(tabs[0], 2)
    press(tabs[0], "u", "u")
    expect_marks(tabs[1], 1)
    assert by_user(cleaned) == {cards[1][0]: (HOUSE, 1, None)}


def test_an_open_page_follows_train_and_rerank_and_skips_nothing(page, url, cleaned, tmp_path):
    page.goto(f"{url}?view=all")
    shown(page)
    api.import_pictures(cleaned, draw_folders(tmp_path / "more", {"sailboat": 30}))
    api.train(cleaned)  # the page makes the cut itself
    expect(page.locator("#found")).to_have_text("66 pictures")
    api.rerank(cleaned, api.RerankSettings(top=2))
    expect(page.locator("#count")).to_contain_text("8 kept of 67")
    shown(page)
    page.locator("#cards .card.dropped").first.focus()
    press(page, "d")  # this changes the scores of cards that are not drawn yet
    while page.locator("#end").inner_text() != "That is all.":
        page.mouse.wheel(0, 5000)
    assert len({sha256 for sha256, _ in shown(page)}) == 66
    expect(page.locator("#cards .card.kept")).to_have_count(8)


def test_top_decides_what_is_called_kept(page, url, cleaned):
    api.rerank(cleaned, api.RerankSettings(top=5))
    page.goto(f"{url}?view=kept")
    expect(page.locator("#count")).to_contain_text("15 kept of 37")
    assert {sha256 for sha256, _ in shown(page)} == {row["sha256"] for row in query(cleaned) if row["kept"]}
    page.get_by_role("link", name="Dropped").click()
    expect(page.locator("#cards .card.dropped", has_text="beyond-top")).to_have_count(20)


def test_a_mark_that_was_not_saved_stops_the_work_names_its_picture_and_is_saved_later(page, cleaned):
    port = free_port()
    with served(cleaned, port, signal.SIGKILL) as url:
        page.goto(f"{url}?view=all")
        cards = shown(page)
        press(page, "k")
        expect_marks(page, 1)
    press(page, "d")
    expect(page.get_by_role("alert")).to_contain_text(f"Not saved: drop a picture of {cards[1][1]}")
    expect(page.locator(".card.unsaved img")).to_have_attribute("src", f"/pictures/small/{cards[1][0]}")
    press(page, "d", "d")
    expect(page.locator(".card.current img")).to_have_attribute("src", f"/pictures/small/{cards[2][0]}")
    expect(page.get_by_role("alert")).to_be_visible()
    with served(cleaned, port):
        expect_marks(page, 2)
        expect(page.get_by_role("alert")).to_be_hidden()
    assert {sha256: kept for sha256, (_, kept, _) in by_user(cleaned).items()} == {cards[0][0]: 1, cards[1][0]: 0}


def test_moving_ignores_accents_and_case_and_enter_alone_moves_nothing_and_names_stay_text(page, workspace, tmp_path):
    names = [*NAMES, '"><img src=x onerror=alert(1)>']
    rows = [(name, write(tmp_path / f"{number}.jpg", jpeg(name))) for number, name in enumerate(names)]
    api.import_pictures(workspace, write_table(tmp_path / "list.csv", "category,path", rows))
    api.train(workspace, api.TrainSettings(backbone=SMALL_BACKBONE))
    page.set_viewport_size({"width": 360, "height": 700})
    with api.review(workspace, port=0) as served_page:
        page.goto(f"{served_page.url}?view=all")
        assert sorted(name for _, name in shown(page)) == sorted(names)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_label("Category", exact=True).select_option("CON")
        expect(page.locator("#cards .card")).to_have_count(1)
        expect_marks(page, 0)
        page.locator("#cards .card").focus()
        press(page, "m", "Enter")
        assert page.locator("#mover option").all_text_contents() == sorted(set(names) - {"CON"})
        page.keyboard.type("CITROEN")
        assert by_user(workspace) == {}
        press(page, "Enter")
        expect(page.locator(".badge")).to_have_text("Moved")
    assert list(by_user(workspace).values()) == [("Citroën 2CV", 1, None)]


def test_the_viewer_tab_a_double_click_and_back_do_what_a_user_expects(page, url, cleaned):
    page.goto(f"{url}?view=all")
    shown(page)
    menu = page.get_by_label("Category", exact=True)
    menu.select_option(HOUSE)
    expect(page.locator("#cards .card")).to_have_count(12)
    cards = shown(page)
    page.locator("#cards .card").first.focus()
    press(page, "Space")
    expect(page.locator("#viewer p")).to_contain_text(HOUSE)
    assert broken_pictures(page) == []
    press(page, "Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    press(page, "Tab", "Tab", "d")
    page.locator("#cards .card").nth(7).get_by_role("button", name="Drop").dblclick()
    expect_marks(page, 2)
    assert [row["sha256"] for row in query(cleaned, "select * from marks")] == [cards[2][0], cards[7][0]]
    page.go_back()
    expect(page.locator("#cards .card")).to_have_count(36)
    expect(menu).to_have_value("")


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        (["ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"], slice(1, 4)),
        (["ArrowRight", "ArrowRight", "t"], slice(3)),
        (["a"], slice(None)),
    ],
)
def test_a_range_everything_above_or_all_is_marked_in_one_step(page, url, cleaned, keys, chosen):
    page.goto(f"{url}?view=all&category={quote(HOUSE)}")
    cards = shown(page)[chosen]
    press(page, *keys, "d")
    expect(page.locator("#undo")).to_have_text(f"Undo: drop {len(cards)} pictures")
    assert set(by_user(cleaned)) == {sha256 for sha256, _ in cards}
    press(page, "u")
    expect(page.locator("#redo")).to_be_enabled()
    assert by_user(cleaned) == {}


def test_a_kind_opens_as_a_list_and_more_like_this_leads_on(page, url):
    page.goto(f"{url}?view=kinds")
    count = int(page.locator(".kind p").first.inner_text().split()[0])
    page.locator(".kind").first.click()
    expect(page.locator("#cards .card")).to_have_count(count)
    first = shown(page)[0]
    press(page, "l")
    expect(page.locator("#found")).to_contain_text("36 pictures, the most alike first")
    assert shown(page)[0] == first


def test_the_cut_moves_by_eye_and_back(page, url, cleaned):
    page.goto(f"{url}?view=cut")
    expect(page.locator("[data-side=below] .card")).to_have_count(1)
    page.get_by_role("slider").press("End")
    expect(page.locator("[data-side=below] .card")).to_have_count(12)
    page.get_by_role("button", name="Use this cut").click()
    expect(page.locator("#undo")).to_have_text("Undo: cut at 0.99")
    assert api.remembered_settings(cleaned)["rerank"] == {"threshold": 0.99}
    press(page, "u")
    expect(page.locator("#redo")).to_be_enabled()
    assert api.remembered_settings(cleaned)["rerank"] == {}


def test_an_audit_is_blind_changes_no_verdict_and_is_measured(page, cleaned):
    before = query(cleaned)
    misfiled = next(row["sha256"] for row in before if row["origin"].endswith("a-tree.jpg"))
    with api.review(cleaned, audit=True, port=0) as served_page:
        page.goto(served_page.url)
        cards = shown(page)
        assert (len({name for _, name in cards[:8]}) > 1, page.locator(".kept, .dropped").count()) == (True, 0)
        press(page, *("d" if sha256 == misfiled else "k" for sha256, _ in cards))
        expect_marks(page, 36)
    assert query(cleaned) == before
    audit = api.report_map(cleaned).audit
    assert (audit.precision.value, audit.precision.sample, audit.lost.value, audit.map.value) == (1, 35, 0, 1)
    page.goto(api.report_html(cleaned).page.as_uri())
    expect(page.locator(".figures")).to_contain_text("precision (95% interval 90.0% to 100.0%)")


def test_another_page_can_neither_read_nor_mark(page, url, cleaned, site):
    sha256, body = query(cleaned)[0]["sha256"], json.dumps({"ids": [1], "verdict": "bad", "to": None})
    site.routes["/"] = reply(b"<p>Another site</p>", Content_Type="text/html")
    page.goto(url)
    signature = page.locator("body").get_attribute("data-signature")
    page.goto(site.url("/"))
    outcomes = page.evaluate(
        """async ([url, sha256, signature, body]) => {
            const headers = {'X-Webcars': signature, 'Content-Type': 'application/json'};
            const image = Object.assign(new Image(), {src: `${url}pictures/small/${sha256}`});
            const tries = [fetch(url), fetch(`${url}api/find`),
                fetch(`${url}api/marks`, {method: 'POST', headers, body}),
                fetch(`${url}api/marks`, {method: 'POST', mode: 'no-cors', body}), image.decode()];
            return (await Promise.allSettled(tries)).map(outcome => outcome.status);
        }""",
        [url, sha256, signature, body],
    )
    assert set(outcomes) == {"rejected"}
    assert page.request.get(url, headers={"Host": "rebound.test"}).status == 400
    assert page.request.post(f"{url}api/marks", data=body).status == 400
    assert query(cleaned, "select * from marks") == []
