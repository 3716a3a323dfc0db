"""The review page's server, without a browser."""

import re
import shutil

import pytest
from helpers import SUBJECT_NAMES, by_user, cut_in_the_middle, query

import webcars_cli as api
from webcars_cli.choices import Purpose
from webcars_cli.curate.page.server import create_app
from webcars_cli.curate.page.service import ReviewService

CAR, HOUSE, TREE = SUBJECT_NAMES.values()


class Tab:
    def __init__(self, workspace, purpose=Purpose.REVIEW):
        self.client = create_app(ReviewService(workspace, purpose)).test_client()
        self.headers = {"X-Webcars": re.search(r'data-signature="(\w+)"', self.client.get("/").text)[1]}

    def get(self, path, **asked):
        return self.client.get(f"/api/{path}", query_string=asked, headers=self.headers).json

    def post(self, path, **body):
        return self.client.post(f"/api/{path}", json=body, headers=self.headers).json

    def mark(self, ids, verdict, to=None):
        return self.post("marks", ids=ids, verdict=verdict, to=to)


@pytest.fixture
def tab(cleaned):
    return Tab(cleaned)


def verdicts(workspace):
    return [(row["category"], row["kept"], row["reason"], row["decided_by"]) for row in query(workspace)]


def test_the_first_question_is_that_of_next(tab, cleaned):
    assert tab.get("question")["cards"][0]["sha256"] == api.next_questions(cleaned).questions[0].sha256
    assert tab.get("question", category=HOUSE)["cards"][0]["category"] == HOUSE


def test_each_answer_teaches_at_once_as_a_rerank_would_and_says_what_changed(tab, cleaned):
    changed = []
    cut_in_the_middle(cleaned)
    for _ in range(8):
        before, (card,) = set(tab.get("find", view="kept")["ids"]), tab.get("question")["cards"]
        reply = tab.mark([card["id"]], "bad")
        assert set(reply["dropped"]) == before - set(tab.get("find", view="kept")["ids"]) - {card["id"]}
        changed += reply["dropped"]
    live = verdicts(cleaned)
    api.rerank(cleaned)
    assert (verdicts(cleaned), bool(changed)) == (live, True)


def test_a_group_is_one_step_and_weighs_as_five_answers_here_and_elsewhere(tab, cleaned, judged, tmp_path):
    before, houses = verdicts(cleaned), tab.get("find", category=HOUSE)["ids"]
    action = tab.mark(houses, "bad")["action"]
    assert (len(by_user(cleaned)), api.rerank(cleaned).answers) == (12, 0)
    assert query(cleaned, "select round(sum(weight), 6) as total from marks") == [{"total": 5}]
    other = shutil.copytree(judged, tmp_path / "other")
    api.import_marks(other, api.export_marks(cleaned, tmp_path / "marks.csv").file)
    api.rerank(other)
    assert query(other) == query(cleaned)
    tab.post("undo", action=action)
    assert verdicts(cleaned) == before


def test_a_group_does_not_lighten_the_answers_that_it_agrees_with(tab, cleaned):
    houses = tab.get("find", category=HOUSE)["ids"]
    for ids, verdict in ((houses[:1], "good"), (houses[1:2], "bad"), (houses, "good")):
        tab.mark(ids, verdict)
    assert api.rerank(cleaned).answers == 1


def test_clearing_withdraws_a_mark_and_can_be_undone(tab, cleaned, tmp_path):
    before, house = verdicts(cleaned), tab.get("find", category=HOUSE)["ids"][:1]
    tab.mark(house, "good", TREE)
    moved, action = by_user(cleaned), tab.mark(house, "clear")["action"]
    assert (verdicts(cleaned), api.export_marks(cleaned, tmp_path / "marks.csv").marks) == (before, 0)
    tab.post("undo", action=action)
    assert by_user(cleaned) == moved != {}


def test_top_holds_as_marks_are_made(tab, cleaned):
    api.rerank(cleaned, api.RerankSettings(top=3))
    (rescued, *_), (dropped, *_) = (tab.get("find", view=view, category=HOUSE)["ids"] for view in ("dropped", "kept"))
    for number, verdict in ((rescued, "good"), (dropped, "bad")):
        tab.mark([number], verdict)
        assert len(kept := tab.get("find", view="kept", category=HOUSE)["ids"]) == 3
    assert (rescued in kept, dropped in kept, tab.get("summary")["kept"]) == (True, False, 9)


def test_every_count_in_a_menu_is_the_length_of_its_list(tab, cleaned):
    api.rerank(cleaned, api.RerankSettings(top=10, licenses="by"))
    facets = tab.get("facets", view="dropped")
    assert all(facets[name] for name in ("category", "issue", "kind", "band"))
    for name, rows in facets.items():
        assert [len(tab.get("find", view="dropped", **{name: value})["ids"]) for value, *_ in rows] == [
            n for _, n, _ in rows
        ]
    assert sum(kind["count"] for kind in tab.get("kinds")["kinds"]) == 36


def test_more_like_this_starts_with_the_picture_and_words_need_a_text_side(tab):
    number = tab.get("find")["ids"][7]
    assert tab.get("find", like=number)["ids"][0] == number
    assert "reads text" in tab.get("find", words="a toy")["error"]
    assert "reads text" in tab.post("phrases", flag="unwanted", phrase="a toy", saved=True)["error"]


def test_the_cut_is_previewed_and_then_remembered(tab, cleaned):
    threshold = sorted(row["score"] for row in query(cleaned))[20]
    sides = tab.get("cut", threshold=threshold)
    assert sides["below"]["cards"][0]["score"] < threshold <= sides["above"]["cards"][0]["score"]
    tab.post("cut", threshold=threshold)
    assert (api.rerank(cleaned).kept, sides["above"]["count"] < 35) == (sides["above"]["count"], True)


def test_marks_hold_between_a_train_and_its_rerank(tab, cleaned):
    number = tab.get("question")["cards"][0]["id"]
    api.train(cleaned)
    tab.mark([number], "bad")
    assert (len(by_user(cleaned)), tab.get("versions")["behind"]) == (1, True)
    tab.post("follow")
    assert (len(by_user(cleaned)), tab.get("question")["cards"][0]["id"] != number) == (1, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        *(("marks", {"ids": ids, "verdict": "bad", "to": None}) for ids in ([], [1, 999], ["1"], [2**70], 1)),
        ("marks", {"ids": [1], "verdict": "good", "to": "Shrub"}),
        ("marks", {"ids": [1], "verdict": "fine", "to": None}),
        ("undo", {"action": 2**70}),
        ("cut", {"threshold": 7}),
        ("phrases", {"flag": "backbone", "phrase": "x", "saved": True}),
    ],
)
def test_a_bad_request_gets_a_message_and_changes_nothing(tab, cleaned, judged, path, body):
    assert tab.post(path, **body)["error"]
    assert (query(cleaned), query(cleaned, "select * from marks")) == (query(judged), [])


def test_an_audit_is_told_nothing_of_the_model(cleaned):
    tab = Tab(cleaned, Purpose.AUDIT)
    ids = tab.get("find", view="dropped")["ids"]
    assert (len(ids), set(tab.post("cards", ids=ids)["cards"][0])) == (36, {"id", "category", "sha256", "mark"})
    assert all("error" in tab.get(path) for path in ("question", "facets", "kinds", "cut"))
    assert "error" in tab.mark(ids, "good")
