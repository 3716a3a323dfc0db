"""The ONNX file, run as its card says and held against `predict`."""

import json
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from fetch_weights import SMALL_BACKBONE
from helpers import SUBJECT_NAMES, draw_folders, encode, invoke, scene, write, write_table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import webcars_cli as api
from webcars_cli.errors import InputError, NotReadyError
from webcars_cli.export.model import graphs
from webcars_cli.imaging.decode import squashed
from webcars_cli.model import trainer
from webcars_cli.model.graph import Graph

STUDENT = api.StudentSettings(epochs=3, image_size=64)


@pytest.fixture(scope="module")
def new_pictures(tmp_path_factory):
    root = draw_folders(tmp_path_factory.mktemp("new"), dict.fromkeys(SUBJECT_NAMES, 2), seed=9)
    for path in root.glob("*/*.jpg"):  # which `predict` would decode at a reduced size
        Image.open(path).save(path.with_suffix(".png"))
        path.unlink()
    write(root / "other.png", encode(scene(1), "PNG"))
    return sorted(root.rglob("*.png"))


def run_file(folder, paths):
    session, labels = (
        onnxruntime.InferenceSession(folder / "model.onnx"),
        (folder / "labels.txt").read_text().splitlines(),
    )
    found = [session.run(None, {"image": np.asarray(Image.open(path))[None]}) for path in paths]
    return [(dict(zip(labels, probabilities[0].tolist(), strict=True)), refused[0]) for probabilities, refused in found]


def assert_as_predict(workspace, folder, paths, tolerance):
    predicted = api.predict(workspace, paths).pictures
    for (probabilities, refused), ours in zip(run_file(folder, paths), predicted, strict=True):
        assert probabilities == pytest.approx({guess.category: guess.probability for guess in ours.top}, abs=tolerance)
        assert refused == (ours.category is None)
    assert {ours.category is None for ours in predicted} == {True, False}


@pytest.mark.parametrize(
    "changes", [{}, {"finetune": True, "image_size": 64, "step_groups": 6, "epochs": 4}], ids=["frozen", "tuned"]
)
def test_the_file_gives_predicts_answers(cleaned, new_pictures, changes):
    api.train(cleaned, api.TrainSettings(backbone=SMALL_BACKBONE, precision="full", **changes))
    result = api.export_model(cleaned)
    assert_as_predict(cleaned, result.folder, new_pictures, 0.02)
    assert (result.accuracy, result.agreement, "was not measured" in (result.folder / "README.md").read_text()) == (
        None,
        1,
        True,
    )
    assert not [
        path for path in result.folder.iterdir() if re.search(rb"site-packages|/tmp/|webcars_cli/", path.read_bytes())
    ]


@pytest.fixture(scope="module")
def default_model(tmp_path_factory, new_pictures):
    root = tmp_path_factory.mktemp("default")
    api.import_pictures(root / "workspace", draw_folders(root / "train", dict.fromkeys(SUBJECT_NAMES, 6)))
    tests = [(path.parent.name, path) for path in new_pictures if path.name != "other.png"]
    api.import_pictures(root / "workspace", write_table(root / "tests.csv", "category,path", tests), "test")
    api.train(root / "workspace")
    return root / "workspace", json.loads(
        invoke("export-model", "--out", root / "out", "--json", workspace=root / "workspace")
    )


def test_the_default_is_small_and_its_card_runs_with_three_libraries(default_model, new_pictures):
    workspace, result = default_model
    folder = workspace.parent / "out"
    assert_as_predict(workspace, folder, new_pictures, 0.1)
    card = (folder / "README.md").read_text()
    assert (result["bytes"] < 120e6, result["accuracy"]["value"], "right on 100.0%" in card) == (True, 1, True)
    code = re.search(r"```python\n(.*?)```", card, re.S)[1]
    Image.open(new_pictures[0]).save(folder / "photo.jpg")
    others = "import sys; sys.modules.update(dict.fromkeys(['torch', 'onnx', 'webcars_cli']))\n"
    printed = subprocess.run([sys.executable, "-c", others + code], cwd=folder, capture_output=True, text=True)
    assert (printed.stdout.split()[:1], len(code.splitlines())) == (["car"], 10), printed.stderr


def test_predict_on_a_few_pictures_loads_no_torch(default_model, new_pictures):
    script = (
        "import sys, webcars_cli as api; print(api.predict(*sys.argv[1:]).pictures[0].category, 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, default_model[0], new_pictures[0]], capture_output=True, text=True
    )
    assert done.stdout == "car False\n", done.stderr


