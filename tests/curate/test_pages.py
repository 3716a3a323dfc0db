"""The report and the review page, in a real browser."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from browser import chromium, needs_chromium
from fake_site import reply
from fetch_weights import SMALL_BACKBONE
from helpers import NAMES, SUBJECT_NAMES, command, free_port, hear_ctrl_c, jpeg, query, write, write_table
from playwright.sync_api import expect

from webcars_cli import TrainSettings, import_pictures, report_html, report_map, rerank, review, train

pytestmark = needs_chromium
CAR, HOUSE, TREE = SUBJECT_NAMES.values()
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "file:", "data:")) or troubles.append(r.url))
    yield page
    page.close()
    assert troubles == []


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


def by_user(workspace):
    rows = query(workspace, "select * from manifest where decided_by = 'user' and duplicate_of is null")
    return {row["sha256"]: (row["category"], row["kept"], row["reason"]) for row in rows}


def shown(page):
    expect(page.locator(".card").first).to_be_visible()
    script = (
        "cards => cards.map(c => [c.querySelector('img').src.split('/').pop(), c.querySelector('.name').textContent])"
    )
    return page.locator(".card").evaluate_all(script)


def broken_pictures(page):
    return page.locator("img").evaluate_all(
        """async images => (await Promise.all(images.map(image => {
            image.loading = 'eager';
            return image.decode().then(() => null, () => image.src);
        }))).filter(Boolean)"""
    )


def test_marks_are_saved_at_once_and_outlive_a_reload_a_kill_and_a_restart(page, cleaned):
    port = free_port()
    with served(cleaned, port, signal.SIGKILL) as url:
        page.goto(url)
        cards = shown(page)
        scores = {row["sha256"]: row["score"] for row in query(cleaned)}
        drop_reasons = [abs(scores[sha256] - 0.5) for sha256, _ in cards]
        assert (len(cards), drop_reasons) == (36, sorted(drop_reasons))
        target = next(name for name in (TREE, HOUSE) if name != cards[3][1])
        for key in ("d", "k", "ArrowRight", "m"):
            page.keyboard.press(key)
        page.keyboard.type(target[:3])
        page.keyboard.press("Enter")
        expect(page.locator(".badge:not(:empty)")).to_have_text(["Dropped", "Kept", "Moved"])
        marked = {
            cards[0][0]: (cards[0][1], 0, "rejected"),
            cards[1][0]: (cards[1][1], 1, None),
            cards[3][0]: (target, 1, None),
        }
        assert by_user(cleaned) == marked
        page.reload()
        assert shown(page) == [cards[2], *cards[4:]]
    page.keyboard.press("d")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")

    with served(cleaned, port):
        page.keyboard.press("u")  # the open page carries on, and the move is still there to undo
        expect(page.get_by_role("status")).to_have_text("2 marked")
        assert shown(page)[0] == cards[3]
        page.get_by_role("link", name="Marked").click()
        expect(page.locator(".card")).to_have_count(2)
    del marked[cards[3][0]]
    assert by_user(cleaned) == marked


def test_the_mouse_the_category_filter_and_the_viewer(page, cleaned):
    with review(cleaned, port=0) as served_page:
        page.goto(served_page.url)
        page.get_by_label("Category", exact=True).select_option(HOUSE)
        expect(page.locator(".card")).to_have_count(12)
        assert {name for _, name in shown(page)} == {HOUSE}
        page.keyboard.press("Space")
        expect(page.locator("#viewer img")).to_be_visible()
        assert broken_pictures(page) == []
        page.keyboard.press("Escape")
        page.locator(".card").nth(5).get_by_role("button", name="Drop").click()
        expect(page.get_by_role("status")).to_have_text("1 marked")
        assert by_user(cleaned) == {shown(page)[5][0]: (HOUSE, 0, "rejected")}


def test_an_audit_is_blind_changes_no_verdict_and_is_measured(page, cleaned):
    before, replies = query(cleaned), []
    misfiled = next(row["sha256"] for row in before if row["origin"].endswith("a-tree.jpg"))
    page.on("response", lambda response: "/api/cards" in response.url and replies.append(response))
    with review(cleaned, audit=True, port=0) as served_page:
        page.goto(served_page.url)
        cards = shown(page)
        assert {key for card in replies[0].json()["cards"] for key in card} == {"id", "category", "sha256", "mark"}
        assert len({name for _, name in cards[:8]}) > 1
        for sha256, _ in cards:
            page.keyboard.press("d" if sha256 == misfiled else "k")
        expect(page.get_by_role("status")).to_have_text("36 marked")
    assert query(cleaned) == before
    audit = report_map(cleaned).audit
    assert (audit.precision.value, audit.precision.sample, audit.lost.value, audit.map.value) == (1, 35, 0, 1)
    page.goto(report_html(cleaned).page.as_uri())
    expect(page.locator(".figures")).to_contain_text("precision (95% interval 90.0% to 100.0%)")


def test_another_page_can_neither_read_nor_mark(page, cleaned, site):
    sha256 = query(cleaned)[0]["sha256"]
    site.routes["/"] = reply(b"<p>Another site</p>", Content_Type="text/html")
    with review(cleaned, port=0) as served_page:
        url = served_page.url
        page.goto(url)
        signature = page.locator("body").get_attribute("data-signature")
        page.goto(site.url("/"))
        outcomes = page.evaluate(
            """async ([url, sha256, signature]) => {
                const body = JSON.stringify({id: 1, verdict: 'bad', to: null});
                const headers = {'X-Webcars': signature, 'Content-Type': 'application/json'};
                const image = Object.assign(new Image(), {src: `${url}pictures/small/${sha256}`});
                const tries = [fetch(url), fetch(`${url}api/cards`),
                    fetch(`${url}api/marks`, {method: 'POST', headers, body}),
                    fetch(`${url}api/marks`, {method: 'POST', mode: 'no-cors', body}), image.decode()];
                return (await Promise.allSettled(tries)).map(outcome => outcome.status);
            }""",
            [url, sha256, signature],
        )
        assert set(outcomes) == {"rejected"}
        assert page.request.get(url, headers={"Host": "rebound.test"}).status == 400
        assert (
            page.request.post(f"{url}api/marks", data=json.dumps({"id": 1, "verdict": "bad", "to": None})).status == 400
        )
    assert query(cleaned, "select * from marks") == []


def test_the_report_shows_every_part_and_can_be_moved(page, cleaned, tmp_path):
    moved = shutil.move(report_html(cleaned).page.parent, tmp_path / "sent")
    shutil.rmtree(cleaned)
    page.goto((moved / "index.html").as_uri())
    assert broken_pictures(page) == []
    assert page.locator(".funnel .number").all_inner_texts() == ["37", "37", "\u22121", "36", "\u22121", "35"]
    expect(page.locator("#attention h3")).to_have_text(["Best pictures", "Worst pictures"])
    expect(page.locator("#copies img")).to_have_count(2)
    expect(page.locator("#confusions strong")).to_have_text([CAR, TREE])
    expect(page.locator("#funnel")).to_contain_text("ImageNet was not checked")
    page.get_by_role("link", name=CAR).click()
    expect(page.locator("figure.kept")).to_have_count(12)
    expect(page.locator(".cut ~ figure")).to_have_count(1)
    assert broken_pictures(page) == []


def test_awkward_names_stay_text_on_both_pages(page, workspace, tmp_path):
    names = [*NAMES, '"><img src=x onerror=alert(1)>']
    rows = [(name, write(tmp_path / f"{number}.jpg", jpeg(name))) for number, name in enumerate(names)]
    import_pictures(workspace, write_table(tmp_path / "list.csv", "category,path", rows))
    train(workspace, TrainSettings(backbone=SMALL_BACKBONE))
    rerank(workspace)
    page.set_viewport_size({"width": 360, "height": 700})
    with review(workspace, port=0) as served_page:
        page.goto(served_page.url)
        assert sorted(name for _, name in shown(page)) == sorted(names)
        page.keyboard.press("m")
        assert page.locator("#mover option").all_text_contents() == sorted(names)
    page.goto(report_html(workspace).page.as_uri())
    assert page.locator(".category h3").all_text_contents() == sorted(names)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for link in page.locator(".category h3 a").evaluate_all("links => links.map(a => [a.href, a.textContent])"):
        page.goto(link[0])
        assert page.title() == page.locator("h1").text_content() == link[1]
