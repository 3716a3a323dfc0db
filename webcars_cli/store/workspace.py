"""Opening a workspace: one writer at a time, any number of readers."""

import errno
import os
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from sqlite_utils import Database

from ..disk import disk_error, writing_in
from ..errors import NotReadyError, WorkspaceError
from .migrations import migrations

DATABASE = "webcars.db"

# A full disk is a plain I/O error when it is a journal that cannot grow.
_DISK_TROUBLE = {
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR), errno.ENOSPC),
    **dict.fromkeys((sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN), errno.EROFS),
}

Location = str | os.PathLike[str]


class _Database(Database):
    @contextmanager
    def atomic(self) -> Generator[Database, None, None]:
        """Take the write lock first: a transaction that began by reading could not wait for it."""
        is_outermost = not self.conn.in_transaction
        with super().atomic():
            if is_outermost:
                self.conn.execute("commit")
                self.conn.execute("begin immediate")
            yield self


@dataclass(frozen=True)
class Workspace:
    root: Path
    db: Database

    def preference(self, name: str) -> str | None:
        row = self.db.execute("select value from preferences where name = ?", [name]).fetchone()
        return row[0] if row else None

    def set_preference(self, name: str, value: str) -> None:
        self.db.execute("insert or replace into preferences values (?, ?)", [name, value])


def as_paths(given: Location | Iterable[Location]) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def workspace_root(location: Location) -> Path:
    return Path(location).expanduser().resolve()


def workspace_exists(location: Location) -> bool:
    return (workspace_root(location) / DATABASE).is_file()


def no_workspace(location: Location) -> NotReadyError:
    return NotReadyError(
        f"There is no workspace at {workspace_root(location)}. Run `webcars crawl` or `webcars import` first, "
        "or name another with --workspace."
    )


@contextmanager
def open_workspace(location: Location, *, create: bool = False, write: bool = True) -> Iterator[Workspace]:
    root = workspace_root(location)
    if root.is_file():
        raise WorkspaceError(f"{root} is a file. --workspace takes a folder.")
    if not create and not workspace_exists(root):
        raise no_workspace(root)
    with writing_in(root):
        root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            if write:
                stack.enter_context(_writer_lock(root))
            db = stack.enter_context(closing(_Database(root / DATABASE, execute_plugins=False)))
            _prepare(db, root)
            yield Workspace(root, db)
        except sqlite3.Error as error:
            raise database_error(root / DATABASE, error) from error


def database_error(file: Path, error: sqlite3.Error) -> WorkspaceError:
    code = _DISK_TROUBLE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
    message = str(disk_error(file.parent, code, str(error))) if code else f"{file} cannot be used: {error}."
    return WorkspaceError(message)


@contextmanager
def _writer_lock(root: Path) -> Iterator[None]:
    # One lock object for each path lets a thread that holds it, such as `run`, call other stages.
    lock = FileLock(root / "webcars.lock", is_singleton=True)
    try:
        with writing_in(root):
            lock.acquire(blocking=False)
    except Timeout as error:
        raise WorkspaceError(f"Another webcars command is writing to {root}. Wait for it to end.") from error
    try:
        yield
    finally:
        lock.release()


def _prepare(db: Database, root: Path) -> None:
    db.execute("pragma foreign_keys = on")
    db.execute("pragma synchronous = normal")
    db.execute("pragma cache_size = -65536")  # KiB; rows are keyed by hashes, so writes land all over the file
    db.execute("pragma busy_timeout = 60000")  # the review page saves marks while a command is writing
    known = {migration.name for migration in migrations.pending(Database(memory=True, execute_plugins=False))}
    if any(latest.name not in known for latest in migrations.applied(db)[-1:]):
        raise WorkspaceError(f"{root} was written by a newer webcars. Upgrade to open it.")
    if migrations.pending(db):
        with _writer_lock(root):
            db.enable_wal()
            migrations.apply(db)
