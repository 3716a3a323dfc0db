"""The guide's own commands, in its order, with every optional flag that it offers."""

import json
import re
import shlex
import signal
import subprocess
from pathlib import Path
from random import Random

import httpx
from fake_site import reply
from helpers import command, encode, exported, hear_ctrl_c, invoke, query, write

from webcars_cli.pipeline.sample.drawings import draw_subject

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text()


def commands():
    """From the shell blocks, and the table of remedies."""
    found = re.finditer(r"^```sh\n(.*?)^```|^\|[^|]*\| `(webcars [^`]*)` \|", GUIDE, re.MULTILINE | re.DOTALL)
    return [shlex.split(line)[1:] for match in found for line in (match[1] or match[2]).splitlines()]


def mark_on_the_page(words):
    """Drop the first picture in review, or pass the first ten in an audit, and stop as the guide says."""
    arguments = command(*words, "--port", 0)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1]) as page:
                page.headers["X-Webcars"] = re.search(r'data-signature="(\w+)"', page.get("/").text)[1]
                ids = page.get("/api/find", params={"view": "kept"}).raise_for_status().json()["ids"]
                cards = page.post("/api/cards", json={"ids": ids}).json()["cards"]
                for card in cards[: 10 if "--audit" in words else 1]:
                    mark = {"ids": [card["id"]], "verdict": "good" if "--audit" in words else "bad", "to": None}
                    page.post("/api/marks", json=mark).raise_for_status()
        finally:
            server.send_signal(signal.SIGINT)
    return cards[0]["sha256"]


def follow_the_guide(site, pictures):
    """In the current folder. `pictures` gives the files that a search finds for each category."""
    site.wiki({f"{name} car": len(files) for name, files in pictures.items()}, page_size=50)
    hit = site.hit
    site.hit = lambda path, index: {
        "index": index,
        "imageinfo": [{**hit(path, index)["imageinfo"][0], "extmetadata": licence(index)}],
    }
    for name, files in pictures.items():
        for number, data in enumerate(files):
            site.routes[str(httpx.URL(f"/pic/{name} car-{number}.jpg"))] = reply(data)
    write(Path("categories.txt"), "\n".join(pictures))
    name, files = next(iter(pictures.items()))
    write(Path("my-test-set", name, "leaked.jpg"), files[0])
    write(Path("examples", name, "good.jpg"), files[2])
    write(Path("imagenet", "known.jpg"), files[1])

    workspace, dropped = Path("webcars-data"), []
    for words in commands():
        words = [word.removeprefix("/data/") for word in words]
        if words[0] == "review":
            dropped.append(mark_on_the_page(words))
        else:
            web = ["--endpoint", site.url("/api.php"), "--allow-private", "--contact", "me"] * (words[0] == "crawl")
            invoke(*words, *web, workspace=workspace)

    rows, card = exported(workspace / "clean"), (workspace / "clean" / "README.md").read_text()
    assert json.loads(invoke("status", "--json", workspace=workspace))["settings"] == {
        "run": {},
        "train": {"wanted": ["a whole {}"], "unwanted": ["a cooked dish made with {}"]},
        "rerank": {"threshold": 0.8, "licenses": ["cc0", "pdm", "by", "by-sa", "by-nd"]},
        "export": {"val_share": 0.1},
    }
    assert {row["sha256"] for row in rows} == {
        row["sha256"] for row in query(workspace, "select * from clean_manifest")
    }
    assert min(float(row["score"]) for row in rows) >= 0.8
    assert ({row["split"] for row in rows}, {row["license"] for row in rows}) == ({"train", "val"}, {"CC BY 4.0"})
    assert dropped[0] not in {row["sha256"] for row in rows}
    assert {"in-test-set", "in-reference", "license", "rejected"} <= {row["reason"] for row in query(workspace)}
    assert all(text in card for text in ("a cooked dish made with", "An audit of 10 ", "Checked against imagenet"))
    assert "trained before" not in card
    loaded = {}
    exec(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], loaded)
    assert len(loaded["train"]) + len(loaded["val"]) == len(rows)
    return rows


def licence(rank):
    return {"LicenseShortName": {"value": "CC BY 4.0" if rank % 7 else "CC BY-NC 4.0"}}


def test_the_guide_ends_in_an_export_that_honours_every_flag(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = Random(0)
    pictures = {name: [encode(draw_subject(name, rng)) for _ in range(12)] for name in ("car", "house")}
    assert len(follow_the_guide(site, pictures)) >= 12
