"""The commands. Each tidies its flags, makes a library call and prints the result."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import webcars_cli as api

from ..choices import REMEMBERING, RUN, Role, Stage
from ..settings import (
    USUAL_FOLDER,
    CrawlSettings,
    ExperimentSettings,
    ExportSettings,
    RerankSettings,
    TrainSettings,
    WebSettings,
)
from . import flags_in_force, summaries
from . import options as opt
from .binding import with_flags
from .session import DemoSession, Session

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
report = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure the ranking or the classifier.")
app.add_typer(report, name="report")
flags = with_flags(opt.GROUPS)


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
@flags
def crawl(
    categories: Annotated[list[str], Argument(metavar="FILE|NAME...", help="Names, or files that list them.")],
    typed: opt.CrawlFlags,
    web: opt.WebFlags,
    session: Session,
) -> None:
    """Search for each category and download the pictures."""
    settings = CrawlSettings.from_flags(typed | web)
    if not settings.negatives:
        settings = settings.filtered_as(RerankSettings(**session.remembered(Stage.RERANK)))

    def work(web: WebSettings) -> Any:
        return api.crawl(session.workspace, categories, replace(settings, web=web), progress=session.progress)

    session.finish(session.on_the_web(work, settings.web), summaries.collected, settings_of=[Stage.RERANK])


@app.command("import")
@flags
def import_(
    path: Annotated[Path, Argument(help="Category folders, a table of paths or URLs, or img2dataset's output.")],
    web: opt.WebFlags,
    session: Session,
    role: Annotated[Role, Option("--as", case_sensitive=False, help="What the pictures are for.")] = Role.TRAIN,
) -> None:
    """Take in pictures that you already have."""

    def work(web: WebSettings) -> Any:
        return api.import_pictures(session.workspace, path, role, web, progress=session.progress)

    session.finish(session.on_the_web(work, WebSettings(**web)), summaries.collected)


@app.command()
@flags
def dedupe(
    session: Session,
    against: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Also exclude what is in ImageNet or another reference. Repeatable; remembered."),
    ] = None,
    forget: Annotated[list[Path] | None, Option(metavar="PATH", help="Stop checking against this one.")] = None,
) -> None:
    """Group copies, and exclude what is in a reference or the test set."""
    session.finish(
        api.dedupe(session.workspace, against or (), forget=forget or (), progress=session.progress), summaries.dedupe
    )


@app.command()
@flags
def train(typed: opt.TrainFlags, session: Session, reset: opt.Reset = False) -> None:
    """Fit the noise-robust model, and score every picture. Flags are remembered."""
    settings = flags_in_force.train_settings(typed, session.remembered(Stage.TRAIN, reset=reset, typed=typed))
    session.finish(
        api.train(session.workspace, settings, progress=session.progress), summaries.train, settings_of=[Stage.TRAIN]
    )


@app.command()
@flags
def rerank(
    typed: opt.CutFlags,
    filters: opt.FilterFlags,
    exporting: opt.ExportFlags,
    session: Session,
    export_clean: Annotated[bool, Option("--export-clean", help="Then export. Its flags imply this.")] = False,
    out: opt.Out = None,
    force: opt.Force = False,
    reset: opt.Reset = False,
) -> None:
    """Rank and cut each category into the manifest. Flags are remembered."""
    settings = RerankSettings(**session.remembered(Stage.RERANK, reset=reset) | typed | filters)
    target = _export_target(session, exporting, out, reset) if export_clean or exporting or out or force else None
    result = api.rerank(session.workspace, settings, progress=session.progress)
    exported = target and api.export_clean(session.workspace, *target, force=force, progress=session.progress)
    summary = partial(summaries.rerank, exported=exported)
    session.finish(result, summary, [Stage.RERANK, Stage.EXPORT] if target else [Stage.RERANK], export=exported)


@app.command()
@flags
def export(
    typed: opt.ExportFlags, session: Session, out: opt.Out = None, force: opt.Force = False, reset: opt.Reset = False
) -> None:
    """Write the manifest as it stands as a data set. Flags are remembered."""
    target = _export_target(session, typed, out, reset)
    result = api.export_clean(session.workspace, *target, force=force, progress=session.progress)
    session.finish(result, summaries.export, settings_of=[Stage.RERANK, Stage.EXPORT])


def _export_target(
    session: Session, typed: opt.ExportFlags, out: Path | None, reset: bool
) -> tuple[Path, ExportSettings]:
    in_force = session.remembered(Stage.EXPORT, reset=reset) | typed
    usual = session.workspace / in_force.pop("out", USUAL_FOLDER)
    return out or usual, ExportSettings(**in_force)


@report.command("map")
@flags
def report_map(session: Session, truth: opt.Truth = None, seed: opt.Seed = 0, device: opt.Device = "auto") -> None:
    """Mean average precision of the ranking: by your verdicts or audit, or else on planted noise."""
    session.finish(
        api.report_map(session.workspace, truth, seed=seed, device=device, progress=session.progress),
        summaries.map_report,
    )


@report.command("accuracy")
@flags
def report_accuracy(session: Session, device: opt.Device = "auto") -> None:
    """Accuracy of the trained classifier on the pictures imported --as test."""
    session.finish(api.report_accuracy(session.workspace, device=device, progress=session.progress), summaries.accuracy)


@report.command("html")
@flags
def report_html(
    session: Session,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write it here, not to report/ in the workspace.")] = None,
    truth: opt.Truth = None,
    device: opt.Device = "auto",
) -> None:
    """Write a page to look at: galleries, heat maps, copies and plots. It opens offline."""
    session.show(
        api.report_html(session.workspace, out, truth, device=device, progress=session.progress), summaries.html
    )


@report.command("experiments")
@flags
def report_experiments(design: ExperimentSettings, typed: opt.TrainFlags, session: Session) -> None:
    """Run the paper's experiments: six variants and several group sizes, with planted or real noise."""
    training = flags_in_force.train_settings(typed, {})
    session.show(
        api.report_experiments(session.workspace, design, training, progress=session.progress), summaries.experiments
    )


