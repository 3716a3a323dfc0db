"""The report's row and galleries for each category, counted from the manifest."""

from dataclasses import dataclass

from sqlite_utils import Database

from ..choices import Role, Stage
from ..flags import Flag, neediest_first
from ..settings import RerankSettings
from ..store import candidates, gallery, manifest
from ..store.runs import last_run
from .layout import Tile, tiles

THUMBNAILS = 20_000  # in all, shared among the categories
LEAST_IN_GALLERY, MOST_IN_GALLERY, IN_STRIP = 40, 2000, 8


@dataclass(frozen=True)
class CategoryView:
    name: str
    file: str
    offered: int  # dead links and copies too; a moved image counts where it is now
    kept: int
    moved: int
    junk_share: float | None
    flags: list[tuple[str, int]]  # each with its need of attention
    average_precision: float | None
    has_dropped: bool
    tiles: list[Tile]
    strip: list[Tile]


def describe_categories(db: Database, precisions: dict[str, float]) -> list[CategoryView]:
    """Return every category, the neediest first."""
    cut, outcomes = last_run(db, Stage.RERANK), manifest.outcomes(db)
    assert cut is not None
    summaries = {summary["category"]: summary for summary in cut.result["categories"]}
    room = min(max(THUMBNAILS // len(summaries), LEAST_IN_GALLERY), MOST_IN_GALLERY)

    def view(number: int, name: str) -> CategoryView:
        summary = summaries.get(name, {"junk_share": None, "flags": [Flag.NO_PICTURES.value]})
        cards, counts = gallery.in_category(db, name), outcomes[Role.TRAIN, name]
        sides = [card for card in cards if card.kept], [card for card in cards if not card.kept]
        return CategoryView(
            name=name,
            file=f"category-{number}.html",
            offered=counts.total(),
            kept=counts["kept"],
            moved=sum(card.offered_for != name for card in cards),
            junk_share=summary["junk_share"],
            flags=[(text, Flag.of(text).need) for text in summary["flags"]],
            average_precision=precisions.get(name),
            has_dropped=bool(sides[1]),
            tiles=tiles(*sides, room),
            strip=tiles(*sides, IN_STRIP),
        )

    views = [view(number, category.name) for number, category in enumerate(candidates.list_categories(db), 1)]
    return sorted(views, key=lambda view: neediest_first((text for text, _ in view.flags), view.junk_share))


def describe_cut(cut: RerankSettings) -> str:
    rules = [f"a score of {cut.threshold:g} or more, or your mark"]
    rules += [f"a place among its category's best {cut.top:,}"] if cut.top else []
    rules += [f"one of the licences {', '.join(cut.licenses)}"] if cut.licenses else []
    rules += [f"a shorter side of {cut.min_size:,} px"] if cut.min_size else []
    rules += [f"to be none of {', '.join(cut.drop)}"] if cut.drop else []
    return f"To be kept, a picture needs {'; '.join(rules)}.{' Misfiled pictures are moved.' * cut.move_misfiled}"
