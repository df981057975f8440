"""Gradient descent on a convolutional model, from scratch or held near a starting point."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_sparse_sr.models.convolutional import ConvolutionalModel
from napari_sparse_sr.models.convolutional.features import DIFFERENCES, MEASURES
from napari_sparse_sr.runtime.progress import Progress, report
from napari_sparse_sr.runtime.threads import single_threaded_blas
from napari_sparse_sr.training.backward import loss_and_gradient
from napari_sparse_sr.training.crops import Draw, batches
from napari_sparse_sr.training.soap import Soap

_MATRICES = ("analysis", "inhibition", "synthesis")
E = lambda k, d: float(os.environ.get(k, d))


def untrained(scale: int, atoms: int, stages: int, random: np.random.Generator) -> ConvolutionalModel:
    """A model that adds no detail yet, and whose stages pass their codes on almost unchanged."""
    inhibition = random.normal(0, E("INIT", 0.4) / (3 * atoms**0.5), (stages - 1, atoms, atoms, 3, 3))
    inhibition[..., 1, 1] += np.eye(atoms)
    return ConvolutionalModel(
        scale=scale,
        analysis=random.normal(0, E("AN", 0.15), (atoms, DIFFERENCES)),
        inhibition=inhibition,
        synthesis=np.zeros((scale**2, atoms, 3, 3)),
        thresholds=np.full((stages, atoms, MEASURES), E("TH", 0.04)),
    )


def descend(
    start: ConvolutionalModel,
    draw: Draw,
    random: np.random.Generator,
    *,
    steps: int,
    rate: float,
    batch: int = 8,
    penalty: float = 0.0,
    decay: float = 0.0,
    checkpoints: int = 20,
    progress: Progress | None = None,
    message: str = "Training",
) -> Iterator[tuple[int, ConvolutionalModel]]:
    """Yield `(steps done, model)` at evenly spaced checkpoints.

    The objective is the square error relative to bicubic's, plus `penalty |W - W0|^2` with the
    weights `W0` of `start`. The rate warms up, holds, then falls linearly to zero. `decay` is
    weight decay, for long runs.
    """
    anchor = start.parts()[1]
    weights = {name: array.copy() for name, array in anchor.items()}
    optimiser = Soap(_MATRICES, E("B1", 0.9), E("B2", 0.99))
    crops = batches(draw, batch, random)
    with single_threaded_blas():
        for step in range(1, steps + 1):
            if step % 8 == 1:
                report(progress, message, step - 1, steps)
            tiles, targets = next(crops)
            gradients = loss_and_gradient(weights, tiles, targets)[1]
            for name, gradient in gradients.items():
                gradient = gradient * (2 / targets.size)
                if penalty:
                    gradient += 2 * penalty * (weights[name] - anchor[name])
                gradients[name] = _as_matrices(name, gradient)
            length = rate * min(step / 50, 1, (steps - step + 1) / (E("FALL", 0.8) * steps))
            for name, direction in optimiser.directions(gradients).items():
                if decay and name in _MATRICES:
                    weights[name] *= 1 - length * decay
                weights[name] -= length * (E("THLR", 1) if name == "thresholds" else 1) * direction.reshape(weights[name].shape)
            np.maximum(weights["thresholds"], 0, out=weights["thresholds"])
            _centre(weights["synthesis"])
            if step * checkpoints // steps > (step - 1) * checkpoints // steps:
                yield step, replace(start, name="", **weights)  # type: ignore[arg-type]


def _as_matrices(name: str, gradient: np.ndarray) -> np.ndarray:
    if name == "synthesis":
        _centre(gradient)
    return gradient.reshape(*gradient.shape[:-3], np.prod(gradient.shape[-3:])) if gradient.ndim > 3 else gradient


def _centre(synthesis: np.ndarray) -> None:
    """Give each high-resolution atom zero sum: detail then moves intensity, but makes none."""
    synthesis -= synthesis.mean(axis=(0, 2, 3), keepdims=True)
