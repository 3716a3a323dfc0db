"""Other machines: busy cores, other GPUs, no compiler, no shared OpenMP, and a hub that moves on."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
import torch
import transformers
from fake_site import reply
from fetch_weights import SMALL_BACKBONE
from gradients import gradients
from helpers import draw_folders, webcars, write
from safetensors.torch import load_file

import webcars_cli as api
from webcars_cli import parallel
from webcars_cli.errors import ModelError
from webcars_cli.model import device, finetune_model, head_training, trainer
from webcars_cli.model.backbone import Backbone
from webcars_cli.model.head import Head
from webcars_cli.model.networks import TimmNetwork
from webcars_cli.model.sampling import TrainingData
from webcars_cli.model.tensors import read_tensors
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT
from webcars_cli.settings import DEFAULT_BACKBONE

SMALL = api.TrainSettings(backbone=SMALL_BACKBONE)
ONE_STEP = api.TrainSettings(finetune=True, epochs=1, step_groups=1, group_size=1, passes=0.01, device="cpu")
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 16}


@pytest.fixture
def pictures(workspace, tmp_path):
    api.import_pictures(workspace, draw_folders(tmp_path / "pictures", {"car": 4, "tree": 4}))
    return tmp_path / "pictures"


def tiny_backbone(family, folder):
    """A model of that family with random weights, saved as its library saves one."""
    torch.manual_seed(0)
    if family.startswith("timm "):
        import timm

        timm.models.save_for_hf(timm.create_model(family.removeprefix("timm ")), folder, safe_serialization=True)
    else:
        sizes = (
            {"depths": [1, 1], "hidden_sizes": [8, 8], "num_stages": 2} if family in ("resnet", "convnext") else TINY
        )
        transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **sizes)).save_pretrained(folder)
        write(
            folder / "preprocessor_config.json",
            json.dumps({"size": 32, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}),
        )
    return str(folder)


@pytest.mark.parametrize("family", ["default", "vit", "dinov2", "resnet", "convnext", "timm test_vit", "timm vgg11"])
def test_each_family_of_backbones_can_be_fine_tuned_and_loaded(workspace, pictures, tmp_path, family):
    backbone = DEFAULT_BACKBONE if family == "default" else tiny_backbone(family, tmp_path / "backbone")
    assert len(api.train(workspace, replace(ONE_STEP, backbone=backbone)).history) == 1
    assert len(api.load_classifier(workspace).predict(pictures / "car" / "0-0.jpg").top) == 2
    shutil.rmtree(tmp_path)  # the weights are large


def test_faiss_and_torch_never_load_in_one_process(pictures, tmp_path):
    log = write(tmp_path / "loaded.log", "")
    spy = f"""import os, sys
def note(event, given):
    if event == "import" and given[0] in ("faiss", "torch"):
        print(os.getpid(), given[0], file=open({str(log)!r}, "a"), flush=True)
