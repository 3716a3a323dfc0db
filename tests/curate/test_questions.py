"""`review --next`, and what the commands say before and after there are answers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import invoke, query, write_table

import webcars_cli as api
from webcars_cli.errors import InputError, NotReadyError


def answer(workspace, questions, verdict):
    rows = [(question.category, question.path, verdict) for question in questions]
    api.import_marks(workspace, write_table(workspace.parent / "answers.csv", "category,path,verdict", rows))


def test_questions_name_stored_pictures_and_are_the_same_until_answered(cleaned):
    printed = json.loads(invoke("review", "--next", 5, "--json", workspace=cleaned))
    assert [list(question) for question in printed["questions"]] == [["origin", "category", "sha256", "path"]] * 5
    assert all(Path(question["path"]).is_file() for question in printed["questions"])
    assert [question.origin for question in api.next_questions(cleaned, 2).questions] == [
        question["origin"] for question in printed["questions"][:2]
    ]


def test_no_picture_is_asked_twice_nor_a_copy_and_unsure_teaches_nothing(cleaned):
    before, asked = query(cleaned), []
    while questions := api.next_questions(cleaned, 15).questions:
        asked += questions
        answer(cleaned, questions, "unsure")
    assert len(asked) == len({question.sha256 for question in asked}) == 36
    assert (api.rerank(cleaned).answers, query(cleaned)) == (0, before)


def test_what_a_filter_drops_is_not_asked_about(cleaned):
    api.rerank(cleaned, api.RerankSettings(licenses="cc0"))
    assert api.next_questions(cleaned).questions == []


def test_answers_teach_at_rerank_without_torch_or_training(cleaned):
    before = {row["origin"]: row["score"] for row in query(cleaned)}
    answer(cleaned, api.next_questions(cleaned, 3).questions, "bad")
    script = "import sys, webcars_cli as w; w.rerank(sys.argv[1]); w.next_questions(sys.argv[1])\n"
    script += "assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, cleaned], check=True)
    assert any(row["score"] < before[row["origin"]] - 1e-3 for row in query(cleaned) if row["decided_by"] == "model")
    assert "train" not in api.status(cleaned).stale


def test_the_junk_share_is_a_guess_and_next_leads_to_the_questions_until_they_are_answered(cleaned):
    printed = invoke("rerank", workspace=cleaned)
    assert ("at a guess" in printed, printed.splitlines()[-1].startswith("Next: webcars review")) == (True, True)
    for_programs = json.loads(invoke("rerank", "--json", workspace=cleaned))
    assert [for_programs[key].split()[1] for key in ("next", "advice")] == ["export", "review"]
    answer(cleaned, api.next_questions(cleaned).questions, "good")
    printed = invoke("rerank", workspace=cleaned)
    assert ("at a guess" in printed, "may still be wrong" in printed, "Next: webcars export" in printed) == (
        False,
        True,
        True,
    )


def test_questions_follow_a_new_model_and_say_when_its_features_are_gone(cleaned):
    features = cleaned / api.train(cleaned).features
    assert len(api.next_questions(cleaned, 1).questions) == 1
    features.write_bytes(features.read_bytes()[:100])
    with pytest.raises(NotReadyError, match="webcars train"):
        api.next_questions(cleaned)
    assert (api.rerank(cleaned).kept, api.status(cleaned).next) == (35, "webcars train")


@pytest.mark.parametrize("count", [0, -1, 1001])
def test_a_count_out_of_range_is_refused(cleaned, count):
    with pytest.raises(InputError, match="--next must be between"):
        api.next_questions(cleaned, count)
