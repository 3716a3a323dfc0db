"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..settings import AttentionOver, Method, RankBy

DEFAULT_WORKSPACE = Path("webcars-data")
DEMO_WORKSPACE = Path("webcars-demo")

Workspace = Annotated[
    Path, Option("--workspace", envvar="WEBCARS_WORKSPACE", metavar="DIR", help="Where the work is kept.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Source = Annotated[str, Option(help="The search service.")]
Endpoint = Annotated[str | None, Option(metavar="URL", help="Another address for the service's API.")]
PerCategory = Annotated[int, Option(metavar="N", help="Distinct pictures wanted in each category.")]
Contact = Annotated[
    str | None,
    Option(envvar="WEBCARS_CONTACT", help="Your e-mail address or home page, sent to sites. Remembered."),
]
AllowPrivate = Annotated[bool, Option("--allow-private", help="Also reach private and loopback addresses.")]

Variant = Annotated[Method, Option("--method", case_sensitive=False, help="The paper's variant to fit.")]
GroupSize = Annotated[int, Option(metavar="K", help="Pictures in a training group.")]
Attention = Annotated[
    AttentionOver, Option(case_sensitive=False, help="What attention is normalised over. The paper: picture.")
]
Backbone = Annotated[str, Option(metavar="NAME", help="As timm or Hugging Face names it, or a folder.")]
Epochs = Annotated[int, Option(metavar="N", help="How long the head trains.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Unwanted = Annotated[
    list[str] | None,
    Option(metavar="PHRASE", help="A kind of picture to drop; {} stands for the category. Repeatable."),
]
NoUnwanted = Annotated[bool, Option("--no-unwanted", help="Leave out the built-in unwanted phrases.")]

Ranking = Annotated[RankBy, Option(case_sensitive=False, help="What orders each category.")]
Threshold = Annotated[float, Option(metavar="P", help="The least score that belongs. Higher is stricter.")]
Top = Annotated[int | None, Option(metavar="N", help="Keep at most the best N of each category.")]
MoveMisfiled = Annotated[
    bool, Option("--move-misfiled", help="Move confidently misfiled pictures to their suggested category.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Export here, not to clean/ in the workspace.")]
Truth = Annotated[Path | None, Option(metavar="FILE", help="Verdicts to measure by: path or url, category, verdict.")]
