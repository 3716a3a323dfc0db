"""A file's bytes as text, in whichever encoding or workbook it was saved."""

import csv
import io
import re
from pathlib import Path
from typing import Any

from ..errors import InputError

MAX_TABLE_BYTES = 2**30
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What editors and spreadsheets save. A short list would be mistaken for the rare encodings, were they allowed.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs", "cp932", "cp949"),
    *("cp874", "mac-roman", *(f"cp{page}" for page in range(1250, 1257))),
)


def decode(data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8", errors="replace")


def require_file(path: Path) -> None:
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")


def read_table_file(path: Path) -> bytes:
    require_file(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20:,} MB. Split it.")
    return path.read_bytes()


def texts_of(data: bytes, path: Path) -> dict[str, str]:
    """Return each visible sheet that is not empty as tab-separated text, by name. A text file is one sheet."""
    if path.suffix.lower() in WORKBOOKS and data.startswith((b"PK", b"\xd0\xcf")):
        return _sheets(data, path) or {"": ""}
    if "\0" in (text := decode(data)) or text.startswith("{\\rtf"):
        raise InputError(f"{path} is not a text file. Save it as CSV or as plain text.")
    return {"": re.sub(r"^```.*$", "", text, flags=re.MULTILINE)}  # the fence of a list pasted from a chat or a README


def cell_text(value: object) -> str:
    """Return a value as a spreadsheet shows it: 911, not 911.0."""
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).encode(errors="replace").decode().strip()


def _sheets(data: bytes, path: Path) -> dict[str, str]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
                rows = _rows(workbook, sheet.name, has_merges=path.suffix.lower() != ".ods")
                cells = ([" ".join(cell_text(cell).splitlines()) for cell in row] for row in rows)
                csv.writer(text := io.StringIO(), delimiter="\t").writerows(cells)
                sheets[sheet.name] = text.getvalue()
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, with no password.") from error
    return {name: text for name, text in sheets.items() if text.strip('\t\r\n"')}


def _rows(workbook: Any, name: str, *, has_merges: bool) -> list[list[object]]:
    """Return the sheet's rows. A cell that is merged down several rows holds for each of them."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (has_merges and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows
