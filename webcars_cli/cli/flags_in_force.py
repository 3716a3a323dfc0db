"""The flags that were typed, laid over those that the workspace remembers; and the same as words to show."""

import os
import re
import shlex

from ..choices import Preset, choose
from ..settings import FOR_FINETUNING, PRESETS, CrawlSettings, Flags, TrainSettings

_SPELLINGS = {"licenses": "--license", "builtin_unwanted": "--no-unwanted", "examples": "--no-examples"}
_SERVICE = ("source", "endpoint")
_AS_ONE_LIST = ("licenses", "engines", "drop")


def train_settings(typed: Flags, remembered: Flags) -> TrainSettings:
    """Return the settings in force. A preset outranks what is remembered, and the other flags outrank the preset."""
    preset = PRESETS[choose(Preset, typed["preset"])] if typed.get("preset") else {}
    if typed.get("finetune") is False:
        typed = {name: getattr(TrainSettings, name) for name in FOR_FINETUNING} | typed
    return TrainSettings(**{name: value for name, value in (remembered | preset | typed).items() if name != "preset"})


def crawl_settings(typed: Flags, remembered: Flags) -> CrawlSettings:
    """Return `run`'s settings. A new source or endpoint forgets the other, so that no key goes to a wrong server."""
    if any(typed[name] != remembered.get(name) for name in _SERVICE if name in typed):
        remembered = {name: value for name, value in remembered.items() if name not in _SERVICE}
    return CrawlSettings.from_flags(remembered | typed)


def as_typed(flags: Flags) -> str:
    words = []
    for name, value in flags.items():
        flag = _SPELLINGS.get(name, f"--{name.replace('_', '-')}")
        values = value if isinstance(value, list) else [value]
        for item in [",".join(values)] if name in _AS_ONE_LIST else values:
            words += [flag] if isinstance(item, bool) else [flag, quoted(str(item))]
    return " ".join(words)


def quoted(word: str, *, windows: bool = os.name == "nt") -> str:
    """Return the word quoted for this system's shell. cmd.exe knows only double quotes."""
    if not windows:
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word).replace('"', '""') + '"'
