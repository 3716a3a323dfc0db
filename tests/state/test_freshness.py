"""Exactly the stages that depend on a change are stale, and "Next" always leads to a true result."""

import shutil
from random import Random

import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import SUBJECT_NAMES, draw_folders, exported, follow_next, invoke, jpeg, query, reasons, write, write_table
from PIL import Image

import webcars_cli as api
from webcars_cli.choices import Purpose
from webcars_cli.curate.page.service import ReviewService
from webcars_cli.errors import InputError, NotReadyError

CAR, HOUSE, TREE = SUBJECT_NAMES.values()
FROM_TRAINING = ["webcars train", "webcars rerank --export-clean", "webcars report map"]


@pytest.fixture
def finished(cleaned):
    follow_next(cleaned)
    return cleaned


def test_pictures_found_in_a_reference_are_out_at_once_and_then_out_of_the_model(finished, judged):
    api.dedupe(finished, judged.parent / "house")
    assert {(row["kept"], row["reason"]) for row in query(finished) if row["category"] == HOUSE} == {
        (0, "in-reference")
    }
    invoke("rerank", "--export-clean", workspace=finished)
    assert "trained before the latest changes to: copies" in (finished / "clean" / "README.md").read_text()
    assert follow_next(finished) == FROM_TRAINING
    assert query(finished, "select distinct used_as from scores where category = ?", HOUSE) == [{"used_as": None}]
    assert "trained before" not in (finished / "clean" / "README.md").read_text()


def test_a_reference_or_test_set_that_matches_nothing_retrains_nothing(finished, tmp_path):
    api.dedupe(finished, write(tmp_path / "reference" / "a.jpg", jpeg(1)).parent)
    assert follow_next(finished) == ["webcars export"]
    api.import_pictures(finished, write(tmp_path / "test" / HOUSE / "a.jpg", jpeg(2)).parents[1], "test")
    assert follow_next(finished) == ["webcars dedupe", "webcars export", "webcars report accuracy"]


def test_a_new_description_makes_training_stale(finished, judged, tmp_path):
    rows = [(HOUSE, judged.parent / "house" / "0-1.jpg", "a small house")]
    api.import_pictures(finished, write_table(tmp_path / "list.csv", "category,path,description", rows))
    assert follow_next(finished) == FROM_TRAINING
    api.import_pictures(finished, tmp_path / "list.csv")
    assert follow_next(finished) == []


def test_an_audit_makes_only_the_card_and_the_map_stale_and_only_once(finished, judged, tmp_path):
    marks = write_table(tmp_path / "m.csv", "category,path,verdict", [(HOUSE, judged.parent / "house/0-1.jpg", "good")])
    api.import_marks(finished, marks, audit=True)
    result = api.run(finished, judged.parent / "list.csv")
    assert (result.train, result.rerank, result.export.pictures, result.map.basis) == (None, None, 35, "audit")
    api.import_marks(finished, marks, audit=True)
    assert follow_next(finished) == []


def test_another_device_or_the_same_cut_again_makes_nothing_stale(finished, judged):
    api.rerank(finished)
    result = api.run(
        finished, judged.parent / "list.csv", None, api.TrainSettings(backbone=SMALL_BACKBONE, device="cpu")
    )
    assert (result.train, result.rerank, result.export, result.map) == (None,) * 4


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("SCORING_VERSION", 99, "scoring code"), ("revision_in_use", lambda name: "newer", "weights")],
)
def test_new_scoring_code_or_weights_make_training_stale(finished, monkeypatch, name, value, cause):
    monkeypatch.setattr(f"webcars_cli.state.freshness.{name}", value)
    assert api.status(finished).stale == {
        **{"train": [cause], "rerank": ["model"], "export": ["training"], "report map": ["verdicts"]}
    }


