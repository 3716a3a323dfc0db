"""Each image's flaws. Most have none, and so no row."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlite_utils import Database

from ..reasons import SHAPE_FLAWS, Reason
from .copies import in_groups
from .runs import bump_revision

TINY_SIDE = 64  # px
TINY_SHARE = 0.4  # of the usual shorter side, so that a set of thumbnails is not all flawed
ODD_RATIO = 3  # of the longer side to the shorter


def add_flaws(db: Database, found: Collection[tuple[str, str]]) -> None:
    """Record (sha256, flaw) pairs. Call it in a transaction."""
    if found:
        db.conn.executemany("insert into flaws values (?, ?) on conflict do nothing", found)
        bump_revision(db, "flaws")


def measure_shapes(db: Database) -> None:
    """Flag the hashed images that are tiny or of an odd shape, where that is not how most of them are."""
    in_use = "exists (select 1 from candidates where sha256 = images.sha256 and +role in ('train', 'test'))"
    side, ratio = "min(width, height)", "1.0 * max(width, height) / min(width, height)"
    shapes = db.execute(f"select {side}, {ratio} from images where {in_use}").fetchall() or [(0, 0)]
    usual_side, usual_ratio = (sorted(column)[len(shapes) // 2] for column in zip(*shapes, strict=True))
    found = db.execute(
        f"""select sha256, '{Reason.TINY}' from images where {side} < ? and {in_use} union all
        select sha256, '{Reason.ODD_SHAPE}' from images where {ratio} > ? and {in_use}""",
        [min(TINY_SIDE, TINY_SHARE * usual_side), max(ODD_RATIO, 2 * usual_ratio * (usual_ratio > 2))],
    )
    _replace(db, SHAPE_FLAWS, found)


def save_watermarks(db: Database, leaders: Iterable[str]) -> None:
    """Flag these copy groups, and no others. Only a leader is embedded, so its copies share its flaw."""
    among, values = in_groups(list(leaders))
    _replace(
        db, [Reason.WATERMARK], db.execute(f"select sha256, '{Reason.WATERMARK}' from copies where {among}", values)
    )


def flaws_by_image(db: Database, copy_groups: Collection[str] | None = None) -> dict[str, tuple[str, ...]]:
    among, values = in_groups(copy_groups)
    found: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for sha256, flaw in db.execute(f"select sha256, flaw from flaws where {among}", values):
        found[sha256] += (flaw,)
    return dict(found)


def count_flaws(db: Database) -> dict[str, int]:
    """Return how many training rows have each flaw."""
    query = """select flaw, count(*) from flaws cross join candidates using (sha256) where role = 'train'
        group by 1 order by 2 desc, 1"""
    return dict(db.execute(query).fetchall())


def _replace(db: Database, kinds: Sequence[str], found: Iterable[tuple[str, str]]) -> None:
    now, before = set(found), {row for row in db.execute("select sha256, flaw from flaws") if row[1] in kinds}
    if now != before:
        db.conn.executemany("delete from flaws where (sha256, flaw) = (?, ?)", before - now)
        db.conn.executemany("insert into flaws values (?, ?)", now - before)
        bump_revision(db, "flaws")
