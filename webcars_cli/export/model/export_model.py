"""Writing the classifier, or a student of it, as a folder that needs nothing of webcars."""

import json
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ... import __version__
from ...choices import Role, Stage
from ...classify import read_classifier
from ...curate import ensure_cut, on_current_verdicts
from ...duplicates import dedupe_if_stale
from ...errors import InputError, ModelError, NotReadyError
from ...model.distributed import on_rank_zero
from ...model.finetune_model import StudentModel
from ...model.memory import explaining_memory
from ...model.tensors import as_arrays
from ...pages.rendering import render
from ...privacy import public_location
from ...progress import SILENT, Progress
from ...records import Epoch
from ...report import Estimate
from ...settings import StudentSettings
from ...state.damage import repairing
from ...state.export_target import export_target
from ...state.freshness import training_changes
from ...state.remembered import load_flags
from ...store import candidates, manifest
from ...store.runs import record_run, require_training
from ...store.workspace import Location, Workspace, open_workspace
from ...training import Student, remove_scratch, train_student
from ...writers.output_folder import output_folder, refuse_edited, replacing
from ..splits import assign_splits
from .graphs import classifier_graph, student_graph
from .measure import Labelled, measure

USUAL_FOLDER = "model"
_HALF_MAX = np.finfo(np.float16).max
_LEAST_AGREEMENT = 0.8  # with the classifier: below this the file is wrong, not merely rounded


@dataclass(frozen=True)
class ModelExport:
    folder: Path
    bytes: int  # of model.onnx
    labels: int
    student: str | None
    basis: str  # the pictures that the file was run on: "test", "val", "set-aside" or "train"
    pictures: int
    accuracy: Estimate | None  # None on training pictures
    agreement: float  # of its top category with `predict`'s
    none_of_these: float
    history: list[Epoch]  # of a student's training
    stale: list[str]  # what has changed since `train`


def export_model(
    workspace: Location,
    out: Location | None = None,
    student: str | None = None,
    settings: StudentSettings = StudentSettings(),
    *,
    device: str = "auto",
    progress: Progress = SILENT,
) -> ModelExport:
    """Write `model.onnx`, `labels.txt` and a card to `out`, or to `model/` in the workspace, replacing earlier ones.

    With `student`, the name of a small timm model, that is first trained on the clean set and exported instead.
    """
    if student is not None and not student.strip():
        raise InputError("--student needs the name of a timm model, such as resnet18.")
    if out and Path(out).suffix.lower() == ".onnx":
        raise InputError("--out takes a folder, which will hold model.onnx, its labels and its card.")
    if not student and settings != StudentSettings():
        raise InputError("--epochs, --image-size, --learning-rate and --seed apply only with --student.")
    folder = output_folder(workspace, out, USUAL_FOLDER)
    with on_rank_zero(device), open_workspace(workspace) as opened, explaining_memory():
        require_training(opened.db)
        if student:
            ensure_cut(opened, progress)
        work = partial(_export, opened, folder, student, settings, device, progress)
        return on_current_verdicts(opened, work, progress) if student else repairing(opened, work)


def _export(
    workspace: Workspace, folder: Path, name: str | None, settings: StudentSettings, device: str, progress: Progress
) -> ModelExport:
    if not candidates.has_stored(workspace.db, Role.TRAIN):
        raise NotReadyError("There are no training pictures left to check the model on. Bring some back first.")
    with replacing(folder, partial(refuse_edited, folder), "model") as staging:
        dedupe_if_stale(workspace, progress)
        saved = read_classifier(workspace.root, progress)
        if len(set(saved.categories)) < len(saved.categories) or saved.removed:
            raise NotReadyError("Categories have been removed or merged since training. Run `webcars train` first.")
        classifier = saved.load(device, progress)
        student, set_aside = None, _set_aside(workspace) if name else []
        if name:
            unseen = {sha256 for _, sha256, _ in set_aside}
            student = train_student(workspace, classifier, settings.as_training(name, device), unseen, progress)
        with progress.task("Writing the model", 1, "models") as advance:
            graph = student_graph(student) if student else classifier_graph(saved, saved.load("cpu", progress))
            advance(1)
        labels = student.categories if student else saved.categories
        measured = measure(workspace, graph, labels, classifier, set_aside, progress)
        if not student and measured.agreement < _LEAST_AGREEMENT:
            raise ModelError(
                f"The ONNX form of '{saved.weights.name}' agrees with the classifier on only "
                f"{measured.agreement:.0%} of the pictures, so it was not written. Try --student resnet18."
            )
        if measured.agreement < _LEAST_AGREEMENT:
            progress.warn("The student has learnt poorly. Try more --epochs, or a lower --learning-rate.")
        result = ModelExport(
            folder, len(graph), len(labels), student.weights.name if student else None, **vars(measured),
            history=student.history if student else [], stale=training_changes(workspace),
        )  # fmt: skip
        backbone = public_location((student or saved).weights.name)
        card = render(
            "webcars_cli.export", "model.md", model=result, labels=labels, backbone=backbone, student=student,
            training=saved.settings, version=__version__, date=date.today(),
        )  # fmt: skip
        (staging.root / "model.onnx").write_bytes(graph)
        (staging.root / "labels.txt").write_bytes("".join(f"{label}\n" for label in labels).encode())
        (staging.root / "README.md").write_text(card, "utf-8")
        if student:
            _write_for_timm(student, staging.root)
    if student:
        remove_scratch(workspace.root, StudentModel)
    record_run(workspace.db, "export-model", {"student": name, **vars(settings)}, result)
    return result


def _set_aside(workspace: Workspace) -> list[Labelled]:
    """Return the pictures that the export's shares put in val and test, so that a student can be tested on those."""
    settings = export_target(workspace.root, None, None, load_flags(workspace, Stage.EXPORT)).settings
    rows = list(manifest.kept_rows(workspace.db))
    unsplit = {row["sha256"] for row in rows if row["split"] in (None, "train")}
    held = (row for row in assign_splits(workspace.db, rows, settings, SILENT)[0] if row["split"] != "train")
    return [(row["category"], row["sha256"], row["path"]) for row in held if row["sha256"] in unsplit]


def _write_for_timm(student: Student, folder: Path) -> None:
    """Write the two files that `timm.create_model("local-dir:...")` reads, the weights in half precision."""
    model, config, count = student.model, student.weights.config, len(student.categories)
    seen = {
        "input_size": [3, model.side, model.side],
        "crop_pct": model.side / model.stored_side,
        "crop_mode": "squash",
    }
    usual = {key: value for key, value in config["pretrained_cfg"].items() if not key.startswith(("test_", "label_"))}
    config |= {"num_classes": count, "label_names": student.categories}
    config["pretrained_cfg"] = {**usual, **seen, "interpolation": "bilinear", "num_classes": count}
    (folder / "config.json").write_text(json.dumps(config, indent=2), "utf-8")
    arrays = as_arrays(model.vision.state_dict())
    halved = {
        name: array.astype(np.float16)
        for name, array in arrays.items()
        if array.ndim > 1 and np.abs(array).max() < _HALF_MAX
    }
    (folder / "model.safetensors").write_bytes(save(arrays | halved))