sys.addaudithook(note)"""
    env = {"PYTHONPATH": os.pathsep.join([str(write(tmp_path / "spy" / "sitecustomize.py", spy).parent), *sys.path])}
    webcars(
        "run",
        pictures,
        "--backbone",
        SMALL_BACKBONE,
        cwd=tmp_path,
        env={**env, "WEBCARS_IMAGENET": str(pictures / "car")},
    )
    loaded = {tuple(line.split()) for line in log.read_text().splitlines()}
    assert {library for _, library in loaded} == {"faiss", "torch"}
    assert len({process for process, _ in loaded}) == len(loaded)


def test_small_products_run_on_one_thread_and_the_callers_threads_come_back(cleaned, monkeypatch):
    seen, forward, before = set(), Head.forward, torch.get_num_threads()

    def watched(*given):
        if not seen:
            seen.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
        seen.add(torch.get_num_threads())
        return forward(*given)

    monkeypatch.setattr(Head, "forward", watched)
    api.train(cleaned, replace(SMALL, device="cpu"))
    assert (seen, torch.get_num_threads()) == ({1}, before)


def test_a_step_shared_among_threads_gives_the_same_head(monkeypatch):
    rng = np.random.default_rng(0)
    pooled, grid = rng.standard_normal((60, 8), np.float32) / 8, rng.standard_normal((60, 4, 3), np.float32)
    features = head_training.DeviceFeatures(pooled, grid, np.zeros(3, np.float32), torch.device("cpu"))
    training_data, heads = TrainingData(5, np.arange(50) % 5, np.ones(50), [np.arange(50, 60)]), []
    monkeypatch.setattr(torch, "get_num_threads", lambda: parallel.CORES)
    for groups_a_thread in (1000, 10):
        monkeypatch.setattr(head_training, "_WORTH_A_THREAD", groups_a_thread)
        heads.append(head_training.fit_head(features, training_data, SMALL, np.random.default_rng(1)).state_dict())
    torch.testing.assert_close(*heads, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("files", "is_limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu.max": "max 100000\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_cpu_quota_limits_the_cores(tmp_path, files, is_limited):
    for name, text in files.items():
        write(tmp_path / name, text)
    assert parallel.usable_cores(tmp_path) == (1 if is_limited else len(os.sched_getaffinity(0)))


def test_without_a_compiler_nothing_is_compiled(tmp_path):
    script = "import torch; from webcars_cli.model.device import can_compile; print(can_compile(torch.device('cpu')))"
    env = {**os.environ, "CC": "none", "CXX": "none", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stdout == "False\n"


def test_a_gpu_that_the_wheel_cannot_run_on_is_named_and_passed_over(cleaned, monkeypatch):
    class Warnings(api.Progress, list):
        warn = list.append

    def ones(*size, device=None, real=torch.ones, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
        return real(*size, device=device, **options)

    with monkeypatch.context() as patch:
        for owner, name, value in [
            (torch.cuda, "is_available", lambda: True),
            (torch.cuda, "device_count", lambda: 1),
            (torch, "ones", ones),
        ]:
            patch.setattr(owner, name, value)
        assert device.choose_device("auto", warnings := Warnings()).type == "cpu"
        assert "no kernel image" in warnings[0]
        with pytest.raises(ModelError, match=r"no kernel image.*--device cpu"):
            api.train(cleaned, replace(SMALL, device="cuda"))


def test_memory_running_out_on_mps_splits_the_batch_and_elsewhere_names_the_remedy(cleaned, tmp_path, monkeypatch):
    encode_image = TimmNetwork.encode_image

    def exhausted(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 6.7 GB)")

    monkeypatch.setattr(
        TimmNetwork,
        "encode_image",
        lambda network, batch: (encode_image if len(batch) < 3 else exhausted)(network, batch),
    )
    monkeypatch.setenv("WEBCARS_CACHE", str(tmp_path / "empty-cache"))
    assert api.train(cleaned, SMALL).embedded == 36
    monkeypatch.setattr(Head, "forward", exhausted)
    monkeypatch.setattr(Backbone, "encode_image", exhausted)
    for stage in (api.train, lambda workspace: api.predict(workspace, workspace / "images")):
        with pytest.raises(ModelError, match=r"Out of memory.*--device cpu"):
            stage(cleaned)


def test_fine_tuning_needs_no_empty_tensor_and_on_mps_no_channels_last():
    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function.__name__ in ("matmul", "einsum", "cat"):
                assert all(given.numel() for given in arguments if isinstance(given, torch.Tensor))
            return function(*arguments, **options or {})

    with Watch():
        assert gradients()
    assert device.memory_format(torch.device("mps")) == torch.contiguous_format


def test_a_card_without_bfloat16_trains_in_float16_with_a_scaled_loss(workspace, pictures, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert device.training_precision(torch.device("cuda"), ONE_STEP.precision) == torch.float16

    scales, update = [], torch.GradScaler.update
    monkeypatch.setattr(torch.GradScaler, "update", lambda scaler: (scales.append(scaler.get_scale()), update(scaler)))
    monkeypatch.setattr(finetune_model, "training_precision", lambda *_: torch.float16)
    api.train(
        workspace, replace(ONE_STEP, backbone=tiny_backbone("vit", pictures.parent / "vit"), epochs=12, step_groups=4)
    )
    saved = load_file(next(workspace.glob("models/*.safetensors")))
    assert min(scales) > 1
    assert 0 < saved["model.head.classifier.weight"].abs().max() < 1


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc")
def test_tensors_that_were_read_keep_no_hold_on_their_file(cleaned):
    file = next(cleaned.glob("models/*.safetensors"))
    parts, _ = read_tensors(file)
    assert parts and str(file) not in Path("/proc/self/maps").read_text()


def test_a_checkpoint_or_sized_pictures_cut_short_are_made_again(workspace, pictures, monkeypatch):
    settings, save = replace(ONE_STEP, backbone=SMALL_BACKBONE, image_size=32), trainer.save_checkpoint

    def save_and_stop(*given):
        save(*given)
        raise KeyboardInterrupt

    for pattern in ("*.safetensors", "*.pixels"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(trainer, "save_checkpoint", save_and_stop)
            api.train(workspace, settings)
        os.truncate(next(workspace.glob(f"finetuning/{pattern}")), 1000)
        assert len(api.train(workspace, settings).history) == 1


def hub(site, tmp_path):
    """The environment of a machine with no weights, whose hub is `site`."""
    cache = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    return {**cache, "HF_ENDPOINT": site.url(""), "HF_HUB_OFFLINE": "0", "HF_HUB_ETAG_TIMEOUT": "10"}


def list_files(site, weights, names):
    """Say what one revision holds, as both of the hub's listings do."""
    api_path = f"/api/models/{weights.name}"
    siblings = [{"rfilename": name} for name in names]
    site.routes[f"{api_path}/revision/{weights.revision}"] = reply(
        {"id": weights.name, "sha": weights.revision, "siblings": siblings}
    )
    files = [
        {"type": "file", "path": name, "oid": name, "size": (weights.folder / name).stat().st_size} for name in names
    ]
    site.routes[f"{api_path}/tree/{weights.revision}"] = reply(files)


