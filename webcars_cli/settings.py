"""The options of each stage, checked when they are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .choices import AttentionOver, Format, Method, Optimiser, Precision, Preset, RankBy, Role, choose
from .errors import InputError
from .licenses import allowed_codes, license_code

DEFAULT_BACKBONE = "google/siglip2-base-patch16-224"
MAX_PER_CATEGORY = 10_000
MAX_CONNECTIONS = 512
MAX_GROUP_SIZE = 32
MAX_EPOCHS = 1_000
REVIEW_PORT = 8431
MAX_SEED = 2**32 - 1


def _several(given: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in ([given] if isinstance(given, str) else given or ()))


def _words(given: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.strip() for item in _several(given) for word in item.split(",") if word.strip())


def require_between(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    contact: str | None = None
    allow_private: bool = False
    min_size: int = 0
    per_host: int = 4
    connections: int = 128

    def __post_init__(self) -> None:
        if self.contact and not (self.contact.isascii() and self.contact.isprintable()):
            raise InputError("The contact goes in an HTTP header: give an e-mail address or URL in ASCII.")
        require_between("--min-size", self.min_size, 0, 10_000)
        require_between("--per-host", self.per_host, 1, MAX_CONNECTIONS)
        require_between("--connections", self.connections, 1, MAX_CONNECTIONS)

    def refusal(self, shorter_side: int | None) -> str | None:
        return "too-small" if shorter_side is not None and shorter_side < self.min_size else None


@dataclass(frozen=True, kw_only=True)
class CrawlSettings:
    """Where a field takes several values, a single string serves too."""

    source: Sequence[str] = ("commons",)
    endpoint: Sequence[str] | None = ()
    per_category: int = 200
    template: Sequence[str] = ()
    licenses: Sequence[str] = ()
    engines: Sequence[str] = ()
    negatives: bool = False
    search_only: bool = False
    top_up: bool = False
    web: WebSettings = WebSettings()

    def __post_init__(self) -> None:
        for name, value in {
            "source": tuple(dict.fromkeys(word.lower() for word in _words(self.source))),
            "endpoint": _several(self.endpoint),
            "template": _several(self.template),
            "licenses": allowed_codes(_words(self.licenses)),
            "engines": _words(self.engines),
        }.items():
            object.__setattr__(self, name, value)
        require_between("--per-category", self.per_category, 1, MAX_PER_CATEGORY)
        if not self.source:
            raise InputError("--source needs a name, such as commons.")
        if not all("{}" in template for template in self.template):
            raise InputError('--template needs {} where the name goes, as in "{} car".')
        if self.top_up and self.negatives:
            raise InputError("Negatives are not cleaned, so they have no top-up. Raise --per-category instead.")

    @property
    def role(self) -> Role:
        return Role.NEGATIVE if self.negatives else Role.TRAIN

    def refusal(self, license: str | None, shorter_side: int | None) -> str | None:
        """Why the filters refuse a hit, if they do."""
        if self.licenses and license_code(license) not in self.licenses:
            return "license"
        return self.web.refusal(shorter_side)


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    method: Method = Method.RGT_AT_R
    group_size: int = 2
    attention_over: AttentionOver = AttentionOver.GROUP
    backbone: str = DEFAULT_BACKBONE
    epochs: int = 10
    device: str = "auto"
    precision: Precision = Precision.FAST
    seed: int = 0
    unwanted: tuple[str, ...] = ()
    builtin_unwanted: bool = True
    finetune: bool = False
    from_scratch: bool = False
    image_size: int | None = None
    step_groups: int = 32
    optimiser: Optimiser = Optimiser.ADAMW
    learning_rate: float = 1e-4
    passes: float = 1.0
    folds: int = 1

    @classmethod
    def from_preset(cls, name: Preset | str, **overrides: Any) -> "TrainSettings":
        return cls(**{**_PRESETS[choose(Preset, name)], **overrides})

    @property
    def pictures_per_group(self) -> int:
        return self.group_size if self.method.groups else 1

    @property
    def attention(self) -> AttentionOver | None:
        return self.attention_over if self.method.attends else None

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", choose(Method, self.method))
        object.__setattr__(self, "attention_over", choose(AttentionOver, self.attention_over))
        object.__setattr__(self, "unwanted", _several(self.unwanted))
        if not all(self.unwanted):
            raise InputError('--unwanted needs a phrase, such as "a cooked dish made with {}".')
        require_between("--group-size", self.group_size, 1, MAX_GROUP_SIZE)
        require_between("--epochs", self.epochs, 1, MAX_EPOCHS)
        require_between("--seed", self.seed, 0, MAX_SEED)
        object.__setattr__(self, "precision", choose(Precision, self.precision))
        object.__setattr__(self, "optimiser", choose(Optimiser, self.optimiser))
        require_between("--image-size", self.image_size, 32, 1024)
        require_between("--step-groups", self.step_groups, 1, 8192)
        require_between("--learning-rate", self.learning_rate, 1e-9, 10)
        require_between("--passes", self.passes, 0.001, 1000)
        require_between("--folds", self.folds, 1, 20)
        for name in _FOR_FINETUNING:
            if not self.finetune and getattr(self, name) != getattr(TrainSettings, name):
                raise InputError(f"--{name.replace('_', '-')} applies only with --finetune.")


_FOR_FINETUNING = ("from_scratch", "image_size", "step_groups", "optimiser", "learning_rate", "passes", "folds")
_PRESETS: dict[Preset, dict[str, Any]] = {
    Preset.PAPER: {
        "finetune": True,
        "backbone": "timm/vgg16.tv_in1k",
        "attention_over": AttentionOver.PICTURE,
        "optimiser": Optimiser.SGD,
        "learning_rate": 0.001,
        "passes": 3.0,
    }
}


@dataclass(frozen=True, kw_only=True)
class ExperimentSettings:
    noise: tuple[int, ...] = (20, 40, 60)  # per cent; 0 leaves the pictures as they are
    group_sizes: tuple[int, ...] = (2, 3, 4)
    seeds: int = 1

    def __post_init__(self) -> None:
        for name, low, high in (("noise", 0, 90), ("group_sizes", 2, MAX_GROUP_SIZE)):
            object.__setattr__(self, name, tuple(dict.fromkeys(getattr(self, name))))
            for value in getattr(self, name):
                require_between(f"--{name.replace('_', '-')}", value, low, high)
        require_between("--seeds", self.seeds, 1, 100)


@dataclass(frozen=True, kw_only=True)
class RerankSettings:
    rank_by: RankBy = RankBy.SCORE
    threshold: float = 0.5
    top: int | None = None
    move_misfiled: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rank_by", choose(RankBy, self.rank_by))
        require_between("--threshold", self.threshold, 0, 1)
        require_between("--top", self.top, 1, 10**9)


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    format: Format = Format.FOLDER
    resize: int | None = None
    val_share: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "format", choose(Format, self.format))
        require_between("--resize", self.resize, 8, 10_000)
        require_between("--val-share", self.val_share, 0, 0.9)
