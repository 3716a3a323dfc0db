"""A reference, such as ImageNet, as a list of parts that can each be read on its own."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..imaging.decode import named_as_image
from .archives import archive_kind, kind_named, members
from .local import file_stamp, images_among, walk_files


@dataclass(frozen=True)
class Part:
    """An archive, or the images that lie loose in one directory."""

    name: str
    stamp: str
    size: int  # bytes
    path: Path
    loose: list[str] | None

    def images(self, skip: int) -> Iterator[tuple[str, bytes | Path]]:
        """Yield each image's name in the reference, and its bytes or its file."""
        if self.loose is not None:
            return ((_printable(self.name + name), self.path / name) for name in self.loose[skip:])
        found = (member for member in members(self.path) if named_as_image(member.name))
        read = ((member.name, member.read()) for member in islice(found, skip, None))
        return ((_printable(f"{self.name}/{name}"), data if isinstance(data, bytes) else b"") for name, data in read)


def reference_parts(reference: Path, *, skip: Path) -> Iterator[Part]:
    if archive_kind(reference):
        yield _archive(reference, reference.parent)
    for directory, names in walk_files(reference, skip=skip):
        folder = Path(directory)
        archives = [name for name in names if kind_named(name)]
        yield from (_archive(folder / name, reference) for name in archives)
        if loose := images_among(directory, [name for name in names if name not in archives]):
            stamps = [file_stamp(path) or "0:" for path in loose]
            files = [path[len(directory) + 1 :] for path in loose]
            name = "" if folder == reference else _printable(f"{folder.relative_to(reference).as_posix()}/")
            digest = hashlib.sha256(ascii([files, stamps]).encode()).hexdigest()
            yield Part(name, digest, sum(int(stamp.partition(":")[0]) for stamp in stamps), folder, files)


def _archive(path: Path, root: Path) -> Part:
    name = _printable(path.relative_to(root).as_posix())
    return Part(name, file_stamp(str(path)) or "", path.stat().st_size, path, None)


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
