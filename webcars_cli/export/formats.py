"""The layouts that an export can take. Each writer is given one split's images, and sets every row's `path`."""

import io
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..choices import Format
from ..parallel import in_blocks
from ..writers.csv_file import writing_csv

SHARD_BYTES = 500 * 2**20
_ROW_GROUP = 100
_TEXT = ("category", "sha256", "origin", "page_url", "license", "author")


class Sample(NamedTuple):
    row: dict[str, Any]
    name: str
    data: bytes


class Split(NamedTuple):
    root: Path
    name: str
    is_only: bool
    categories: list[str]  # by label
    folders: list[str]


def _folders(split: Split, samples: Iterable[Sample]) -> str:
    prefix = "" if split.is_only else f"{split.name}/"
    made = set()  # only as they are needed: ImageFolder refuses empty folders
    for row, name, data in samples:
        if (folder := prefix + split.folders[row["label"]]) not in made:
            (split.root / folder).mkdir(parents=True)
            made.add(folder)
        row["path"] = f"{folder}/{name}"
        (split.root / row["path"]).write_bytes(data)
    return f"{prefix}*/*"


def _csv(split: Split, samples: Iterable[Sample]) -> str:
    (split.root / split.name).mkdir()
    with writing_csv(split.root / split.name / "metadata.csv", ("file_name", "label", "category")) as write:
        for row, name, data in samples:
            row["path"] = f"{split.name}/{name}"
            (split.root / row["path"]).write_bytes(data)
            write(row)
    return f"{split.name}/*"


def _parquet(split: Split, samples: Iterable[Sample]) -> str:
    import pyarrow as pa
    from pyarrow import parquet

    # Hugging Face's datasets reads these from the schema, and then decodes the images and names the labels.
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": split.categories}}
    columns = [("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())])), ("label", pa.int64())]
    columns += [*((name, pa.string()) for name in _TEXT), ("score", pa.float64())]
    schema = pa.schema(columns, {"huggingface": json.dumps({"info": {"features": features}})})
    for shard, held in _shards(split, "parquet", samples):
        with parquet.ParquetWriter(shard, schema) as file:
            for block in in_blocks(held, _ROW_GROUP):
                rows = [{**row, "image": {"bytes": data, "path": name}} for row, name, data in block]
                file.write_table(pa.Table.from_pylist(rows, schema))
    return f"{split.name}-*.parquet"


def _webdataset(split: Split, samples: Iterable[Sample]) -> str:
    for shard, held in _shards(split, "tar", samples):
        with tarfile.open(shard, "w") as tar:
            for row, name, data in held:
                about = {**{column: row[column] or "" for column in _TEXT}, "score": row["score"], "file_name": name}
                key = row["sha256"]  # a key may hold no dot, so the name goes in the description
                row["path"] = f"{shard.name}/{key}.jpg"
                parts = {
                    f"{key}.jpg": data,
                    f"{key}.cls": b"%d" % row["label"],
                    f"{key}.json": json.dumps(about).encode(),
                }
                for member, content in parts.items():
                    header = tarfile.TarInfo(member)
                    header.size = len(content)
                    tar.addfile(header, io.BytesIO(content))
    return f"{split.name}-*.tar"


def _shards(split: Split, extension: str, samples: Iterable[Sample]) -> Iterator[tuple[Path, Iterator[Sample]]]:
    remaining = iter(samples)

    def fill(first: Sample, shard: str) -> Iterator[Sample]:
        size = 0
        for sample in chain([first], remaining):
            sample.row["path"] = f"{shard}/{sample.name}"
            yield sample
            if (size := size + len(sample.data)) >= SHARD_BYTES:
                return

    for number, first in enumerate(remaining):
        shard = f"{split.name}-{number:06}.{extension}"
        yield split.root / shard, fill(first, shard)


# Each returns the pattern of the files that it wrote.
WRITERS: dict[Format, Callable[[Split, Iterable[Sample]], str]] = {
    Format.FOLDER: _folders,
    Format.CSV: _csv,
    Format.PARQUET: _parquet,
    Format.WEBDATASET: _webdataset,
}
