import asyncio

import pytest
from fake_site import in_turn, reply
from helpers import jpeg, query, write

from webcars_cli import CrawlSettings, crawl
from webcars_cli.errors import InputError, MissingContactError, SourceError
from webcars_cli.sources import commons
from webcars_cli.web.pacing import Pace


@pytest.fixture(autouse=True)
def no_pacing(monkeypatch):
    monkeypatch.setattr(commons, "API_PACE", Pace("api"))


def stored(intake):
    return {tally.category: tally.stored for tally in intake.categories}


def test_pages_are_read_in_rank_order_up_to_the_number_wanted(site, workspace):
    site.wiki({"fox": 30})
    crawl(workspace, "fox", site.settings(per_category=12))
    rows = query(workspace, "select origin, search_rank, query from manifest order by search_rank")
    assert rows == [{"origin": site.url(f"/pic/fox-{n}.jpg"), "search_rank": n + 1, "query": "fox"} for n in range(12)]
    assert all("(tests@example.org)" in request.headers["User-Agent"] for request in site.requests)


def test_a_finished_crawl_asks_for_nothing_and_a_larger_one_only_for_the_rest(site, workspace):
    site.wiki({"fox": 30})
    crawl(workspace, "fox", site.settings(per_category=7))
    site.requests.clear()
    assert crawl(workspace, "fox", site.settings(per_category=7)).added == 0
    assert site.requests == []
    assert crawl(workspace, "fox", site.settings(per_category=9)).added == 2
    assert sorted(site.asked("/pic")) == ["/pic/fox-7.jpg", "/pic/fox-8.jpg"]


def test_dead_links_and_repeated_files_are_replaced(site, workspace):
    site.wiki({"fox": 30})
    del site.routes["/pic/fox-1.jpg"]
    site.routes["/pic/fox-2.jpg"] = reply(jpeg("fox-0"))
    intake = crawl(workspace, "fox", site.settings(per_category=4))
    assert stored(intake) == {"fox": 4}
    assert [(failure.reason, failure.count) for failure in intake.failures] == [("not-found", 1)]
    assert len(query(workspace)) == 6


def test_shortfalls_are_reported_by_category(site, workspace):
    site.wiki({"fox": 7})
    assert stored(crawl(workspace, ["fox", "fxo"], site.settings(per_category=20))) == {"fox": 7, "fxo": 0}


def test_queries_share_a_category_and_make_up_for_each_other(site, workspace, tmp_path):
    site.wiki({"vulpes": 2, "renard": 20})
    table = write(tmp_path / "names.csv", "category,query\nfox,renard\nfox,vulpes\n")
    crawl(workspace, table, site.settings(per_category=8))
    counts = query(workspace, "select query, count(*) as n from manifest where category = 'fox' group by 1")
    assert counts == [{"query": "renard", "n": 6}, {"query": "vulpes", "n": 2}]


def test_negatives_are_not_a_category(site, workspace):
    site.wiki({"sky": 2})
    crawl(workspace, "sky", site.settings(negatives=True))
    assert {(row["role"], row["reason"]) for row in query(workspace)} == {("negative", "negative")}
    assert query(workspace, "select * from categories") == []


def test_a_service_that_repeats_its_first_page_is_left(site, workspace):
    site.wiki({"fox": 3})
    pages = [site.hit(f"/pic/fox-{n}.jpg", n) for n in range(3)]
    site.routes["/api.php"] = lambda request: reply(
        {"continue": {"gsroffset": len(site.requests)}, "query": {"pages": pages}}
    )(request)
    assert stored(crawl(workspace, "fox", site.settings())) == {"fox": 3}
    assert len(site.asked("/api.php")) == 2


@pytest.mark.parametrize(
    ("route", "cause"),
    [
        (reply(b"<html>Before you continue</html>"), "not MediaWiki's"),
        (reply({"results": []}), "not MediaWiki's"),
        (reply({"error": {"code": "readapidenied", "info": "No."}}), "readapidenied"),
        (reply(status=500), "HTTP 500"),
    ],
)
def test_a_failing_service_is_named_and_never_taken_for_no_results(site, workspace, route, cause):
    site.routes["/api.php"] = route
    with pytest.raises(SourceError, match=f"commons.*{cause}"):
        crawl(workspace, "fox", site.settings())
    site.wiki({"fox": 2})
    assert stored(crawl(workspace, "fox", site.settings())) == {"fox": 2}


def test_a_refusal_at_the_third_category_keeps_the_first_two(site, workspace):
    search = site.wiki({"a": 2, "b": 2, "c": 2})
    site.routes["/api.php"] = in_turn(search, search, reply(status=403), search)
    with pytest.raises(SourceError, match="'c': HTTP 403"):
        crawl(workspace, ["a", "b", "c"], site.settings())
    assert len(query(workspace, "select * from manifest where sha256 is not null")) == 4
    assert crawl(workspace, ["a", "b", "c"], site.settings()).added == 2


def test_a_lagging_wiki_is_asked_again(site, workspace):
    lagging = reply({"error": {"code": "maxlag"}}, Retry_After="0", MediaWiki_API_Error="maxlag")
    site.routes["/api.php"] = in_turn(lagging, site.wiki({"fox": 2}))
    assert stored(crawl(workspace, "fox", site.settings())) == {"fox": 2}


def test_no_hits_at_all_is_an_error(site, workspace):
    site.wiki({})
    with pytest.raises(SourceError, match="found nothing"):
        crawl(workspace, "fxo", site.settings())


def test_the_contact_is_required_once(site, workspace):
    site.wiki({"fox": 2})
    with pytest.raises(MissingContactError):
        crawl(workspace, "fox", CrawlSettings(endpoint=site.url("/api.php")))
    assert not workspace.exists()
    crawl(workspace, "fox", site.settings(per_category=1))
    with pytest.raises(SourceError, match="--allow-private"):
        crawl(workspace, "fox", CrawlSettings(endpoint=site.url("/api.php")))


def test_a_mistyped_file_name_is_not_searched_for(site, workspace):
    with pytest.raises(InputError, match=r"no file categoris\.txt"):
        crawl(workspace, "categoris.txt", site.settings())
    assert site.requests == []


def test_it_works_inside_a_running_event_loop_as_in_a_notebook(site, workspace):
    site.wiki({"fox": 2})

    async def cell():
        return crawl(workspace, "fox", site.settings())

    assert asyncio.run(cell()).added == 2
