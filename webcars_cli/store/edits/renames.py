"""Renaming and merging categories. Each source's own name is kept, so that the next import or crawl follows."""

import json

from sqlite_utils import Database

from ...choices import Role, Stage
from ..runs import bump_revision, last_run

_NAMED = "role != 'negative'"  # a negative's category is only where it was found


def renames(db: Database) -> dict[str, str]:
    """Return the category that each name in a source now stands for."""
    return dict(db.execute("select filed_as, category from renames").fetchall())


def is_only_source(db: Database, filed_as: str) -> bool:
    """Return whether every row in the category that `filed_as` became arrived under that name."""
    query = "select 1 from candidates where role = 'train' and category = ? and filed_as is not ? limit 1"
    return not db.execute(query, [renames(db)[filed_as], filed_as]).fetchone()


def rename_category(db: Database, old: str, new: str, *, merging: bool) -> int:
    """Move every row and mark of `old`, and return how many rows that is. Call it in a transaction."""
    _add_category(db, new, like=old)
    # A test set or examples may spell it in another letter case, unless that is a category of its own.
    spellings = db.execute(
        "select distinct category from candidates where role in ('test', 'example') except select name from categories"
    )
    names = [old, *(name for (name,) in spellings.fetchall() if name.casefold() == old.casefold() and name != new)]
    db.execute("update renames set category = ? where category = ?", [new, old])
    moved = _move_rows(db, "category in (select value from json_each(?))", json.dumps(names), new)
    if not moved:  # a name that a crawl found nothing for
        db.execute("insert into renames values (?, ?) on conflict do nothing", [old, new])
    move_marks(db, old, new)
    db.execute("update or ignore searches set category = ? where category = ? and role = 'train'", [new, old])
    db.execute("delete from searches where category = ? and role = 'train'", [old])
    if merging:  # the old scores set the two against each other
        db.execute("delete from scores where category in (?, ?)", [old, new])
        db.execute("delete from verdicts where category in (?, ?)", [old, new])
    else:
        db.execute("delete from scores where category = ?", [new])  # of rows that have gone
    _note_for_the_model(db, old, new)
    for table, column in (("scores", "suggested"), ("verdicts", "suggested_category")):
        db.execute(f"update {table} set category = ? where category = ?", [new, old])
        db.execute(f"update {table} set {column} = ? where {column} = ?", [new, old])
    db.execute("delete from categories where name = ?", [old])
    return moved


def take_out(db: Database, filed_as: str, new: str) -> int:
    """Move the rows that arrived as `filed_as` out of the category that they were merged into."""
    merged = renames(db)[filed_as]
    _add_category(db, new, like=filed_as)
    its_images = "select coalesce(sha256, removed_image) from candidates where role = 'train' and category = ?1"
    db.execute(
        f"""update marks set category = ?3 where category = ?1 and sha256 in (
            {its_images} and filed_as = ?2 except {its_images} and filed_as is not ?2
        )""",
        [merged, filed_as, new],
    )
    db.execute("delete from verdicts where candidate_id in (select id from candidates where filed_as = ?)", [filed_as])
    db.execute("update renames set category = ? where filed_as = ?", [new, filed_as])
    return _move_rows(db, "filed_as = ?", filed_as, new)


def move_marks(db: Database, old: str, new: str) -> None:
    """Give one category's marks to another. A move between the two becomes a keep."""
    columns = "category", "moved_to"
    if not sum(db.execute(f"update marks set {name} = ? where {name} = ?", [new, old]).rowcount for name in columns):
        return
    db.execute("update marks set verdict = 'good', moved_to = null where moved_to = category")
    for subject in ("marks", "audit"):
        bump_revision(db, subject)


def since_training(db: Database) -> dict[str, str]:
    """Return the present name of each category that the latest model knows by another."""
    trained = last_run(db, Stage.TRAIN)
    noted = db.execute("select value from preferences where name = 'renamed since training'").fetchone()
    run_id, names = json.loads(noted[0]) if noted else (None, {})
    return names if trained and trained.id == run_id else {}


def _note_for_the_model(db: Database, old: str, new: str) -> None:
    if trained := last_run(db, Stage.TRAIN):
        names = {old: new} | {first: new if now == old else now for first, now in since_training(db).items()}
        db.execute(
            "insert or replace into preferences values ('renamed since training', ?)", [json.dumps([trained.id, names])]
        )


def _add_category(db: Database, name: str, *, like: str) -> None:
    if db.execute(
        "select 1 from categories where name in (?1, (select category from renames where filed_as = ?1))", [like]
    ).fetchone():
        db.execute(
            """insert into categories values (?, (select description from categories where name = ?))
            on conflict do update set description = coalesce(description, excluded.description)""",
            [name, like],
        )


def _move_rows(db: Database, which: str, value: str, new: str) -> int:
    """Move the candidates that the condition picks. One whose origin is there already gives way to that row."""
    rows = f"from candidates where {_NAMED} and {which}"
    db.execute(
        f"insert into renames select distinct coalesce(filed_as, category), ? {rows} on conflict do nothing",
        [new, value],
    )
    db.execute("delete from renames where filed_as = category")
    for (role,) in db.execute(f"select distinct role {rows}", [value]).fetchall():
        bump_revision(db, Role(role))
    bump_revision(db, "edits")
    moved = db.execute(
        f"""update or ignore candidates set category = ?1, filed_as = nullif(coalesce(filed_as, category), ?1)
        where {_NAMED} and category != ?1 and {which}""",
        [new, value],
    ).rowcount
    twins = db.execute(
        f"""select id, (
            select id from candidates o where (o.role, o.category, o.origin) = (candidates.role, ?1, candidates.origin)
        ) {rows} and category != ?1""",
        [new, value],
    ).fetchall()
    db.conn.executemany("update or replace offers set candidate_id = ?2 where candidate_id = ?1", twins)
    for table, column in (("verdicts", "candidate_id"), ("candidates", "id")):
        db.conn.executemany(f"delete from {table} where {column} = ?", [twin[:1] for twin in twins])
    return moved + len(twins)