def test_dedupe_alone_shows_copies_and_matches_in_the_manifest(workspace, tmp_path):
    cars = draw_folders(tmp_path / "in", {"car": 3}) / "car"
    shutil.copy(cars / "0-0.jpg", cars / "same.jpg")
    Image.open(cars / "0-1.jpg").reduce(2).save(cars / "small.jpg")
    api.import_pictures(workspace, cars.parent)
    api.dedupe(workspace, write(tmp_path / "reference" / "known.jpg", (cars / "0-2.jpg").read_bytes()).parent)
    rows = query(workspace)
    assert list(reasons(workspace).values()) == ["unscored", "unscored", "in-reference", "copy", "copy"]
    assert [row["duplicate_of"] for row in rows] == [None, None, "known.jpg", rows[0]["sha256"], rows[1]["sha256"]]
    assert api.status(workspace).fates == {"unscored": 2, "copy": 2, "in-reference": 1}


class Day:
    """Plays random commands on a workspace, and keeps its own record of the inputs and settings that they leave."""

    def __init__(self, root, seed):
        self.root, self.workspace, self.rng = root, root / "played", Random(seed)
        self.licences, self.others, self.references, self.marks = {}, {}, set(), []
        self.flags = {"train": {"--backbone": SMALL_BACKBONE}, "rerank": {}, "export": {}}
        self.pool = sorted(draw_folders(root / "pool", dict.fromkeys(SUBJECT_NAMES, 8)).glob("*/*"))
        for path in self.pool[::5]:
            Image.open(path).reduce(2).save(path.with_stem(f"small-{path.stem}"))
        shutil.copy(root / "pool" / "tree" / "0-1.jpg", root / "pool" / "car" / "a-tree.jpg")
        self.pool = sorted((root / "pool").glob("*/*"))
        self.add_images()
        invoke("train", "--backbone", SMALL_BACKBONE, workspace=self.workspace)

    def table(self, licences):
        rows = [(path.parent.name, path, licence) for path, licence in licences.items()]
        return write_table(self.root / "list.csv", "category,path,license", rows)

    def add_images(self):
        new = {path: self.rng.choice(["CC0", "CC0", "CC BY-NC 4.0"]) for path in self.rng.sample(self.pool, 14)}
        api.import_pictures(self.workspace, self.table(new), keep_missing=True)
        self.licences |= new

    def add_test_or_negative(self):
        path, role = self.rng.choice(sorted(self.licences)), self.rng.choice(["test", "negative"])
        other = self.root / role / path.parent.name / f"{len(self.marks)}-{path.name}"
        write(other, path.read_bytes() if role == "test" else jpeg(path.name))
        write(other.with_name("unrelated.jpg"), jpeg(role + path.parent.name))
        api.import_pictures(self.workspace, self.root / role, role)
        self.others[role] = self.root / role

    def dedupe(self):
        if not (reference := self.root / f"reference-{self.rng.randrange(2)}").exists():
            write(reference / "known.jpg", self.rng.choice(self.pool).read_bytes())
        invoke(
            "dedupe", "--forget" if reference in self.references else "--against", reference, workspace=self.workspace
        )
        self.references ^= {reference}

    def mark(self):
        path = self.rng.choice(sorted(self.licences))
        verdict, moved_to = self.rng.choice([("good", ""), ("bad", ""), ("unsure", ""), ("bad", "house")])
        row = (
            path.parent.name,
            path,
            verdict,
            moved_to * (path.parent.name != "house"),
            self.rng.choice(list(Purpose)),
        )
        if "house" in {known.parent.name for known in self.licences}:
            api.import_marks(self.workspace, self.marks_file([row]))
            self.marks.append(row)

    def drop_on_the_page(self):
        shown = "select id, origin, c.category from verdicts join candidates c on id = candidate_id order by origin"
        if rows := query(self.workspace, shown):
            row = self.rng.choice(rows)
            ReviewService(self.workspace, Purpose.REVIEW).mark([row["id"]], "bad")
            self.marks.append((row["category"], row["origin"], "bad", "", "review"))

    def marks_file(self, rows):
        return write_table(self.root / "marks.csv", "category,path,verdict,moved_to,purpose", rows)

    def remove_a_while(self):
        path = self.rng.choice(sorted(self.licences))
        api.remove(self.workspace, target := self.rng.choice([path, path.parent, path.parent.name]))
        self.rng.choice([self.train, self.rerank, self.export])()
        api.remove(self.workspace, target, undo=True)

    def rename_and_back(self):
        name = self.rng.choice(sorted(self.licences)).parent.name
        api.rename(self.workspace, name, "spare")
        self.rng.choice([self.train, self.rerank, self.export])()
        api.rename(self.workspace, "spare", name)

    def damage(self):
        write(self.rng.choice(sorted(self.workspace.glob("images/*/*"))), b"\xff\xd8")

    def command(self, name, choices):
        typed = dict(self.rng.sample(choices, self.rng.randrange(3)))
        if reset := self.rng.random() < 0.2:
            typed |= {"--backbone": SMALL_BACKBONE} if name == "train" else {}
        try:
            invoke(
                name, *["--reset"] * reset, *(word for flag in typed.items() for word in flag), workspace=self.workspace
            )
        except NotReadyError:
            return
        except InputError as error:
            assert "would be empty" in str(error)
            return
        self.flags[name] = typed if reset else self.flags[name] | typed

    def train(self):
        self.command("train", [("--seed", 1), ("--seed", 0), ("--method", "ap"), ("--epochs", 3)])

    def rerank(self):
        self.command(
            "rerank",
            [
                ("--threshold", 0.2),
                ("--top", 4),
                ("--license", "commercial"),
                ("--license", "any"),
                ("--min-size", 150),
            ],
        )

    def export(self):
        self.command("export", [("--val-share", 0.3), ("--val-share", 0), ("--format", "csv"), ("--resize", 64)])

    def afresh(self):
        """A new workspace, given the same inputs and the final settings."""
        fresh = self.root / "fresh"
        api.import_pictures(fresh, self.table(dict(sorted(self.licences.items()))))
        for role, folder in self.others.items():
            api.import_pictures(fresh, folder, role)
        api.dedupe(fresh, self.references)
        for row in self.marks:
            api.import_marks(fresh, self.marks_file([row]))
        for name, flags in self.flags.items():
            invoke(name, *(word for flag in flags.items() for word in flag), workspace=fresh)
        return fresh


