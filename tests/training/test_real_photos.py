"""The defaults on 181 photos of a real crawl. They were in the fit, so this is a guard and no measurement."""

import csv
import json
import shutil

import pytest
from helpers import DATA, exported, invoke, needs_data, query, write_table

import webcars_cli as api

pytestmark = needs_data
CATEGORIES = "maitake mushroom", "oyster mushroom"


@pytest.fixture(scope="module")
def rows():
    with (DATA / "web-mushrooms" / "list.csv").open() as file:
        listed = [row for row in csv.DictReader(file) if row["category"] in CATEGORIES][::2]
    return {str((DATA / "web-mushrooms" / row["path"]).resolve()): row for row in listed}


@pytest.fixture(scope="module")
def trained(rows, tmp_path_factory):
    root = tmp_path_factory.mktemp("mushrooms")
    listing = write_table(root / "list.csv", "category,path", [(row["category"], path) for path, row in rows.items()])
    api.import_pictures(root / "workspace", listing)
    api.train(root / "workspace")
    api.rerank(root / "workspace")
    return root / "workspace"


@pytest.fixture
def mushrooms(trained, workspace):
    return shutil.copytree(trained, workspace)


def share_kept(workspace, rows, **like):
    found = [row for row in query(workspace) if row["role"] == "train" and like.items() <= rows[row["origin"]].items()]
    return sum(row["belongs"] for row in found) / len(found)


def test_the_default_drops_the_junk_for_reasons_that_make_sense(trained, rows):
    assert (share_kept(trained, rows, verdict="good") > 0.9, share_kept(trained, rows, verdict="bad") < 0.25) == (
        True,
        True,
    )
    reasons = [row["reason"] for row in query(trained) if rows[row["origin"]]["kind"] == "dish"]
    assert reasons.count("dish") > 0.8 * len(reasons)
    assert "interior" not in {row["reason"] for row in query(trained)}


def test_twenty_answers_put_more_right_than_they_put_wrong(mushrooms, rows, tmp_path):
    def mistakes():
        return sum(rows[row["origin"]]["verdict"] == ("good", "bad")[row["belongs"]] for row in query(mushrooms))

    before = mistakes()
    for _ in range(4):
        asked = json.loads(invoke("review", "--next", 5, "--json", workspace=mushrooms))["questions"]
        answers = [(one["category"], one["origin"], rows[one["origin"]]["verdict"]) for one in asked]
        api.import_marks(mushrooms, write_table(tmp_path / "answers.csv", "category,origin,verdict", answers))
    assert api.rerank(mushrooms).wrong_left is not None
    assert mistakes() <= 0.6 * before


def test_a_wanted_phrase_turns_the_crawl_round(mushrooms, rows):
    api.train(mushrooms, api.TrainSettings(wanted="a cooked dish made with {}"))
    assert api.rerank(mushrooms).dropped["not-as-asked"] > 100
    assert (share_kept(mushrooms, rows, kind="dish") > 0.8, share_kept(mushrooms, rows, verdict="good") < 0.1) == (
        True,
        True,
    )


def test_examples_do_too_and_are_not_exported_and_can_be_left_out(mushrooms, rows, tmp_path):
    dishes = [(row["category"].upper(), path) for path, row in rows.items() if row["kind"] == "dish"][::5]
    api.import_pictures(mushrooms, write_table(tmp_path / "examples.csv", "category,path", dishes), "example")
    assert api.status(mushrooms).stale["train"] == ["examples"]
    assert api.train(mushrooms).examples == len(dishes)
    kept = api.rerank(mushrooms).kept
    assert (share_kept(mushrooms, rows, kind="dish") > 0.7, share_kept(mushrooms, rows, verdict="good") < 0.1) == (
        True,
        True,
    )
    assert len(exported(api.export_clean(mushrooms).folder)) == kept
    assert {(row["reason"], row["kept"]) for row in query(mushrooms) if row["role"] == "example"} == {("example", 0)}
    assert "--no-examples" in invoke("train", "--no-examples", workspace=mushrooms)
    api.rerank(mushrooms)
    assert share_kept(mushrooms, rows, verdict="good") > 0.9


def test_phrases_that_describe_nothing_drop_next_to_nothing(mushrooms, rows, trained):
    api.train(mushrooms, api.TrainSettings(unwanted=["blurry", "a very dark photo of a {}", "a {} on the moon"]))
    api.rerank(mushrooms)
    assert share_kept(mushrooms, rows, verdict="good") >= share_kept(trained, rows, verdict="good") - 0.02