def test_a_classifier_fetches_the_revision_that_it_recorded_and_mends_it(site, cleaned, judged, tmp_path):
    weights = find_weights(SMALL_BACKBONE, SILENT)
    names = ("config.json", "model.safetensors")
    list_files(site, weights, names)
    for name in names:
        data = (weights.folder / name).read_bytes()
        headers = {"ETag": f'"{len(data)}"', "X_Repo_Commit": weights.revision, "Content_Length": str(len(data))}
        site.routes[f"/{SMALL_BACKBONE}/resolve/{weights.revision}/{name}"] = reply(data, **headers)
    arguments = "predict", judged.parent / "house" / "0-1.jpg", "--workspace", cleaned
    first = webcars(*arguments, cwd=tmp_path, env=hub(site, tmp_path)).stdout
    os.truncate(next(tmp_path.glob("hub/*/snapshots/*/model.safetensors")), 1000)
    assert webcars(*arguments, cwd=tmp_path, env=hub(site, tmp_path)).stdout == first


def test_the_default_is_asked_for_by_its_pinned_revision_and_a_gated_model_says_to_log_in(site, cleaned, tmp_path):
    list_files(site, weights := find_weights(DEFAULT_BACKBONE, SILENT), ["config.json"])
    site.routes[f"/{DEFAULT_BACKBONE}/resolve/{weights.revision}/config.json"] = reply(
        status=401, X_Error_Code="GatedRepo"
    )
    done = webcars(
        "train", "--backbone", DEFAULT_BACKBONE, "--workspace", cleaned, cwd=tmp_path, env=hub(site, tmp_path), expect=1
    )
    assert "log in with `hf auth login`" in done.stderr
