"""A folder: of pictures, of shards, or of archives."""

import os
from itertools import chain
from pathlib import Path

from ...errors import InputError
from ...imaging.decode import MAX_BYTES, looks_like_image
from ..archives import Parts, kind_named
from ..local import walk_files
from .offering import Offering, Request
from .packs import read_packs
from .shards import folder_shards, read_shard
from .trees import MOST_TABLES, file_tree, is_metadata, is_table

_OUR_OUTPUT = (".webcars-export.json", ".webcars-report.json", "webcars.db")
_COVER_PICTURES = 10  # so few, beside archives that dwarf them, are only a README's


def read_folder(root: Path, request: Request) -> Offering:
    if shards := folder_shards(root):
        return Offering(packed=chain.from_iterable(read_shard(shard, None, request) for shard in shards), packs=shards)
    offering, origins, others = Offering(), dict[Parts, str](), list[Path]()
    unread: dict[str, str] = {}
    ours: tuple[str, ...] = ()
    for directory, names in walk_files(root, skip=request.workspace, unread=unread):
        folder, prefix = Path(directory).relative_to(root).parts, directory + os.sep
        if folder and any(os.path.exists(prefix + name) for name in _OUR_OUTPUT):
            ours += (prefix,)
        for name in () if prefix.startswith(ours) else names:
            if looks_like_image(prefix + name):
                origins[(*folder, name)] = prefix + name
            else:
                others.append(Path(prefix + name))
    offering.out_of_reach = list(unread)
    offering.passed_over.update([*unread.values(), *["folders that webcars wrote"] * len(ours)])
    archives = [path for path in others if kind_named(path.name)]
    if archives and len(origins) <= _COVER_PICTURES and _size(archives) > 10 * _size(list(origins.values())):
        offering.unfiled, offering.packs = len(origins), archives
        offering.packed = read_packs(archives, root, request, offering)
        return offering
    if not origins:
        raise InputError(f"There are no pictures under {root}.")
    tables = sorted((path for path in others if is_table(path.name)), key=lambda path: len(path.parts))
    read = {
        path
        for n, path in enumerate(tables)
        if (n < MOST_TABLES and _size([path]) < MAX_BYTES) or is_metadata(path.name)
    }
    contents = {path.relative_to(root).parts: path.read_bytes() for path in sorted(read)}
    offering.passed_over.update(f"{path.suffix.lower() or 'other'} files" for path in others if path not in read)
    offering.listed = list(file_tree(origins, contents, root, "folder", request, offering).values())
    return offering


def _size(files: list[Path] | list[str]) -> int:
    return sum(os.stat(file).st_size for file in files)
