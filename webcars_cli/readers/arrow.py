"""Parquet files and Arrow tables as records, with Hugging Face's class labels spelt out."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from .text import require_file

Record = dict[str, Any]


def picture_column(schema: Any) -> str | None:
    """Return the first column of pictures: Hugging Face's bytes and path, or plain bytes."""
    import pyarrow as pa

    def holds_bytes(kind: Any) -> bool:
        return kind in (pa.binary(), pa.large_binary()) or (pa.types.is_struct(kind) and "bytes" in kind.names)

    return next((column.name for column in schema if holds_bytes(column.type)), None)


def parquet_holds_pictures(path: Path) -> bool:
    with _opened(path) as file:
        return picture_column(file.schema_arrow) is not None


def parquet_records(path: Path, *, with_pictures: bool = False) -> Iterator[Record]:
    with _opened(path) as file:
        schema = file.schema_arrow
        columns = _wanted_columns(schema, with_pictures)
        yield from _spelt_out(
            file.iter_batches(64 if with_pictures else 4096, columns=columns, use_threads=False), schema
        )


def arrow_records(batches: Iterable[Any], schema: Any) -> Iterator[Record]:
    columns = _wanted_columns(schema, with_pictures=True)
    return _spelt_out((batch.select(columns) for batch in batches), schema)


def _wanted_columns(schema: Any, with_pictures: bool) -> list[str]:
    """Return the columns of text, numbers and truth values, after that of the pictures if it is wanted."""
    from pyarrow import types

    odd = types.is_nested, types.is_binary, types.is_large_binary
    plain = [column.name for column in schema if not any(is_odd(column.type) for is_odd in odd)]
    return [pictures, *plain] if with_pictures and (pictures := picture_column(schema)) else plain


def _spelt_out(batches: Iterable[Any], schema: Any) -> Iterator[Record]:
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    labels = {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names")
    }
    for batch in batches:
        for record in batch.to_pylist():
            yield record | {column: names.get(record[column]) for column, names in labels.items() if column in record}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    require_file(path)
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (ArrowException, json.JSONDecodeError) as error:
        raise InputError(f"{path} cannot be read as parquet, and may be damaged: {error}") from error
