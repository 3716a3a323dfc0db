"""The commands. Each tidies its flags, makes a library call and prints the result."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import webcars_cli as api

from ..settings import CrawlSettings, RerankSettings, Role, TrainSettings, WebSettings
from . import options as opt
from .session import Session

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
report = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure the ranking or the classifier.")
app.add_typer(report, name="report")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"webcars {api.__version__}")
        raise typer.Exit


@app.callback()
def webcars(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Turn a list of category names into a clean image data set.

    \b
        webcars crawl categories.txt
        webcars train
        webcars rerank --export-clean
        webcars report map
    """


@app.command()
def crawl(
    categories: Annotated[list[str], Argument(metavar="FILE|NAME...", help="Names, or files that list them.")],
    source: opt.Source = CrawlSettings.source,
    endpoint: opt.Endpoint = None,
    per_category: opt.PerCategory = CrawlSettings.per_category,
    negatives: Annotated[bool, Option("--negatives", help="The names are queries for the negative class.")] = False,
    contact: opt.Contact = None,
    allow_private: opt.AllowPrivate = False,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Search for each category and download the pictures."""
    session = Session(workspace, json)

    def work(web: WebSettings) -> object:
        settings = CrawlSettings(
            source=source, endpoint=endpoint, per_category=per_category, negatives=negatives, web=web
        )
        return api.crawl(workspace, categories, settings, progress=session.progress)

    session.finish(session.on_the_web(work, contact, allow_private))


@app.command("import")
def import_(
    path: Annotated[Path, Argument(help="Category folders, or a table with category and path or url.")],
    role: Annotated[Role, Option("--as", case_sensitive=False, help="What the pictures are for.")] = Role.TRAIN,
    contact: opt.Contact = None,
    allow_private: opt.AllowPrivate = False,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Take in pictures that you already have."""
    session = Session(workspace, json)

    def work(web: WebSettings) -> object:
        return api.import_pictures(workspace, path, role, web, progress=session.progress)

    session.finish(session.on_the_web(work, contact, allow_private))


@app.command()
def dedupe(
    against: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="Also exclude what is in this folder, such as ImageNet. Repeatable; remembered.",
        ),
    ] = None,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Group copies, and exclude what is in a reference or the test set."""
    session = Session(workspace, json)
    session.finish(api.dedupe(workspace, against or (), progress=session.progress))


@app.command()
def train(
    method: opt.Variant = TrainSettings.method,
    group_size: opt.GroupSize = TrainSettings.group_size,
    attention_over: opt.Attention = TrainSettings.attention_over,
    backbone: opt.Backbone = TrainSettings.backbone,
    epochs: opt.Epochs = TrainSettings.epochs,
    device: opt.Device = TrainSettings.device,
    seed: opt.Seed = TrainSettings.seed,
    unwanted: opt.Unwanted = None,
    no_unwanted: opt.NoUnwanted = False,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Fit the noise-robust model, and score every picture."""
    settings = TrainSettings(
        method=method,
        group_size=group_size,
        attention_over=attention_over,
        backbone=backbone,
        epochs=epochs,
        device=device,
        seed=seed,
        unwanted=tuple(unwanted or ()),
        builtin_unwanted=not no_unwanted,
    )
    session = Session(workspace, json)
    session.finish(api.train(workspace, settings, progress=session.progress))


@app.command()
def rerank(
    export_clean: Annotated[bool, Option("--export-clean", help="Also write the clean data set.")] = False,
    out: opt.Out = None,
    rank_by: opt.Ranking = RerankSettings.rank_by,
    threshold: opt.Threshold = RerankSettings.threshold,
    top: opt.Top = None,
    move_misfiled: opt.MoveMisfiled = False,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Rank and cut each category into the manifest."""
    settings = RerankSettings(rank_by=rank_by, threshold=threshold, top=top, move_misfiled=move_misfiled)
    session = Session(workspace, json)
    result = api.rerank(workspace, settings, progress=session.progress)
    export = api.export_clean(workspace, out, progress=session.progress) if export_clean or out else None
    session.finish(result, export=export)


@report.command("map")
def report_map(
    truth: opt.Truth = None,
    seed: opt.Seed = 0,
    device: opt.Device = TrainSettings.device,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Mean average precision of the ranking: by your verdicts, or else on planted noise."""
    session = Session(workspace, json)
    session.finish(api.report_map(workspace, truth, seed=seed, device=device, progress=session.progress))


@report.command("accuracy")
def report_accuracy(
    device: opt.Device = TrainSettings.device,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Accuracy of the trained classifier on the pictures imported --as test."""
    session = Session(workspace, json)
    session.finish(api.report_accuracy(workspace, device=device, progress=session.progress))


@app.command()
def status(workspace: opt.Workspace = opt.DEFAULT_WORKSPACE, json: opt.Json = False) -> None:
    """Counts by category and by fate, and what to run next."""
    Session(workspace, json).finish(api.status(workspace))


@app.command()
def run(
    inputs: Annotated[
        list[str],
        Argument(metavar="FILE|NAME...|FOLDER", help="Names or lists to crawl; pictures to import."),
    ],
    source: opt.Source = CrawlSettings.source,
    endpoint: opt.Endpoint = None,
    per_category: opt.PerCategory = CrawlSettings.per_category,
    contact: opt.Contact = None,
    allow_private: opt.AllowPrivate = False,
    backbone: opt.Backbone = TrainSettings.backbone,
    device: opt.Device = TrainSettings.device,
    seed: opt.Seed = TrainSettings.seed,
    unwanted: opt.Unwanted = None,
    no_unwanted: opt.NoUnwanted = False,
    threshold: opt.Threshold = RerankSettings.threshold,
    top: opt.Top = None,
    out: opt.Out = None,
    truth: opt.Truth = None,
    workspace: opt.Workspace = opt.DEFAULT_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Do every stage in one go. Run again, it does only what is left."""
    phrases = tuple(unwanted or ())
    training = TrainSettings(
        backbone=backbone, device=device, seed=seed, unwanted=phrases, builtin_unwanted=not no_unwanted
    )
    cutting = RerankSettings(threshold=threshold, top=top)
    session = Session(workspace, json)

    def work(web: WebSettings) -> object:
        crawling = CrawlSettings(source=source, endpoint=endpoint, per_category=per_category, web=web)
        return api.run(workspace, inputs, crawling, training, cutting, out=out, truth=truth, progress=session.progress)

    session.finish(session.on_the_web(work, contact, allow_private))


@app.command()
def demo(
    backbone: opt.Backbone = TrainSettings.backbone,
    device: opt.Device = TrainSettings.device,
    workspace: opt.Workspace = opt.DEMO_WORKSPACE,
    json: opt.Json = False,
) -> None:
    """Run the whole job on a small drawn collection. Needs no search service, key or data."""
    session = Session(workspace, json)
    result = api.demo(workspace, TrainSettings(backbone=backbone, device=device), progress=session.progress)
    session.finish(result, closing="These are drawings: the figures say nothing about photos.")
