"""The fast CPU path, on the real default backbone."""

import sys
from hashlib import sha256

import numpy as np
import pytest
from helpers import draw_folders, encode, scene, write

from webcars_cli import TrainSettings
from webcars_cli.model import runtime
from webcars_cli.progress import SILENT
from webcars_cli.stages.embed import Embedder


def embedder(**options):
    return Embedder(TrainSettings(device="cpu", **options), SILENT)


def test_integer_features_are_close_to_full_ones_and_never_mixed_with_them(tmp_path):
    write(draw_folders(tmp_path, {"car": 1, "sailboat": 1}, seed=77) / "scene" / "a.jpg", encode(scene(77)))
    named = {sha256(path.read_bytes()).hexdigest(): path for path in sorted(tmp_path.glob("*/*"))}
    files = [(name, path.rename(tmp_path / name).name) for name, path in named.items()]
    fast, full = embedder(), embedder(precision="full")
    ours, exact = (np.float32(each.pictures(tmp_path, files).pooled) for each in (fast, full))
    assert fast.backbone.recipe["precision"].startswith("int8")
    assert (fast.pictures_embedded, full.pictures_embedded) == (3, 3)
    assert 0.97 < np.vecdot(ours, exact).min() < 0.9999
    alone = fast.pictures(tmp_path, [("f" * 64, files[0][1])])
    assert np.float32(alone.pooled[0]) == pytest.approx(ours[0], abs=1e-3)


def test_without_the_runtime_pytorch_serves_under_another_recipe(monkeypatch):
    with_runtime = embedder().backbone.recipe
    runtime._largest_weight.cache_clear()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    backbone = embedder().backbone
    assert backbone.recipe != with_runtime
    assert backbone.embed([np.asarray(scene(1, (224, 224)))]).shape == (1, 768 + 1024)
