"""Finding a backbone's files: in a folder, in the Hugging Face cache, or on the hub."""

import hashlib
import json
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from tqdm import tqdm

from ..errors import ModelError
from ..progress import SILENT, Progress
from ..settings import DEFAULT_BACKBONE

CONFIG = "config.json"
PREPROCESSING = "preprocessor_config.json"
TEXT_MODELS = ("siglip",)  # the score's weights are set for SigLIP's logits
# The same weights, published in open_clip's layout.
ALIASES = {"timm/ViT-B-16-SigLIP2": DEFAULT_BACKBONE}
_WANTED = (".safetensors", ".json", ".model", ".txt")
_WORTH_A_BAR = 2**20  # bytes


@dataclass(frozen=True)
class Weights:
    name: str
    folder: Path
    revision: str

    @property
    def config(self) -> dict[str, Any]:
        return json.loads((self.folder / CONFIG).read_bytes())

    @property
    def is_timm(self) -> bool:
        return "architecture" in self.config

    @property
    def reads_text(self) -> bool:
        return self.config.get("model_type") in TEXT_MODELS

    def missing_files(self) -> list[str]:
        """Another program may have cached only the files that it needed."""
        needed = ["*.safetensors"]
        if not self.is_timm:
            needed.append(PREPROCESSING)
        if self.reads_text:
            needed += ["tokenizer.json", "tokenizer_config.json"]
        return [pattern for pattern in needed if not any(self.folder.glob(pattern))]


def find_weights(name: str, progress: Progress) -> Weights:
    weights = _in_folder(Path(name).resolve()) if os.path.isfile(Path(name, CONFIG)) else _from_hub(name, progress)
    if missing := weights.missing_files():
        raise ModelError(f"'{name}' cannot serve as a backbone: it has no {', '.join(missing)}.")
    return weights


def _in_folder(folder: Path) -> Weights:
    stamps = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.iterdir())
    return Weights(str(folder), folder, hashlib.sha256(repr(stamps).encode()).hexdigest())


def _from_hub(name: str, progress: Progress) -> Weights:
    """Use the network only when the files are not here yet."""
    repository = ALIASES.get(name) or (name if "/" in name else _timm_repository(name))

    def beside(config: str) -> Weights:
        return Weights(repository, Path(config).parent, revision=Path(config).parent.name)

    try:
        config = try_to_load_from_cache(repository, CONFIG)
        if isinstance(config, str) and not beside(config).missing_files():
            return beside(config)
        return beside(_download(repository, progress))
    except ModelError:
        raise
    except Exception as error:  # the hub client passes on the errors of whichever HTTP library it uses
        refused = isinstance(error, HfHubHTTPError | HFValidationError)
        remedy = "Check the name" if refused else "Connect once to fetch them, and check the free disk space"
        raise ModelError(
            f"The weights of '{name}' are not on this machine, and huggingface.co did not supply them "
            f"({type(error).__name__}). {remedy}, or give --backbone a folder that holds them."
        ) from error


def _timm_repository(name: str) -> str:
    import timm

    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        raise ModelError(f"timm has no pretrained '{name}'. Try timm/resnet18.a1_in1k, or {DEFAULT_BACKBONE}.")
    return config.hf_hub_id


def _download(repository: str, progress: Progress) -> str:
    listed = (file.rfilename for file in HfApi().model_info(repository, timeout=30).siblings or [])
    names = [name for name in listed if name.endswith(_WANTED) and "/" not in name]
    if CONFIG not in names or not any(name.endswith(".safetensors") for name in names):
        raise ModelError(f"'{repository}' has no timm or transformers model in safetensors form.")
    # The config comes last, so that its presence means that the rest is there.
    for name in sorted(names, key=lambda name: name == CONFIG):
        with ExitStack() as bars:
            relay = _relay(progress, f"Fetching {name}", bars)
            path = hf_hub_download(repository, name, tqdm_class=relay)
    return path


def _relay(progress: Progress, title: str, bars: ExitStack) -> Any:
    """A tqdm class, which is what the hub client takes, that reports to `progress`."""

    class Relay(tqdm):
        def __init__(self, *_: object, total: int | None = None, initial: int = 0, **__: object) -> None:
            super().__init__(disable=True)
            shown_by = progress if (total or 0) > _WORTH_A_BAR else SILENT
            self._advance = bars.enter_context(shown_by.task(title, (total or 0) - initial, "bytes"))

        def update(self, n: float | None = 1) -> None:
            self._advance(int(n or 0))

        def _ignore(self, *_: object, **__: object) -> None:
            pass

        # Without these, a Xet download opens a second bar that counts the same bytes.
        update_transfer = set_transfer_postfix_str = _ignore

    return Relay
