"""What fits an 80-column terminal."""

import io

from helpers import invoke
from rich.console import Console
from rich.text import Text

from webcars_cli.cli import output, summaries
from webcars_cli.curate.rerank import CategoryCut, RerankResult


def test_rerank_shows_the_needy_categories_and_a_total_and_breaks_no_word(monkeypatch):
    cuts = [CategoryCut(f"Volkswagen Transporter {n}", 100, 90, 0.1, {"toy": 10}, []) for n in range(58)]
    cuts += [CategoryCut("Mercedes-Benz Sprinter", 100, 80, 0.2, {}, ["hard to tell from Volkswagen Transporter 1"])]
    cuts += [CategoryCut("Renault 4", 100, 3, 0.9, {}, ["most of it looks like Beetle", "mostly junk"])]
    dropped = dict.fromkeys(("other-category", "interior", "close-up", "drawing", "atypical", "like-rejected"), 100)
    monkeypatch.setattr(
        output.results, "__dict__", vars(Console(file=(file := io.StringIO()), width=80, force_terminal=True))
    )
    summaries.rerank(RerankResult(6000, 5303, 0, 0.12, 0, None, dropped, {}, cuts, [], {}))
    lines = [Text.from_ansi(line).plain.rstrip() for line in file.getvalue().splitlines()]
    assert (max(map(len, lines)) <= 80, len(lines) <= 16) == (True, True)
    words = " ".join(lines).split()
    assert words.index("Renault") < words.index("Mercedes-Benz") < words.index("58")
    assert {"5,800", "5,220", "other-category,", "like-rejected.", "Transporter"} <= set(words)


def test_train_help_has_the_everyday_flags_first(workspace):
    text = invoke("train", "--help", workspace=workspace)
    places = [
        text.index(word) for word in ("Everyday", "--wanted", "The model:", "--method", "Fine-tuning:", "--folds")
    ]
    assert places == sorted(places)
