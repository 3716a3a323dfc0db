"""A list with one name a line, less what people put around the names: a title, a header, numbers or bullets."""

import re
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .columns import CATEGORY_HEADERS, KEY_COLUMN, column_name
from .rows import TableRow
from .tables import SEPARATORS

_CELL_BREAK = re.compile(r"\t|[,;|](?! )")
_COMMENT = re.compile(r"#+ |sep=.?$")
_TITLE = re.compile(
    r":$|\b(list|categories|classes|labels|names|export(ed)?|data ?set|sheet|table|report|generated)\b", re.I
)
_NUMBERED = re.compile(r"\(?(\d+)(?:[.):]\s+|[.)](?=\D)|\s*[,;|\t]\s*|\s+[-\u2013]\s+)(?=\S)")
_SPACED = re.compile(r"(\d+) +(?=\S)")  # also how `1 Series` starts, so it needs a longer run
_LEAST_SPACED = 10
# Also a check box, a letter, or the WordNet id that ImageNet's lists start with.
_BULLET = re.compile(r"(?:[-*+\u2013] +(?:\[[ x]\] +)?|[a-z]\) +|n\d{8}\s+|[\u2022\u00b7\u25cf]\s*)(?=\S)")
_SURELY_NAMES = 3  # lines: so many above the word `Category` are no title


class _Line(NamedTuple):
    number: int
    text: str


def read_name_list(text: str, path: Path) -> list[TableRow]:
    if re.fullmatch(r"\s*\[\s*'.*['\"],?\s*\]\s*", text, re.S):  # as Python prints a list
        text = "\n".join(found[2] for found in re.finditer(r"""(['"])(.*?)\1""", text))
    # A spreadsheet pads a lone column with separators, and quotes names that hold a comma.
    stripped = (_Line(n, line.strip(SEPARATORS + " \u00a0\ufeff")) for n, line in enumerate(text.splitlines(), 1))
    lines = [line for line in stripped if line.text not in ("", '""') and not _COMMENT.match(line.text)]
    below = _below_header(lines, path)
    names = _less_markers(lines if below is None else below)
    if below is None and len(names) > 1 and all(_CELL_BREAK.search(line.text) for line in names):
        raise InputError(f"{path} looks like a table, but no column is named '{KEY_COLUMN}'. Give one that header.")
    if below is None and len(names) == 1 and len(re.findall(r"[,;|\t]", names[0].text)) > 1:
        raise InputError(f"{path} seems to have several names on one line. Put each on a line of its own.")
    return [TableRow(path, number, {KEY_COLUMN: _unquoted(name)}) for number, name in names]


def _below_header(lines: list[_Line], path: Path) -> list[_Line] | None:
    """Return the lines under a header such as `Categories`, or None if there is none."""
    at = next((n for n, line in enumerate(lines) if column_name(_unquoted(line.text)) in CATEGORY_HEADERS), None)
    if at is None or (at and at + 1 == len(lines)):
        return None
    above, header, below = lines[:at], lines[at], lines[at + 1 :]
    is_set_apart = 0 < at < _SURELY_NAMES and header.number - above[-1].number > below[0].number - header.number
    if not above or is_set_apart or (at < _SURELY_NAMES and _TITLE.search(above[0].text)):
        return [line for line in below if line.text != header.text]  # lists that were joined repeat it
    if at < _SURELY_NAMES and column_name(header.text).startswith("categor"):
        raise InputError(
            f"{path}, line {header.number}: '{header.text}' may be a header under a title, or one of the names. "
            "If it is a header, start the lines above it with '# '. If it is a name, put it last."
        )
    return None


def _less_markers(lines: list[_Line]) -> list[_Line]:
    """Return the lines less their numbers or bullets, if most have them. A lone `1. FC Köln` is a name."""
    starts_at_zero = bool(lines) and lines[0].text.startswith("0 ")
    for marker, least in ((_NUMBERED, 2), (_SPACED, 2 if starts_at_zero else _LEAST_SPACED), (_BULLET, 2)):
        found = [marker.match(line.text) for line in lines]
        marks = [match for match in found if match]
        numbers = [int(match[1]) for match in marks if marker.groups]
        counts_up = not numbers or (numbers[0] <= 1 and len(set(numbers)) > len(numbers) / 2 and len(set(numbers)) > 1)
        is_varied = len({match.string[match.end() :] for match in marks}) > len(marks) / 2
        if len(marks) >= max(least, len(lines) / 2) and counts_up and is_varied:
            start = found.index(marks[0])  # what stands above it is a title
            return [
                line._replace(text=line.text[match.end() :] if match else line.text)
                for line, match in zip(lines[start:], found[start:], strict=True)
                if match or not line.text.rstrip("*").endswith(":")
            ]
    has_title = len(lines) > 1 and (
        lines[0].text.endswith(":") or (_TITLE.search(lines[0].text) and lines[1].number > lines[0].number + 1)
    )
    return lines[1:] if has_title else lines


def _unquoted(line: str) -> str:
    if bold := re.fullmatch(r"\*\*(.+?):?\*\*(?::.*| +[-\u2013\u2014(].*)?", line):
        return bold[1]
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")+"', line) else line
