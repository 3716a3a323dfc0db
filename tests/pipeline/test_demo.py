"""The default backbone on the demo's drawings."""

import csv
import shutil

import pytest
from helpers import draw_folders, query, reasons

from webcars_cli import TrainSettings, demo, import_pictures, report_map, rerank, status, train
from webcars_cli.choices import Purpose
from webcars_cli.curate.page.service import ReviewService
from webcars_cli.errors import InputError


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("demo")
    return workspace, demo(workspace)


@pytest.fixture
def copied(finished, workspace):
    return shutil.copytree(finished[0], workspace)


def test_good_drawings_are_kept_and_junk_and_copies_are_not(finished):
    workspace, result = finished
    assert result.map.cut.good_dropped <= 0.05 * sum(row.good for row in result.map.categories)
    assert result.map.cut.bad_kept == 0
    fates = reasons(workspace)
    assert [
        fates[f"car-{name}"] for name in ("smaller.jpg", "misfiled.jpg", "notes.jpg", "gone.jpg", "leaflet.pdf")
    ] == [*("copy", "other-category", "text", "not-found", "not-a-photo")]
    assert result.train.regulariser
    assert status(workspace).next is None


def test_a_phrase_that_describes_the_category_steps_aside_and_says_so(finished):
    _, result = finished
    assert any(note.startswith("'drawing' describes most of car, house") for note in result.train.notes)
    assert all("drawing" in " ".join(category.flags) for category in result.rerank.categories)


def test_a_second_run_has_nothing_to_do(finished):
    again = demo(finished[0])
    assert (again.intake[0].added, again.train, again.rerank, again.export) == (0, None, None, None)


def test_planted_noise_is_labelled_stored_and_leaves_the_manifest_alone(copied):
    before = query(copied)
    report = report_map(copied)
    assert (report.basis, report.cut) == ("planted noise", None)
    assert report.bad_share == pytest.approx(0.4, abs=0.05)
    assert report.map["score"] > 0.95
    assert query(copied) == before
    stored = query(copied, "select * from map_results where basis = 'planted noise' and category is null")
    assert {row["ranking"]: row["average_precision"] for row in stored} == report.map


def test_a_users_phrase_drops_what_it_describes_even_if_that_is_most_of_a_category(copied):
    train(copied, TrainSettings(unwanted=["a cartoon house with a red roof on green grass", "an elephant"]))
    result = rerank(copied)
    dropped = {category.category: category.dropped.get("unwanted", 0) for category in result.categories}
    assert list(result.unwanted.values()) == [sum(dropped.values()), 0]
    assert dropped["house"] >= 14
    assert dropped["sailboat"] <= 1


def test_a_description_tells_the_model_what_a_meaningless_name_stands_for(finished, tmp_path):
    stored = query(
        finished[0], "select * from manifest where kept and category = 'car' or origin like '%car-misfiled%'"
    )
    scores = {}
    for description in ("a cartoon car", "a cartoon tree"):
        rows = [("item 1", finished[0] / row["path"], description) for row in stored]
        with (tmp_path / "list.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("category", "path", "description"), *rows])
        import_pictures(tmp_path / description, tmp_path / "list.csv")
        train(tmp_path / description, TrainSettings(builtin_unwanted=False))
        rerank(tmp_path / description)
        scores[description] = query(tmp_path / description, "select min(score) as s from manifest")[0]["s"]
    assert scores["a cartoon car"] < 0.5
    assert scores["a cartoon car"] < scores["a cartoon tree"]


def test_the_order_of_the_rows_does_not_change_the_manifest(finished, tmp_path):
    stored = query(finished[0], "select distinct category, path from manifest where path is not null")
    rows = [(row["category"], finished[0] / row["path"]) for row in stored]
    manifests = []
    for name, ordered in (("forward", rows), ("backward", rows[::-1])):
        with (tmp_path / "list.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("category", "path"), *ordered])
        import_pictures(tmp_path / name, tmp_path / "list.csv")
        train(tmp_path / name)
        rerank(tmp_path / name)
        manifests.append(query(tmp_path / name))
    assert manifests[0] == manifests[1]


def test_the_demo_stays_out_of_a_workspace_with_real_pictures(workspace, tmp_path):
    import_pictures(workspace, draw_folders(tmp_path / "mine", {"car": 1}))
    with pytest.raises(InputError, match="your own pictures"):
        demo(workspace)


def test_the_page_finds_by_words_and_saves_them_as_a_phrase(copied):
    service = ReviewService(copied, Purpose.REVIEW)
    found = service.cards(service.find({"words": "a page of text"})["ids"][:3])["cards"]
    assert {card["reason"] for card in found} == {"text"}
    service.save_phrase("unwanted", " a page of text", saved=True)
    assert (status(copied).settings["train"], status(copied).next) == (
        {"unwanted": ["a page of text"]},
        "webcars train",
    )
    with pytest.raises(InputError, match="both wanted and unwanted"):
        service.save_phrase("wanted", "a page of text", saved=True)
    service.save_phrase("unwanted", "a page of text", saved=False)
    assert status(copied).next is None
