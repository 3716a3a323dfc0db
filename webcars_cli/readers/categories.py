"""What to crawl: names typed as arguments, a list of names, or a table of names and queries."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError
from ..records import WIKI_CATEGORY, Category
from .name_lists import read_name_list
from .rows import category_name
from .tables import load_rows, several_sheets
from .text import read_table_file, texts_of

Names = str | Path | Iterable[str | Path | Category]

MAX_CATEGORIES = 50_000

_FILE_LIKE = re.compile(
    r"\.(txt|text|csv|tsv|list|lst|xls[xmb]?|ods|jsonl?|ndjson|parquet|md|zip|tar|tgz|gz)$|^(\.{0,2}|~)[/\\]|^[a-z]:\\|/$",
    re.I,
)


def as_list(names: Names) -> list[str | Path | Category]:
    return [names] if isinstance(names, str | Path) else list(names)


def read_categories(arguments: Iterable[str | Path | Category], templates: Sequence[str] = ()) -> list[Category]:
    """Merge files and names. A category with no query is searched for by its name, in each of `templates`."""
    merged: dict[str, Category] = {}
    for argument in arguments:
        for category in _read_argument(argument):
            earlier = merged.get(category.name, Category(category.name))
            queries = dict.fromkeys((*earlier.queries, *(category.queries or _queries(category.name, templates))))
            description = earlier.description or category.description
            merged[category.name] = Category(category.name, tuple(queries), description)
    if not 0 < len(merged) <= MAX_CATEGORIES:
        raise InputError(f"Give between 1 and {MAX_CATEGORIES:,} category names; found {len(merged):,}.")
    return list(merged.values())


def _queries(name: str, templates: Sequence[str]) -> list[str]:
    if name.startswith(WIKI_CATEGORY) or not templates:
        return [name]
    return [template.replace("{}", name) for template in templates]


def _read_argument(argument: str | Path | Category) -> list[Category]:
    if isinstance(argument, Category):
        return [Category(category_name(argument.name, "Category"), argument.queries, argument.description)]
    if isinstance(argument, str) and not _FILE_LIKE.search(argument) and not os.path.isfile(argument):
        return [Category(category_name(argument, "Argument"))]
    path = Path(argument)
    if (rows := load_rows(path)) is None:
        if len(sheets := texts_of(read_table_file(path), path)) > 1:
            raise several_sheets(path, sheets)
        rows = read_name_list("".join(sheets.values()), path)
    return [
        Category(row.category, (query,) if (query := row.words("query")) else (), row.words("description"))
        for row in rows
    ]
