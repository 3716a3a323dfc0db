"""A reference's index: one SQLite file of names and hashes that every workspace shares, and that can be passed on."""

import hashlib
import json
import sqlite3
import uuid
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..disk import cache_folder, writing_in
from ..errors import InputError, WorkspaceError
from ..store.workspace import database_error

SUFFIX = ".webcars-index"

_PAGE = 4096  # bytes: SQLite reads a last page that is cut short as if it ended in zeros
_SCHEMA = """
    create table if not exists about (name text primary key, value text not null);
    create table if not exists parts (
        name text primary key, stamp text not null, files_read integer not null, complete integer not null
    );
    create table if not exists blocks (
        id integer primary key, part text not null, pictures integer not null, names blob not null, hashes blob not null
    );
"""


class ReferenceIndex:
    """A part is one archive, or one directory's loose images. A block holds a name for each of its hashes."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def about(self, name: str) -> str | None:
        row = self._db.execute("select value from about where name = ?", [name]).fetchone()
        return row[0] if row else None

    def count_images(self) -> int:
        return self._db.execute("select coalesce(sum(pictures), 0) from blocks").fetchone()[0]

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield each block's id and its packed hashes."""
        return self._db.execute("select id, hashes from blocks order by id")

    def names(self, block: int) -> list[str]:
        return json.loads(
            zlib.decompress(self._db.execute("select names from blocks where id = ?", [block]).fetchone()[0])
        )

    def start(self, recipe: str, stamps: Collection[tuple[str, str]]) -> dict[str, int]:
        """Forget the parts that have changed or gone. Return, for each unfinished one, the files already read."""
        with self._db:
            known = {(name, stamp) for name, stamp in self._db.execute("select name, stamp from parts")}
            for name, _ in known - set(stamps) if self.about("recipe") == recipe else known:
                self._db.execute("delete from parts where name = ?", [name])
                self._db.execute("delete from blocks where part = ?", [name])
                self._note(edition=uuid.uuid4().hex)
            self._db.executemany("insert into parts values (?, ?, 0, 0) on conflict do nothing", stamps)
            self._note(recipe=recipe)
        return dict(self._db.execute("select name, files_read from parts where not complete").fetchall())

    def is_complete(self) -> bool:
        return not self._db.execute("select 1 from parts where not complete").fetchone()

    def add(self, part: str, files_read: int, names: list[str], hashes: bytes) -> None:
        packed = zlib.compress(json.dumps(names).encode())
        with self._db:
            self._db.execute("insert into blocks values (null, ?, ?, ?, ?)", [part, len(set(names)), packed, hashes])
            self._db.execute("update parts set files_read = files_read + ? where name = ?", [files_read, part])
            self._note(edition=uuid.uuid4().hex)

    def finish(self, parts: Collection[str]) -> None:
        with self._db:
            self._db.executemany("update parts set complete = 1 where name = ?", ((part,) for part in parts))

    def _note(self, **facts: str) -> None:
        self._db.executemany("insert or replace into about values (?, ?)", facts.items())


def index_file_for(reference: Path) -> Path:
    if reference.suffix == SUFFIX:
        return reference
    digest = hashlib.sha256(bytes(reference)).hexdigest()[:12]
    return cache_folder() / "references" / f"{reference.name[:80]}-{digest}{SUFFIX}"


@contextmanager
def writing_index(file: Path) -> Iterator[ReferenceIndex]:
    """Open an index in the cache for writing. One that is damaged starts again."""
    lock = FileLock(f"{file}.lock", blocking=False)
    try:
        with writing_in(file.parent):
            file.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        if not is_whole(file):
            file.unlink(missing_ok=True)
        with closing(sqlite3.connect(file, timeout=600)) as db:
            db.executescript(_SCHEMA)
            yield ReferenceIndex(db)
    except Timeout as error:
        raise WorkspaceError(f"Another webcars command is building {file}. Wait for it to end.") from error
    except sqlite3.Error as error:
        raise database_error(file, error) from error
    finally:
        lock.release()


def is_whole(file: Path) -> bool:
    """Return whether the file is there, and is neither cut short nor corrupt."""
    if not (file.is_file() and (size := file.stat().st_size)):
        return False
    with closing(sqlite3.connect(file, timeout=600)) as db:
        try:
            return db.execute("pragma quick_check(1)").fetchone() == ("ok",) and not size % _PAGE
        except sqlite3.DatabaseError as error:
            return isinstance(error, sqlite3.OperationalError)  # busy or unreadable, which is not damage


@contextmanager
def reading_index(file: Path, recipe: str) -> Iterator[ReferenceIndex]:
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)) as db:  # rw never creates one
        index = ReferenceIndex(db)
        try:
            db.execute("begin")  # one view throughout, even if another workspace updates it
            made_by, complete = index.about("recipe"), index.is_complete()
            db.execute("select sum(length(hashes)) from blocks")
        except sqlite3.Error as error:
            raise InputError(f"{file} is not a whole reference index ({error}). Copy it again.") from error
        if made_by != recipe:
            raise InputError(f"{file} holds hashes of another kind ({made_by}). Build it again with this version.")
        if not complete:
            raise InputError(f"{file} is unfinished. Run `webcars dedupe --against` on its pictures to the end.")
        yield index
