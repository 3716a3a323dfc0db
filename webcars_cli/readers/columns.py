"""The names that people give to columns and to splits."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..choices import Split

KEY_COLUMN = "category"
ORIGIN_COLUMNS = ("path", "url")
# Each in order of preference.
_CATEGORIES = (
    *("category", "categories", "category_name", "class_name", "classname", "label_name"),
    *("label", "labels", "class", "classes", "fine_label", "species", "breed"),
)
CATEGORY_HEADERS = (*_CATEGORIES, "name", "names", "category_names", "class_names")
_ORIGINS = {
    "path": (
        *("file_name", "filename", "file_path", "filepath", "filepaths", "image_path", "img_path", "image_file"),
        *("file", "image", "img", "picture", "photo", "image_name", "image_id", "paths"),
    ),
    "url": ("image_url", "img_url", "photo_url", "image_link", "urls", "link"),
}
_SPLITS = ("subset", "set", "partition", "data_set", "dataset", "splits")
_OTHERS = {"license": ("licence",), "query": ("queries", "search", "search_term", "search_query")}
_KNOWN = {
    *(*CATEGORY_HEADERS, *ORIGIN_COLUMNS, "split", "origin", "sha256", "verdict", "description", "author", *_OTHERS),
    *(name for names in (*_ORIGINS.values(), *_OTHERS.values()) for name in names),
}
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN.value),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval"), Split.VAL.value),
    **dict.fromkeys(("test", "testing", "holdout"), Split.TEST.value),
}
# As in seg_train, Training Set, val2017 and train-00000-of-00002.
_SPLIT_NAME = re.compile(
    rf"(?:[\w-]+[_-])?({'|'.join(_SPLIT_WORDS)})(?:[ _-]?(?:set|data|images|imgs|split))?(?:[_-]?\d[\w-]*)?", re.I
)


@lru_cache(maxsize=1024)
def column_name(cell: str) -> str:
    return "_".join(cell.lstrip("\ufeff#").strip(" *:").lower().replace("-", " ").split())


def count_known(cells: Sequence[str]) -> int:
    """Return how many of the cells name a column that is read, or 0 if none names the category's."""
    names = set(map(column_name, cells))
    return len(names & _KNOWN) if names.intersection(CATEGORY_HEADERS) else 0


def aliases(first: Mapping[str, str]) -> dict[str, str]:
    """Return the column that stands in for each one that a table lacks, judging by its first row."""

    def among(names: Sequence[str]) -> list[str]:
        return [name for name in names if name in first]

    has_origin = bool(among((*ORIGIN_COLUMNS, "origin", "sha256")))
    choices = {column: among(names) for column, names in (_OTHERS if has_origin else _OTHERS | _ORIGINS).items()}
    choices["split"] = [name for name in among(_SPLITS) if split_word(first[name])]
    # In a table of pictures, `name` may well be the file's.
    lists_pictures = has_origin or any(choices[column] for column in _ORIGINS)
    labels = among(_CATEGORIES) or ([] if lists_pictures else among(CATEGORY_HEADERS))
    choices[KEY_COLUMN] = sorted(labels, key=lambda name: first[name].isdecimal())  # a name rather than its number
    return {column: names[0] for column, names in choices.items() if names and column not in first}


def split_word(word: str) -> str | None:
    return _SPLIT_WORDS.get(word.lower())


def split_named(name: str) -> str | None:
    """Return the split that a folder's name, or a file's less its extension, stands for."""
    return split_word(found[1]) if (found := _SPLIT_NAME.fullmatch(name)) else None


def is_train_of(name: str, other: str) -> bool:
    """Return whether two names differ only in that the first is of the train split, and the second of another."""
    own, theirs = (_SPLIT_NAME.fullmatch(one) for one in (name, other))
    if not (own and theirs and split_word(own[1]) == Split.TRAIN != split_word(theirs[1])):
        return False
    return name[: own.start(1)].lower() == other[: theirs.start(1)].lower()