@app.command()
@flags
def review(
    session: Session,
    audit: Annotated[bool, Option("--audit", help="Judge a random sample, blind, to measure the result.")] = False,
    port: Annotated[int | None, Option(metavar="N", help="Listen here. 0 takes any free port.")] = None,
    browser: Annotated[bool, Option(" /--no-browser", help="Only print the address.", show_default=False)] = True,
    import_: Annotated[
        Path | None,
        Option("--import", metavar="PATH", help="Take in a table of marks, or an export's deletions, and stop."),
    ] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write the marks as CSV, and stop.")] = None,
) -> None:
    """Correct verdicts, or audit the result, on a local page."""
    if import_ and export:
        raise typer.BadParameter("Give --import or --export, not both.")
    if import_:
        session.finish(
            api.import_marks(session.workspace, import_, audit=audit, progress=session.progress), summaries.marks
        )
    elif export:
        session.show(api.export_marks(session.workspace, export), summaries.marks)
    else:
        with api.review(session.workspace, audit=audit, port=port) as page:
            session.show(page, summaries.review)
            session.wait_at(page.url, browser)


@app.command()
@flags
def predict(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Pictures, or folders of them.")],
    session: Session,
    top: Annotated[int, Option("--top", "--top-k", metavar="K", help="Categories to list for each picture.")] = 3,
    device: opt.Device = "auto",
) -> None:
    """Classify new pictures with the trained model."""
    session.show(
        api.predict(session.workspace, paths, top=top, device=device, progress=session.progress), summaries.predictions
    )


@app.command()
@flags
def status(session: Session) -> None:
    """Counts by category and by fate, and what to run next."""
    session.finish(api.status(session.workspace), summaries.status, settings_of=REMEMBERING)


@app.command()
@flags
def run(
    inputs: Annotated[
        list[str], Argument(metavar="FILE|NAME...|FOLDER", help="Names or lists to crawl; pictures to import.")
    ],
    crawling: opt.CrawlFlags,
    web: opt.WebFlags,
    training: opt.TrainFlags,
    cutting: opt.CutFlags,
    exporting: opt.ExportFlags,
    session: Session,
    out: opt.Out = None,
    truth: opt.Truth = None,
    force: opt.Force = False,
    reset: opt.Reset = False,
) -> None:
    """Do every stage in one go. Run again, it does only what is left. Flags are remembered."""
    remembered = partial(session.remembered, reset=reset)
    crawl = CrawlSettings.from_flags(remembered(RUN, typed=crawling | web) | crawling | web)
    train = flags_in_force.train_settings(training, remembered(Stage.TRAIN, typed=training))
    cut = RerankSettings(**remembered(Stage.RERANK) | cutting)
    folder, export = _export_target(session, exporting, out, reset)
    further: dict[str, Any] = {"out": folder, "truth": truth, "reset": reset, "force": force}

    def work(web: WebSettings) -> Any:
        settings = replace(crawl, web=web), train, cut, export
        return api.run(session.workspace, inputs, *settings, **further, progress=session.progress)

    session.finish(session.on_the_web(work, crawl.web), summaries.run, settings_of=REMEMBERING)


@app.command()
@flags
def demo(
    session: DemoSession, backbone: opt.BackboneName = TrainSettings.backbone, device: opt.Device = "auto"
) -> None:
    """Run the whole job on a small drawn collection. Needs no search service, key or data."""
    result = api.demo(session.workspace, TrainSettings(backbone=backbone, device=device), progress=session.progress)
    session.finish(result, summaries.demo)
