"""img2dataset's output, as folders of files or as WebDataset tars: each image beside a JSON file about it."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..choices import Role
from ..errors import InputError, Rejected
from ..imaging.decode import named_as_image
from ..reasons import Reason
from ..records import Candidate
from .archives import TARS, Member, members
from .tables import category_name, cells_of, parquet_records


def find_shards(path: Path) -> list[Path]:
    """Return the shards if `path` is a tar, a folder that img2dataset wrote, or a folder of tars alone."""
    if not path.is_dir():
        return [path.resolve()] if path.is_file() and path.name.lower().endswith(TARS) else []
    entries = sorted(entry for entry in path.resolve().iterdir() if not entry.name.startswith("."))
    folders, tars = [e for e in entries if e.is_dir()], [e for e in entries if e.name.lower().endswith(TARS)]
    numbered = [folder for folder in folders if folder.name.isdecimal() and any(folder.glob(f"{folder.name}*.json"))]
    if folders and len(numbered) == len(folders):
        return numbered
    return [] if folders or any(named_as_image(entry.name) for entry in entries) else tars


def read_shard(shard: Path, role: Role) -> Iterator[tuple[Candidate, bytes | Rejected]]:
    files = (Member(f.name, f.read_bytes) for f in sorted(shard.iterdir())) if shard.is_dir() else members(shard)
    for key, sample in groupby(files, lambda member: member.name.rpartition(".")[0]):
        parts = {member.name: member.read() for member in sample}
        for name in filter(named_as_image, parts):
            try:
                about = dict(json.loads(parts.get(f"{key}.json", b"{}")))
            except (ValueError, TypeError) as error:
                raise InputError(f"{shard}/{key}.json is not a JSON object.") from error
            yield _candidate(about, f"{shard}/{name}", role), parts[name]
    if (log := shard.with_suffix(".parquet")).is_file():
        for about in parquet_records(log):
            if about.get("status") not in (None, "success") and about.get("url"):
                failure = Rejected(Reason.NOT_DOWNLOADED, str(about.get("error_message")))
                yield _candidate(about, str(log), role), failure


def _candidate(about: dict[str, Any], place: str, role: Role) -> Candidate:
    cells = {column: cell for column, cell in cells_of(about).items() if cell}
    category = cells.get("category") or cells.get("caption") or ("negative" if role is Role.NEGATIVE else None)
    if category is None:
        raise InputError(
            f"{place} has no category. Run img2dataset with --save_additional_columns '[\"category\"]', "
            "or unpack an archive of category folders."
        )
    credit = {column: cells.get(column) for column in ("page_url", "license", "author")}
    return Candidate(category_name(category, place), cells.get("url", place), "img2dataset", **credit)  # type: ignore[arg-type]
