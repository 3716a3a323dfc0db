"""The folder for what all of a user's workspaces share, and can be made again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("WEBCARS_CACHE") or platformdirs.user_cache_dir("webcars")).expanduser()
