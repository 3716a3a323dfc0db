"""Pictures inside other files: parquet, WebDataset shards, and archives of folders."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import InputError
from ...imaging.decode import named_as_image
from ..archives import PARQUET, TAR, Parts, archive_kind, members, stem
from ..arrow import parquet_holds_pictures, parquet_records
from ..columns import split_named
from .offering import Offering, Packed, Request
from .records import read_pictures
from .shards import SIDECARS, is_shard, read_shard
from .trees import MOST_TABLES, file_tree, is_metadata, is_table

_Place = tuple[Path, Parts, Parts]  # an archive, an archive inside it, and a file inside that


def read_packs(packs: list[Path], root: Path, request: Request, into: Offering) -> Iterator[Packed]:
    """Yield the pictures of one such file, which is then `root`, or of all those in the folder `root`."""
    splits = {pack: _split_of(pack, root) for pack in packs}
    if set(splits.values()) == {"train"} and (root / "manifest.csv").is_file():  # an export names no other
        splits = dict.fromkeys(packs)
    trees = []
    for pack, split in splits.items():
        kind = archive_kind(pack)
        if kind == PARQUET and parquet_holds_pictures(pack):
            yield from read_pictures(parquet_records(pack, with_pictures=True), pack, split, request, into)
        elif kind == TAR and is_shard(pack):
            yield from read_shard(pack, split, request)
        elif kind != PARQUET:
            trees.append(pack)
        elif pack.with_suffix(".tar") not in splits:  # or it is img2dataset's log of that shard
            into.passed_over[".parquet files with no pictures"] += 1
    if trees:
        yield from _read_trees(trees, root, request, into)


def _split_of(pack: Path, root: Path) -> str | None:
    names = [stem(part) for part in pack.relative_to(root).parts]
    return next(filter(None, map(split_named, reversed(names))), None)


def _read_trees(archives: list[Path], root: Path, request: Request, into: Offering) -> Iterator[Packed]:
    """List the archives first, so that nothing is stored from one that is damaged or past a limit."""
    pictures: list[_Place] = []
    tables: dict[_Place, bytes] = {}
    for archive in archives:
        for member in members(archive):
            place, name = (archive, member.within, member.parts), member.parts[-1]
            if named_as_image(name):
                pictures.append(place)
            elif (
                is_table(name)
                and (len(tables) < MOST_TABLES or is_metadata(name))
                and isinstance(data := member.read(), bytes)
            ):
                tables[place] = data
            elif name.endswith(SIDECARS) and member.within and len(member.parts) == 1:
                raise InputError(f"{archive} holds WebDataset shards. Unpack it, and import their folder.")
            else:
                into.passed_over[f"{Path(name).suffix.lower() or 'other'} files"] += 1
    if not pictures:
        held = ", ".join(f"{count:,} {kind}" for kind, count in into.passed_over.items())
        raise InputError(f"There are no pictures in {root}{held and f', only {held}. Unpack it first'}.")
    prefixes = _prefixes(pictures, root)
    in_tree = {place: (*prefixes.get(place[:2], ()), *place[2]) for place in (*pictures, *tables)}
    if len({in_tree[place] for place in pictures}) < len(pictures):  # the archives repeat each other's names
        in_tree |= {place: (*in_tree[place][:-1], f"{n}/{place[2][-1]}") for n, place in enumerate(pictures)}
    origins = {in_tree[place]: "/".join((str(place[0]), *place[1], *place[2])) for place in pictures}
    filed = file_tree(origins, {in_tree[place]: data for place, data in tables.items()}, root, "archive", request, into)
    for archive in archives:
        for member in members(archive):
            if candidate := filed.get(in_tree.get((archive, member.within, member.parts), ())):
                yield candidate, member.read()


def _prefixes(pictures: list[_Place], root: Path) -> dict[tuple[Path, Parts], Parts]:
    """Return where each archive's files stand in the tree. Its own name counts if it is a split's or a category's."""
    folders: dict[tuple[Path, Parts], set[Parts]] = defaultdict(set)
    for archive, within, parts in pictures:
        folders[archive, within].add(parts[:-1])
    prefixes = {}
    for (archive, within), held in folders.items():
        if path := tuple(map(stem, (*archive.relative_to(root).parts, *within))):
            prefixes[archive, within] = path if held == {()} or split_named(path[-1]) else path[:-1]
    return prefixes
