"""Plots, each as the bytes of a PNG file."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..records import Epoch

KEPT, DROPPED = "#1b7f5c", "#c2412d"


def accuracy_by_group_size(curves: Mapping[int, Mapping[int, float]]) -> bytes:
    """Plot `curves`, which holds the accuracy by per cent of planted noise and then by group size."""
    figure, (axes,) = _figure(("Pictures in a group", "Test accuracy"))
    for noise, curve in sorted(curves.items()):
        label = f"{noise}% planted noise" if noise else "as crawled"
        axes.plot(*zip(*sorted(curve.items()), strict=True), marker="o", label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return _png(figure)


def training_curves(history: Sequence[Epoch]) -> bytes:
    figure, (loss, accuracy) = _figure(("Epoch", "Loss"), ("Epoch", "Accuracy on training groups"))
    epochs = [entry.epoch for entry in history]
    loss.plot(epochs, [entry.loss for entry in history], marker="o", color=DROPPED)
    accuracy.plot(epochs, [entry.accuracy for entry in history], marker="o", color=KEPT)
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (loss, accuracy):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _png(figure)


def score_histogram(scores: np.ndarray, kept: np.ndarray, threshold: float) -> bytes:
    figure, (axes,) = _figure(("Score", "Pictures"))
    bins = np.linspace(0, 1, 41).tolist()
    parts = [scores[kept], scores[~kept]]
    axes.hist(parts, bins, stacked=True, log=True, color=[KEPT, DROPPED], label=["kept", "not kept"])
    axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return _png(figure)


def precision_and_recall(scores: np.ndarray, good: np.ndarray, kept: np.ndarray) -> bytes:
    """Plot both against the threshold. `good` is each image's verdict, or its probability of being good."""
    figure, (axes,) = _figure(("Recall", "Precision"))
    order = np.argsort(-scores)
    found = np.cumsum(good[order])
    recall, precision = found / max(found[-1], 1e-9), found / np.arange(1, len(found) + 1)
    axes.plot(recall, precision, color=KEPT)
    point = good[kept].sum() / max(found[-1], 1e-9), good[kept].sum() / max(kept.sum(), 1)
    axes.plot(*point, "o", color="black", label="what is kept")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left")
    return _png(figure)


def _figure(*labels: tuple[str, str]) -> tuple[Figure, list[Axes]]:
    figure = Figure((4.6 * len(labels), 3), layout="constrained")
    panels = list(figure.subplots(1, len(labels), squeeze=False)[0])
    for axes, (across, up) in zip(panels, labels, strict=True):
        axes.set(xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=150)
    return data.getvalue()
