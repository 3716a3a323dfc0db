"""Filing a tree of pictures, on disk or in an archive: by its folders, and by any tables that lie in it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ...records import Candidate
from ..archives import Parts, stem
from ..columns import split_named
from ..local import spelling
from ..rows import TableRow, category_name
from ..tables import parse_rows, require_columns
from ..text import WORKBOOKS, texts_of
from .layout import Filing, read_layout
from .offering import Offering, Request, in_train_spelling, row_candidate

MOST_TABLES = 16  # other than those of `is_metadata`
_OUR_MANIFEST = b"path,category,score,"
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_table(name: str) -> bool:
    """Return whether it may label the pictures. A competition's sample submission has made-up labels."""
    return name.lower().endswith((".csv", ".tsv", ".jsonl", *WORKBOOKS)) and "submission" not in name.lower()


def is_metadata(name: str) -> bool:
    """Return whether it is named as the table that Hugging Face, or our export, puts with the pictures."""
    return name in ("metadata.csv", "metadata.jsonl", "manifest.csv")


def file_tree(
    origins: Mapping[Parts, str],
    tables: Mapping[Parts, bytes],
    root: Path,
    source: str,
    request: Request,
    into: Offering,
) -> dict[Parts, Candidate]:
    """Return a candidate for each picture that has a category, and count the others in `into`."""
    if odd := next((origin for origin in origins.values() if not origin.isascii() and _SURROGATE.search(origin)), None):
        raise InputError(f"The file name {odd!a} is not valid text. Rename it.")
    name = stem(root.name) if root.is_file() else root.name
    layout = read_layout(Counter(parts[:-1] for parts in origins), name, request.known)
    has_categories = len({filing.category for filing in layout.values()} - {None}) > 1
    used = {parts: data for parts, data in tables.items() if is_metadata(parts[-1]) or not has_categories}
    listed = _listed(origins, used, root, source, layout)
    if listed:
        layout = _in_line_with(listed, layout)
        into.notes.append(f"Filed as the tables among the pictures say: {len(listed):,}.")
    for table in tables.keys() - (used if listed else ()):
        into.passed_over[f"{Path(table[-1]).suffix.lower()} files"] += 1
    fallback = None if request.needs_category else name
    filed = {}
    names = {folder: text and category_name(text, str(root.joinpath(*folder))) for folder, (text, _) in layout.items()}
    for parts, origin in origins.items():
        if parts in listed:
            filed[parts] = listed[parts]
        elif category := names[parts[:-1]] or fallback:
            filed[parts] = Candidate(category, origin, source, split=layout[parts[:-1]].split)
    if unfiled := [origin for parts, origin in origins.items() if parts not in filed]:
        into.unfiled += len(unfiled)
        into.notes.append(f"No category could be told for {unfiled[0]}{', nor for others' * (len(unfiled) > 1)}.")
    if not filed:
        raise InputError(
            f"The pictures in {root} are in splits, but in no category folders. Import a table of path and category."
        )
    if not any(split for _, split in layout.values()) and (nested := _nested_like_a_split(layout)):
        into.notes.append(f"'{nested}' was read as a category. If it is a split, import it by itself.")
    return dict(zip(filed, in_train_spelling(filed.values()), strict=True))


def _nested_like_a_split(layout: Mapping[Parts, Filing]) -> str | None:
    """Return a category that is named as a split and holds folders."""
    nested = (name for parts, (name, _) in layout.items() if name and name in parts[:-1])
    return next(filter(split_named, nested), None)


def _listed(
    origins: Mapping[Parts, str], tables: Mapping[Parts, bytes], root: Path, source: str, layout: Mapping[Parts, Filing]
) -> dict[Parts, Candidate]:
    """Return the candidates of the pictures that the tables name, by path or else by a name that only one has."""
    by_name: dict[str, list[Parts]] = defaultdict(list)
    for parts in origins if tables else ():
        for key in {spelling("/".join(parts)), spelling(parts[-1]), spelling(stem(parts[-1]))}:
            by_name[key].append(parts)
    listed: dict[Parts, Candidate] = {}
    ours = {parts: data for parts, data in tables.items() if data.startswith(_OUR_MANIFEST)}
    for table, data in (ours or tables).items():
        rows = list(_rows(data, root.joinpath(*table)))
        is_unsplit = bool(ours) and {row.get("split") for row in rows} == {"train"}  # an export names no other
        for row in rows:
            written = (row.get("path") or row.get("id") or "").replace("\\", "/")
            path = spelling(posixpath.normpath("/".join([*table[:-1], written])))
            found = by_name.get(path) or ([] if ours else by_name.get(spelling(posixpath.basename(written)), []))
            if len(found) == 1 and row.get("category"):
                split = layout[(parts := found[0])[:-1]].split or split_named(stem(table[-1]))
                candidate = row_candidate(row, origins[parts], source, split)
                candidate = candidate._replace(split=None) if is_unsplit else candidate
                if (earlier := listed.setdefault(parts, candidate)).category != candidate.category:
                    raise InputError(
                        f"{row.place} files {written} under '{candidate.category}', and another row under "
                        f"'{earlier.category}'. Import the one table that you mean."
                    )
    return listed


def _rows(data: bytes, path: Path) -> Iterator[TableRow]:
    with suppress(InputError):  # it is some other table
        yield from require_columns(parse_rows(texts_of(data, path), path), path, ("path", "id"))


def _in_line_with(listed: Mapping[Parts, Candidate], layout: Mapping[Parts, Filing]) -> dict[Parts, Filing]:
    """Return the layout for the pictures that no table lists: they share what all the listed ones beside them have."""
    beside: dict[Parts, set[Filing]] = defaultdict(set)
    for parts, candidate in listed.items():
        beside[parts[:-1]].add(Filing(candidate.category, candidate.split))
    has_categories = len({filing.category for filing in layout.values()} - {None}) > 1

    def filing(folder: Parts) -> Filing:
        if not has_categories or len(beside[folder]) > 1:
            return layout[folder]._replace(category=None)
        return next(iter(beside[folder]), layout[folder])

    return {folder: filing(folder) for folder in layout}
