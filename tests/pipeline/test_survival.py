"""Kills and a full disk lose nothing."""

import multiprocessing
import os
import resource
import time
from random import Random

import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import draw_folders, jpeg, query, tar, write, write_table

import webcars_cli as api

SMALL = api.TrainSettings(backbone=SMALL_BACKBONE, device="cpu")
STAGES = {
    "import": lambda workspace, given: api.import_pictures(workspace, given / "pictures"),
    "dedupe": lambda workspace, given: api.dedupe(workspace, given / "reference.tar"),
    "train": lambda workspace, _: api.train(workspace, SMALL),
    "rerank": lambda workspace, _: api.rerank(workspace),
    "marks": lambda workspace, given: api.import_marks(workspace, given / "marks.csv"),
    "export": lambda workspace, _: api.export_clean(workspace),
    "report map": lambda workspace, _: api.report_map(workspace, device="cpu"),
    "report html": lambda workspace, _: api.report_html(workspace, device="cpu"),
}
# A process forked from one that has the libraries loaded spends its time working, so a kill lands in the work.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["timm", "webcars_cli.training.fitting", "webcars_cli.report.html", "test_survival"])


def work(stage, workspace, given, room):
    os.environ["WEBCARS_CACHE"] = str(workspace.with_name(f"{workspace.name}-cache"))
    if room:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # writes past this fail, as on a full disk
    try:
        STAGES[stage](workspace, given)
    except (api.WebcarsError, OSError):
        raise SystemExit(3) from None


def run(stage, workspace, given, *, kill_after=120, room=None):
    process = processes.Process(target=work, args=(stage, workspace, given, room))
    process.start()
    started = time.monotonic()
    process.join(kill_after)
    process.kill()
    process.join()
    return process.exitcode, time.monotonic() - started


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The inputs, and how long each stage takes on them."""
    given = tmp_path_factory.mktemp("survival")
    pictures = draw_folders(given / "pictures", {"car": 15, "house": 15})
    write(given / "reference.tar", tar({"a.jpg": (pictures / "car" / "0-0.jpg").read_bytes(), "b.jpg": jpeg(1)}))
    write_table(given / "marks.csv", "category,path,verdict", [("house", "pictures/house/0-1.jpg", "bad")])
    outcomes = {stage: run(stage, given / "unbroken", given) for stage in STAGES}
    assert {code for code, _ in outcomes.values()} == {0}
    return given, {stage: seconds for stage, (_, seconds) in outcomes.items()}


def files(workspace):
    return {path.relative_to(workspace): path.read_bytes() for path in workspace.glob("[ic]*/*/[!.]*")}


@pytest.mark.parametrize("trouble", ["kills", "a full disk"])
def test_every_stage_carries_on_to_the_same_result(unbroken, workspace, trouble):
    (given, durations), rng, codes = unbroken, Random(0), set()
    for stage, seconds in durations.items():
        for room in (4000, 40_000, 100_000):
            how = {"kill_after": rng.uniform(0, seconds)} if trouble == "kills" else {"room": room}
            codes.add(run(stage, workspace, given, **how)[0])
            if (workspace / "webcars.db").exists():
                assert query(workspace, "pragma integrity_check") == [{"integrity_check": "ok"}]
            assert files(workspace).items() <= files(given / "unbroken").items()
        assert run(stage, workspace, given)[0] == 0, stage
    assert codes - {0} == ({-9} if trouble == "kills" else {3})
    assert (query(workspace), files(workspace)) == (query(given / "unbroken"), files(given / "unbroken"))