@pytest.mark.skipif(
    not shutil.which("qemu-x86_64") or platform.machine() != "x86_64", reason="needs qemu-user on x86-64"
)
def test_the_integer_products_are_right_on_a_processor_without_vnni(default_model, tmp_path):
    weights = onnx.load(default_model[0].parent / "out" / "model.onnx").graph.initializer
    assert onnx.TensorProto.INT8 not in {tensor.data_type for tensor in weights}
    for name in ("signed", "portable"):
        add = Graph()
        product = add("DynamicQuantizeMatMul", "x", np.full((64, 64), 127, np.int8), np.ones(64, np.float32))
        if name == "portable":
            add.make_portable()
        write(tmp_path / name, add.serialised("x", product))
    script = """import numpy as np, onnxruntime as ort
for name in ("signed", "portable"):
    print(round(ort.InferenceSession(name).run(None, {"x": np.ones((8, 64), np.float32)})[0].max()))"""
    done = subprocess.run(
        ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", script], cwd=tmp_path, capture_output=True
    )
    signed, portable = map(int, done.stdout.split())
    assert signed != portable == 64 * 127


@given(st.integers(1, 700), st.integers(1, 700))
def test_a_picture_of_any_size_is_resized_as_pillow_does(height, width):
    add, image = Graph(), scene(height, (width, height))
    model = add.model(
        ("image", onnx.TensorProto.UINT8, [1, "h", "w", 3]), {graphs._resized(add, (64, 64)): ("y", 1, None)}
    )
    (found,) = onnxruntime.InferenceSession(model).run(None, {"image": np.asarray(image)[None]})
    assert np.abs(found[0].transpose(1, 2, 0) - squashed(image, (64, 64))).max() <= 2


def test_a_student_resumes_learns_and_loads_with_timm(cleaned, new_pictures, monkeypatch):
    save, steps = trainer.save_checkpoint, []

    def save_and_stop_once(*given):
        save(*given)
        steps.append(given[4])
        if len(steps) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SAVE_EVERY", 0)
    monkeypatch.setattr(trainer, "save_checkpoint", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        api.export_model(cleaned, student="resnet18", settings=STUDENT)
    assert not (cleaned / "model").exists()
    folder = api.export_model(cleaned, student="resnet18", settings=STUDENT).folder
    assert (steps == sorted(set(steps)), (cleaned / "teaching").exists()) == (True, False)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 50e6

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    paths = [path for path in new_pictures if path.name != "other.png"]
    with torch.no_grad():
        labels = model(torch.stack([transform(Image.open(path)) for path in paths])).argmax(dim=1)
    expected = [SUBJECT_NAMES[path.parent.name] for path in paths]
    assert [model.pretrained_cfg["label_names"][label] for label in labels] == expected
    assert [max(probabilities, key=probabilities.get) for probabilities, _ in run_file(folder, paths)] == expected


def test_what_cannot_be_exported_says_why_and_touches_nothing(cleaned, tmp_path):
    mine = write(tmp_path / "mine" / "notes.txt", "mine")
    for options, message in [
        ({"out": mine.parent}, "did not export as a model"),
        ({"settings": replace(STUDENT)}, "only with --student"),
        ({"student": api.TrainSettings.backbone}, "not a timm model"),
    ]:
        with pytest.raises(InputError, match=message):
            api.export_model(cleaned, **options)
    api.rename(cleaned, *list(SUBJECT_NAMES.values())[:2])
    guesses = api.predict(cleaned, next(cleaned.glob("images/*/*"))).pictures[0].top
    assert (len(guesses), sum(guess.probability for guess in guesses)) == (2, pytest.approx(1))
    with pytest.raises(NotReadyError, match="merged since training"):
        api.export_model(cleaned)
    assert (list(mine.parent.iterdir()), (cleaned / "model").exists()) == ([mine], False)


def test_the_card_counts_only_pictures_that_the_model_never_saw(cleaned, judged, tmp_path):
    api.export_clean(cleaned, settings=api.ExportSettings(val_share=0.25))
    api.train(cleaned)
    result = api.export_model(cleaned, student="resnet18", settings=replace(STUDENT, epochs=1, image_size=32))
    assert (result.basis, result.pictures, "on 26 cleaned" in (result.folder / "README.md").read_text()) == (
        "set-aside",
        9,
        True,
    )
    rows = [(SUBJECT_NAMES["house"], judged.parent / "house" / "0-1.jpg", "val")]
    api.import_pictures(cleaned, write_table(tmp_path / "val.csv", "category,path,split", rows))
    assert api.export_model(cleaned).accuracy is None


@pytest.mark.gpu
def test_a_student_taught_on_cuda_is_right_on_the_cpu(cleaned):
    assert api.export_model(cleaned, student=SMALL_BACKBONE, settings=STUDENT, device="cuda").agreement > 0.9
