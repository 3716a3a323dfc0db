"""Scoring made-up embeddings, with no backbone."""

import numpy as np

from webcars_cli.ranking import fitted
from webcars_cli.ranking.labels import Labels
from webcars_cli.ranking.posterior import fit_mixture
from webcars_cli.ranking.signals import SignalInputs
from webcars_cli.ranking.whitening import fit_whitening
from webcars_cli.records import Features


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def posterior_of(pooled, labels):
    everyone = np.ones(len(labels), bool)
    whitened = fit_whitening(Features(pooled, np.zeros((len(labels), 1, 1))), np.arange(len(labels))).apply(pooled)
    inputs = SignalInputs(Labels(labels, np.arange(len(labels))), pooled, *whitened, None, everyone, everyone)
    return fit_mixture(inputs, None, everyone, fitted.load().rounds)
