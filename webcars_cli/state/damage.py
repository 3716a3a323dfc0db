"""Stored images whose files are cut short, altered or gone: copied again if they can be, else set aside."""

import json
from collections.abc import Callable
from contextlib import suppress

from ..errors import DamagedError
from ..parallel import map_ahead
from ..reasons import Reason
from ..store.files import bytes_with_hash, file_size, write_stored
from ..store.marks import pass_to_copies
from ..store.workspace import Workspace

_IN_USE = "exists (select 1 from candidates where sha256 = images.sha256)"


def repairing[R](workspace: Workspace, work: Callable[[], R], after_loss: Callable[[], object] | None = None) -> R:
    """Do `work`. If it meets a damaged file, repair the whole store and start it again."""
    with suppress(DamagedError):
        return work()
    if repair(workspace, thorough=True) and after_loss:
        after_loss()
    return work()


def repair(workspace: Workspace, *, thorough: bool = False) -> int:
    """Check each file's size, or if `thorough` its hash, and return how many had to be set aside.

    Their rows get the reason `damaged`, and the next crawl or import that offers them fetches them again.
    """
    db, root = workspace.db, workspace.root
    restore(workspace)
    files = db.execute("select path, bytes from images")
    suspects = [path for path, size in files if thorough or size is None or file_size(f"{root}/{path}") != size]
    if not suspects:
        return 0
    in_use = db.execute(
        f"select sha256, path from images where path in (select value from json_each(?)) and {_IN_USE}",
        [json.dumps(suspects)],
    ).fetchall()
    read = map_ahead(lambda file: bytes_with_hash(f"{root}/{file[1]}", file[0]), in_use)
    sizes, lost = [], []
    for (sha256, path), data in zip(in_use, read, strict=True):
        if data := data or _copy_again(workspace, sha256, path):
            sizes.append((len(data), sha256))
        else:
            lost.append(sha256)
    with db.atomic():
        db.conn.executemany("update images set bytes = ?1 where sha256 = ?2 and bytes is not ?1", sizes)
        db.conn.executemany(
            "update candidates set lost = sha256, sha256 = null, failure = ?, retryable = 1 where sha256 = ?",
            [(Reason.DAMAGED, sha256) for sha256 in lost],
        )
        pass_to_copies(db)
    return len(lost)


def restorable(workspace: Workspace) -> list[str]:
    """Return the images that were set aside and whose files are whole again, as after a backup is put in place."""
    query = """select sha256, path from images
        where sha256 in (select lost from candidates where lost not null and not removed)"""
    lost = workspace.db.execute(query)
    return [sha256 for sha256, path in lost if bytes_with_hash(f"{workspace.root}/{path}", sha256)]


def restore(workspace: Workspace) -> None:
    if whole := restorable(workspace):
        workspace.db.execute(
            """update candidates set sha256 = lost, lost = null, failure = null, failure_detail = null, retryable = 0
            where lost in (select value from json_each(?)) and not removed""",
            [json.dumps(whole)],
        )


def count_lost(workspace: Workspace) -> int:
    query = "select count(*) from candidates where lost not null and role = 'train' and not removed"
    return workspace.db.execute(query).fetchone()[0]


def _copy_again(workspace: Workspace, sha256: str, path: str) -> bytes | None:
    """Store it again from a file that it was imported from, if that is unchanged, and return its bytes."""
    origins = "select origin from candidates where sha256 = ? and not instr(origin, '://')"
    for (origin,) in workspace.db.execute(origins, [sha256]).fetchall():
        data = None
        with suppress(OSError):
            data = bytes_with_hash(origin, sha256)
        if data:
            write_stored(workspace.root, path, data)
            return data
    return None
