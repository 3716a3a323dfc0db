"""Every path that a CUDA device takes, on a pretend one. The tests marked `gpu` need a real one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fetch_weights import SMALL_BACKBONE
from helpers import SUBJECT_NAMES, query, scene
from pretend_gpu import pretend_gpu

import webcars_cli as api
from webcars_cli.embedding.embed import Embedder
from webcars_cli.model import networks, trainer
from webcars_cli.progress import SILENT

SMALL = api.TrainSettings(backbone=SMALL_BACKBONE, epochs=3)
TUNED = replace(SMALL, finetune=True, image_size=32, epochs=1, step_groups=6)

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real CUDA device")


@pytest.fixture(autouse=True)
def own_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBCARS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "_constants", networks._constants.__wrapped__)


def top_category(workspace, judged, **options):
    return api.predict(workspace, judged.parent / "house" / "0-1.jpg", **options).pictures[0].top[0].category


def test_the_pretend_device_refuses_what_cuda_would():
    with pretend_gpu():
        there = torch.ones(2, device=torch.device("cuda"))
        assert (there.device.type, (there + 1).cpu().tolist()) == ("cuda", [2, 2])
        for mistake in (lambda: there + torch.ones(2), there.numpy):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


@pytest.mark.parametrize("free_bytes", [2**34, 0])
def test_training_on_cached_features_gives_the_cpus_verdicts(cleaned, judged, free_bytes):
    with pretend_gpu(free_bytes=free_bytes) as gpu:
        assert api.train(cleaned, SMALL).device == "cuda"
        api.rerank(cleaned)
        assert top_category(cleaned, judged) == SUBJECT_NAMES["house"]
        if free_bytes:
            assert len(list((api.report_html(cleaned).page.parent / "heat").iterdir())) >= 8
    assert gpu.operations > 1000
    assert [row["belongs"] for row in query(cleaned)] == [row["belongs"] for row in query(judged)]


def test_the_default_backbone_embeds_pictures_and_phrases_in_half_precision():
    def embedded(**options):
        backbone = Embedder(api.TrainSettings(**options), SILENT).backbone
        found = backbone.embed([np.asarray(scene(1, (224, 224)))])[0], backbone.encode_text(["a fox"])[0]
        return backbone.dtype, [torch.from_numpy(part).float() for part in found]

    with pretend_gpu():
        dtype, there = embedded()
    here = embedded(device="cpu", precision="full")[1]
    assert dtype == torch.float16
    assert min(torch.cosine_similarity(*pair, dim=0) for pair in zip(there, here, strict=True)) > 0.99


@pytest.mark.parametrize(("bfloat16", "optimiser"), [(True, "adamw"), (False, "sgd")])
def test_fine_tuning_resumes_on_the_device_and_serves_on_the_cpu(cleaned, judged, monkeypatch, bfloat16, optimiser):
    settings, save = replace(TUNED, optimiser=optimiser, epochs=2, sampling="even"), trainer.save_checkpoint

    def save_and_stop(*given):
        save(*given)
        raise KeyboardInterrupt

    with pretend_gpu(bfloat16=bfloat16):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(trainer, "SAVE_EVERY", 0)
            patch.setattr(trainer, "save_checkpoint", save_and_stop)
            api.train(cleaned, settings)
        result = api.train(cleaned, settings)
        there = top_category(cleaned, judged)
    assert (result.device, len(result.history), top_category(cleaned, judged)) == ("cuda", 2, there)


def test_a_student_is_taught_on_the_device_and_exported_from_it(cleaned, monkeypatch):
    export = torch.onnx.export

    def outside_the_pretence(*given, **options):
        torch.cuda.is_available = lambda: False  # until the pretence ends, which puts the real one back
        with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction():
            return export(*given, **options)

    with pretend_gpu() as gpu:
        monkeypatch.setattr(torch.onnx, "export", outside_the_pretence)
        result = api.export_model(
            cleaned, student=SMALL_BACKBONE, settings=api.StudentSettings(epochs=2, image_size=32)
        )
    assert gpu.operations > 1000
    assert result.agreement > 0.8
