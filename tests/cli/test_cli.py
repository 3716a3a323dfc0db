import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest
import typer.main
from helpers import hear_ctrl_c, jpeg, reasons, webcars, write

import webcars_cli
from webcars_cli.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


def test_help_loads_no_heavy_library(tmp_path):
    imported = webcars("--help", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.split("|")[-1].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "timm", "transformers", "numpy", "sqlite_utils", "httpx"}


def test_status_of_nothing_says_how_to_start_and_makes_no_folder(tmp_path):
    assert "Next: webcars crawl categories.txt" in webcars("status", cwd=tmp_path).stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["train"], 1, "There is no workspace"),
        (["crawl", "fox"], 2, "--contact"),
        (["crawl", "fox", "--per-category", "0"], 2, "--per-category must be between"),
        (["crawl", "fox", "--contact", "me", "--source", "bing"], 2, "Choose from: commons"),
        (["crawl", "fox", "--contact", "me", "--source", "serpapi"], 2, "Set SERPAPI_API_KEY"),
        (["crawl", "fox", "--contact", "me", "--source", "searxng"], 2, "needs its address"),
        (["crawl", "fox", "--template", "car"], 2, "--template needs {}"),
        (["crawl", "fox", "--license", "free"], 2, "'free' is not a licence"),
        (["train", "--folds", "3"], 2, "--folds applies only with --finetune"),
        (["rerank", "--threshold", "nan"], 2, "--threshold must be between"),
        (["import", "nowhere"], 2, "There is no file or folder"),
    ],
)
def test_errors_are_a_message_on_stderr_and_an_exit_code(tmp_path, arguments, code, message):
    done = webcars(*arguments, cwd=tmp_path, expect=code)
    assert message in done.stderr
    assert done.stdout == ""


def test_json_is_alone_on_stdout_and_the_workspace_can_come_from_the_environment(tmp_path):
    write(tmp_path / "pictures" / "fox" / "a.jpg", jpeg(1))
    done = webcars("import", "pictures", "--json", cwd=tmp_path, env={"WEBCARS_WORKSPACE": "elsewhere"})
    assert json.loads(done.stdout)["next"] == "webcars train"
    assert "Importing: 1 of 1 pictures" in done.stderr
    shown = webcars("status", "--workspace", "elsewhere", cwd=tmp_path).stdout
    assert "ImageNet was not checked" in shown
    assert "Next: webcars train --workspace elsewhere" in shown


def test_names_and_paths_are_printed_as_text(tmp_path):
    write(tmp_path / "a.jpg", jpeg(1))
    write(tmp_path / "list.csv", "category,path\n[bold]:smile:,a.jpg\n[/],gone\x1b[2J.jpg\n")
    shown = webcars("import", "list.csv", cwd=tmp_path).stdout
    assert "[bold]:smile:" in shown
    assert "gone\\x1b[2J.jpg" in shown


def test_on_a_terminal_the_contact_is_asked_for_once(site, tmp_path):
    site.wiki({"fox": 1, "owl": 1})
    flags = "--endpoint", site.url("/api.php"), "--allow-private"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"me@example.org\n")
    command = [sys.executable, "-m", "webcars_cli", "crawl", "fox", *flags]
    subprocess.run(command, cwd=tmp_path, stdin=terminal, check=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    webcars("crawl", "owl", *flags, cwd=tmp_path)
    assert len(site.asked("/pic")) == 2
    assert all("(me@example.org)" in request.headers["User-Agent"] for request in site.requests)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_crawl_carries_on(site, tmp_path, stop, code):
    site.wiki({"fox": 12}, page_size=50)
    reached, released, send = Event(), Event(), site.routes["/pic/fox-11.jpg"]
    site.routes["/pic/fox-11.jpg"] = lambda request: (reached.set(), released.wait(60), send(request))
    arguments = "crawl", "fox", "--endpoint", site.url("/api.php"), "--allow-private", "--contact", "me"
    command = [sys.executable, "-m", "webcars_cli", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as crawling:
        assert reached.wait(60)
        crawling.send_signal(stop)
        assert "Traceback" not in crawling.communicate(timeout=60)[1]
    assert crawling.returncode == code
    assert "The same command carries on" in webcars("status", cwd=tmp_path).stdout
    released.set()
    webcars(*arguments, cwd=tmp_path)
    assert list(reasons(tmp_path / "webcars-data").values()) == ["unscored"] * 12


def leaves(command, name=""):
    children = getattr(command, "commands", None)
    if not children:
        return [(name.strip(), command)]
    return [leaf for word, child in children.items() for leaf in leaves(child, f"{name} {word}")]


@pytest.mark.parametrize(("name", "command"), leaves(typer.main.get_command(app)))
def test_every_command_and_flag_is_documented(name, command):
    manual = (DOCS / "commands.md").read_text()
    flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
    assert {"--workspace", "--json"} <= flags
    assert f"## {name}\n" in manual
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


@pytest.mark.parametrize("name", webcars_cli.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(webcars_cli, name).__name__ == name
    assert f"`{name}" in (DOCS / "python.md").read_text()