@pytest.mark.parametrize("seed", range(6))
def test_after_any_day_next_leads_to_what_a_new_workspace_would_give_and_no_mark_is_lost(tmp_path, seed):
    day = Day(tmp_path, seed)
    steps = [day.add_images, day.add_test_or_negative, day.dedupe, day.mark, day.drop_on_the_page, day.damage]
    steps += [day.train, day.rerank, day.export, lambda: follow_next(day.workspace)]
    for step in day.rng.choices(
        [*steps, day.remove_a_while, day.rename_and_back], [2, 1, 2, 4, 3, 1, 2, 4, 2, 2, 2, 2], k=18
    ):
        step()
    follow_next(day.workspace)
    if api.status(day.workspace).unseen_marks:  # they have taught, but a new workspace's head sees them too
        api.train(day.workspace)
        follow_next(day.workspace)
    fresh, everything = day.afresh(), "select * from manifest order by role, origin"
    assert query(day.workspace, everything) == query(fresh, everything)
    assert exported(day.workspace / "clean") == exported(fresh / "clean")

    groups = {row["sha256"]: row["copy_group"] for row in query(fresh, "select * from copies")}
    rows = {row["origin"]: row for row in query(day.workspace) if row["role"] == "train"}
    reviewed = [(name, rows[str(path)], *rest) for name, path, *rest, purpose in day.marks if purpose == "review"]
    for name, row, verdict, moved_to in {(m[0], groups[m[1]["sha256"]]): m for m in reviewed}.values():
        if verdict != "unsure" and row["category"] == (moved_to or name):
            assert row["decided_by"] == "user"
        assert row["category"] == (moved_to or name)
        assert not (row["kept"] and verdict == "bad" and not moved_to and name != "house")
