"""End-to-end training, several processes, and the paper's experiments."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from fetch_weights import SMALL_BACKBONE
from gradients import gradients
from helpers import draw_folders, free_port, jpeg, query, write
from safetensors.torch import load_file

import webcars_cli as api
from webcars_cli.choices import Method
from webcars_cli.errors import ModelError, NotReadyError
from webcars_cli.model.finetune_model import FinetuneModel, crop_and_flip
from webcars_cli.model.trainer import Trainer
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT
from webcars_cli.training import experiment_trials
from webcars_cli.training.finetune import Finetuner

TUNED = api.TrainSettings(backbone=SMALL_BACKBONE, finetune=True, image_size=64, epochs=3, step_groups=4)
FLAGS = f"--backbone {SMALL_BACKBONE} --finetune --image-size 32 --step-groups 4 --device cpu".split()
SUBJECTS = ("car", "house", "tree")


@pytest.fixture
def pictures(workspace, tmp_path):
    api.import_pictures(workspace, draw_folders(tmp_path / "pictures", dict.fromkeys(SUBJECTS, 10)))
    api.import_pictures(workspace, draw_folders(tmp_path / "test", dict.fromkeys(SUBJECTS, 3), seed=1), "test")
    for seed in range(12):
        write(tmp_path / "patterns" / f"{seed}.jpg", jpeg(seed))
    api.import_pictures(workspace, tmp_path / "patterns", "negative")
    return tmp_path


def torchrun(*arguments, **env):
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, *map(str, arguments)],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", **env},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def weights_of(workspace):
    return load_file(next(workspace.glob("models/*.safetensors")))


def test_a_fine_tuned_model_learns_and_serves_every_later_stage(workspace, pictures):
    api.import_pictures(workspace, draw_folders(pictures / "examples", {"car": 2}, seed=2), "example")
    result = api.train(workspace, TUNED)
    assert result.history[-1].loss < result.history[0].loss
    assert (result.regulariser, result.plot.is_file(), (workspace / "finetuning").exists()) == (True, True, False)
    api.rerank(workspace, api.RerankSettings(rank_by="class-score"))
    assert np.mean([row["class_score"] for row in query(workspace) if row["role"] == "train"]) > 0.6
    assert api.report_accuracy(workspace).accuracy > 0.8
    assert api.predict(workspace, pictures / "test" / "house").pictures[0].top[0].category == "house"
    assert len(list((api.report_html(workspace).page.parent / "heat").iterdir())) >= 8
    assert api.report_map(workspace).basis == "planted noise"


@pytest.mark.parametrize(
    "changes",
    [*({"method": method, "group_size": 3} for method in Method), {"from_scratch": True}, {"folds": 2}],
    ids=str,
)
def test_every_variant_moves_the_backbone(workspace, pictures, changes):
    api.train(workspace, replace(TUNED, epochs=1, image_size=32, **changes))
    pretrained = load_file(find_weights(SMALL_BACKBONE, SILENT).folder / "model.safetensors")
    moved = (weights_of(workspace)["model.vision.conv1.weight"] - pretrained["conv1.weight"]).abs().max()
    assert moved > 0.1 if "from_scratch" in changes else 0 < moved < 0.01


def test_a_misfiled_picture_teaches_its_true_category_unless_sampling_is_even(workspace, pictures, monkeypatch):
    stray = next(draw_folders(pictures / "stray", {"tree": 1}, seed=3).rglob("*.jpg"))
    api.import_pictures(workspace, [{"path": stray, "category": "car"}])
    lessons, fit = [], Finetuner.fit
    monkeypatch.setattr(Finetuner, "fit", lambda *given: (lessons.append(given[1]), fit(*given))[1])
    for sampling in ("even", "score"):
        api.train(workspace, replace(TUNED, epochs=1, image_size=32, sampling=sampling))
    drawn = [np.bincount(lesson.labels, lesson.weights).round().tolist() for lesson in lessons]
    assert drawn == [[11, 10, 10], [10, 10, 11]]


def test_flags_override_the_preset(workspace, pictures):
    arguments = ["train", "--preset", "paper", *FLAGS, "--epochs", "1", "--workspace", workspace]
    subprocess.run([sys.executable, "-m", "webcars_cli", *arguments], check=True)
    used = json.loads(query(workspace, "select settings from runs where stage = 'train'")[0]["settings"])
    paper = api.TrainSettings.from_preset("paper")
    assert (paper.backbone, paper.group_size, paper.step_groups, paper.epochs) == ("timm/vgg16.tv_in1k", 2, 32, 10)
    assert [used[name] for name in ("backbone", "optimiser", "learning_rate", "attention_over", "epochs")] == [
        *(SMALL_BACKBONE, "sgd", 0.001, "picture", 1)
    ]


def test_a_diverging_run_says_so_and_saves_no_model(workspace, pictures):
    with pytest.raises(ModelError, match="Lower --learning-rate"):
        api.train(workspace, replace(TUNED, optimiser="sgd", learning_rate=10, image_size=32, epochs=8))
    assert not list(workspace.glob("models/*"))


def test_crops_and_flips_are_slices():
    stored = torch.arange(2 * 5 * 5 * 3).reshape(2, 5, 5, 3)
    crops = crop_and_flip(stored, torch.tensor([[0, 2], [1, 0]]), torch.tensor([False, True]), 3)
    assert torch.equal(crops, torch.stack([stored[0, :3, 2:], stored[1, 1:4, :3].flip(1)]))


def assert_same(ours, theirs, tolerance=1e-3):
    assert ours.keys() == theirs.keys()
    assert all((ours[name] - theirs[name]).norm() <= tolerance * ours[name].norm() for name in ours)
    assert all(ours[name].norm() > 0 for name in ours)


def test_a_step_that_does_not_fit_is_split_and_gives_the_same_gradients(monkeypatch):
    whole, forward = gradients(), FinetuneModel.forward

    def up_to_two(model, groups):
        if len(groups) > 2:
            raise torch.OutOfMemoryError
        return forward(model, groups)

    monkeypatch.setattr(FinetuneModel, "forward", up_to_two)
    assert_same(whole, gradients())


def test_two_processes_give_the_gradients_of_one(tmp_path):
    torchrun(Path(__file__).parents[1] / "gradients.py", tmp_path / "two.pt")
    assert_same(gradients(), torch.load(tmp_path / "two.pt"))


def test_two_processes_share_the_embedding_and_give_the_features_of_one(workspace, pictures, monkeypatch):
    def features(cache):
        shards = sorted(cache.glob("features/*/*.keys"))
        rows = {key: row for s in shards for key, row in zip(np.load(s), np.load(s.with_suffix(".rows")), strict=True)}
        return len(shards), np.array([rows[key] for key in sorted(rows)], np.float32)

    flags = "-m", "webcars_cli", "train", *FLAGS, "--epochs", 1, "--workspace", workspace, "--json"
    assert json.loads(torchrun(*flags, WEBCARS_CACHE=pictures / "two"))["embedded"] == 42
    monkeypatch.setenv("WEBCARS_CACHE", str(pictures / "one"))
    api.train(workspace, api.TrainSettings(backbone=SMALL_BACKBONE, device="cpu"))
    (shards, shared), (_, alone) = features(pictures / "two"), features(pictures / "one")
    assert shards >= 2
    assert shared == pytest.approx(alone, abs=0.01)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(workspace, pictures):
    script = (
        "from webcars_cli.model import trainer as f; f.SAVE_EVERY = 0; from webcars_cli.__main__ import main; main()"
    )
    arguments = [sys.executable, "-c", script, "train", *FLAGS, "--epochs", "6", "--workspace", workspace]
    with subprocess.Popen(arguments) as killed:
        while killed.poll() is None and not list(workspace.glob("finetuning/*.safetensors")):
            time.sleep(0.02)
        killed.kill()
    assert not list(workspace.glob("models/*"))
    resumed = subprocess.run(arguments, check=True, capture_output=True, text=True)
    assert "Fine-tuning: 24 of 24" not in resumed.stderr
    ours = weights_of(workspace)
    unbroken = subprocess.run(arguments, check=True, capture_output=True, text=True)
    assert "Fine-tuning: 24 of 24" in unbroken.stderr
    assert all(torch.equal(tensor, ours[name]) for name, tensor in weights_of(workspace).items())


def test_the_experiments_fill_both_tables_keep_outsiders_from_the_regulariser_and_carry_on(
    workspace, pictures, monkeypatch
):
    lessons, run = [], experiment_trials.TrialRunner._train_and_predict
    monkeypatch.setattr(
        experiment_trials.TrialRunner, "_train_and_predict", lambda *given: (lessons.append(given[1]), run(*given))[1]
    )
    design, frozen = api.ExperimentSettings(noise=[0, 40], group_sizes=[3]), api.TrainSettings(backbone=SMALL_BACKBONE)
    result = api.report_experiments(workspace, design, frozen)
    assert [(row.method, row.group_size) for row in result.rows if row.noise] == [
        *(("ap", 1), ("rgt", 2), ("ap+at", 1), ("rgt+at", 2), ("ap+at+r", 1), ("rgt+at+r", 2), ("rgt+at+r", 3))
    ]
    assert all((row.map is None) == (row.noise == 0) and row.accuracy > 0.5 for row in result.rows)
    assert result.plot.is_file()
    noisy = lessons[1]
    assert (noisy.weights[30:42].sum(), len(noisy.negatives[0]), noisy.weights[noisy.negatives[0]].sum()) == (6, 6, 0)
    assert (api.report_experiments(workspace, design, frozen), len(lessons)) == (result, 14)
    assert query(workspace, "select * from scores") == []


def test_fine_tuned_variants_take_as_many_steps_whatever_their_group_size(workspace, pictures, monkeypatch):
    steps, run = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda *given: (steps.append(given[0].batches.steps_per_epoch), run(*given))[1])
    design = api.ExperimentSettings(noise=[0], group_sizes=[3])
    api.report_experiments(workspace, design, replace(TUNED, epochs=1, image_size=32))
    assert steps == [4] * 7


def test_the_experiments_say_what_they_lack(workspace, tmp_path):
    api.import_pictures(workspace, draw_folders(tmp_path, {"car": 2, "tree": 2}))
    with pytest.raises(NotReadyError, match="--as negative"):
        api.report_experiments(workspace)
    with pytest.raises(NotReadyError, match="--as test"):
        api.report_experiments(workspace, api.ExperimentSettings(noise=[0]))


@pytest.mark.gpu
def test_cuda_gives_the_cpus_gradients_within_mixed_precision():
    assert_same(gradients(), gradients("cuda"), tolerance=0.3)


@pytest.mark.gpu
def test_a_model_fine_tuned_on_cuda_predicts_the_same_on_the_cpu(workspace, pictures):
    assert api.train(workspace, TUNED).device.startswith("cuda")
    found = [api.predict(workspace, pictures / "test", device=device).pictures for device in ("cuda", "cpu")]
    assert [row.top[0].category for row in found[0]] == [row.top[0].category for row in found[1]]
