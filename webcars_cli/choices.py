"""The fixed sets of words that flags and settings take."""

from enum import StrEnum

from .errors import InputError


class Role(StrEnum):
    TRAIN = "train"
    TEST = "test"
    NEGATIVE = "negative"
    EXAMPLE = "example"


class Split(StrEnum):
    """In order: a copy shared by two splits is dropped from the earlier."""

    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Method(StrEnum):
    """The paper's six variants: average pooling, random grouping, attention and the regulariser."""

    AP = "ap"
    RGT = "rgt"
    AP_AT = "ap+at"
    RGT_AT = "rgt+at"
    AP_AT_R = "ap+at+r"
    RGT_AT_R = "rgt+at+r"

    @property
    def groups(self) -> bool:
        return self.startswith("rgt")

    @property
    def attends(self) -> bool:
        return "+at" in self

    @property
    def regularises(self) -> bool:
        return self.endswith("+r")


class AttentionOver(StrEnum):
    """What the attention weights sum to one over. The paper has `picture`."""

    PICTURE = "picture"
    GROUP = "group"


class Optimiser(StrEnum):
    ADAMW = "adamw"  # with a warm-up and a cosine decay
    SGD = "sgd"  # the paper's: Nesterov, and a tenth of the rate after half the epochs


class Sampling(StrEnum):
    """How often fine-tuning draws each image of a category."""

    SCORE = "score"
    EVEN = "even"  # the paper's: junk as often as the rest


class Precision(StrEnum):
    FAST = "fast"  # the quickest that the device has
    FULL = "full"


class Preset(StrEnum):
    PAPER = "paper"


class Purpose(StrEnum):
    REVIEW = "review"  # corrects the manifest and teaches the model
    AUDIT = "audit"  # only measures


class Stage(StrEnum):
    """The steps whose results can go stale, in the order that they run. Each is named as its command."""

    DEDUPE = "dedupe"
    TRAIN = "train"
    RERANK = "rerank"
    EXPORT = "export"
    MAP = "report map"
    ACCURACY = "report accuracy"
    ISSUES = "report issues"


USUAL_FOLDER = "clean"  # of an export, in the workspace
ISSUES_FILE = "issues.csv"  # likewise
RUN = "run"  # stands for the flags that `run` has beyond those of its stages
REMEMBERING = (RUN, Stage.TRAIN.value, Stage.RERANK.value, Stage.EXPORT.value)  # the commands whose flags are kept


class Format(StrEnum):
    FOLDER = "folder"
    CSV = "csv"
    PARQUET = "parquet"
    WEBDATASET = "webdataset"


class RankBy(StrEnum):
    SCORE = "score"
    CLASS_SCORE = "class-score"


def choose[Choice: StrEnum](options: type[Choice], value: str) -> Choice:
    """Let Python callers pass the same words as the command line."""
    if value not in tuple(options):
        raise InputError(f"'{value}' is not one of: {', '.join(options)}.")
    return options(value)
