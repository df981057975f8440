"""A convolutional model's equations, plainly and in float64: what the kernels must reproduce."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_sparse_sr.imaging.resample import apply_taps, taps
from napari_sparse_sr.models.base import Runner
from napari_sparse_sr.models.convolutional.differences import (
    CONTEXT,
    FADE,
    FLOOR_REACH,
    SLOPE_SHARE,
    with_rivals,
)
from napari_sparse_sr.models.convolutional.model import ConvolutionalModel

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise

_INSIDE = (..., slice(CONTEXT, -CONTEXT), slice(CONTEXT, -CONTEXT))


def _around(plane: np.ndarray, side: int) -> np.ndarray:
    # Not SciPy's filters: the integer runner starts from this module, and their import is slow.
    return sliding_window_view(np.pad(plane, side // 2, "edge"), (side, side))


def _filtered(plane: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`plane` correlated with a square of `weights`, or with each of several."""
    return np.tensordot(weights, _around(plane, weights.shape[-1]), ((-2, -1), (2, 3)))


def measures(plane: np.ndarray) -> np.ndarray:
    """The gradient, the roughness and the floor of each pixel."""
    pairs = np.array([[1, 1, 0]] * 3) / 12
    across, down = (np.abs(np.diff(plane, axis=axis, append=0)) for axis in (1, 0))
    gradient = _filtered(across, pairs) + _filtered(down, pairs.T)
    curvature = _filtered(plane, np.outer([1, -2, 1], [1, -2, 1]))
    roughness = _around(np.abs(curvature), 7).mean(axis=(2, 3))
    floor = _around(roughness, 13)[..., ::6, ::6].min(axis=(2, 3))
    return np.array([gradient, roughness / 4, floor / 2])


def structure_gate(plane: np.ndarray) -> np.ndarray:
    """From 0 where there is only noise to 1 where structure stands above it."""
    plane = plane.astype(float) - plane.flat[0]
    gradient, _, floor = measures(plane)
    bend = np.outer(np.repeat([0, 1, 0], 3), np.repeat([1, -2, 1], 3))
    bends = np.abs(_filtered(plane, np.array([bend, bend.T]))).sum(axis=0) / 9
    ratio = _around(bends, 7).mean(axis=(2, 3)) / (floor + SLOPE_SHARE * gradient + 1e-15)
    return np.interp(ratio, FADE, (0, 1))


def responses(model: ConvolutionalModel, plane: np.ndarray) -> list[np.ndarray]:
    """Each stage's responses to `plane` without its `CONTEXT`, and last the detail by sub-pixel.

    Codes beyond the plane count as zero.
    """
    plane = plane.astype(float) - plane.flat[0]
    local = measures(plane)[_INSIDE]
    found = [_filtered(plane, model.atom_patches())[_INSIDE]]
    banks, rivals = [*model.inhibition, model.synthesis], np.arange(model.atoms) ^ 1
    for theta, bank in zip(with_rivals(model.thresholds), banks, strict=True):
        sizes = np.abs(found[-1])
        threshold = np.tensordot(theta[:, :-1], local, 1) + theta[:, -1, None, None] * sizes[rivals]
        codes = np.sign(found[-1]) * (sizes - threshold).clip(0)
        padded = np.pad(codes, ((0, 0), (1, 1), (1, 1)))
        windows = sliding_window_view(padded, (3, 3), axis=(1, 2))
        found.append(np.tensordot(bank, windows.transpose(0, 3, 4, 1, 2), 3))
    return found


def subpixels(model: ConvolutionalModel, plane: np.ndarray) -> np.ndarray:
    """The last of the `responses`."""
    return responses(model, plane)[-1]


def shuffled(model: ConvolutionalModel, phases: np.ndarray) -> np.ndarray:
    """The `subpixels` as one plane, without the rim that the missing codes spoil."""
    rim, (_, down, across) = model.stages, model.scales
    inside = phases[:, rim:-rim, rim:-rim]
    _, rows, columns = inside.shape
    return (
        inside.reshape(down, across, rows, columns).transpose(2, 0, 3, 1).reshape(rows * down, -1)
    )


class ReferenceRunner(Runner):
    """The model in plain NumPy."""

    def __init__(self, model: ConvolutionalModel) -> None:
        self._model = model

    def detail(
        self,
        tile: np.ndarray,
        origin: tuple[int, int],
        mask: np.ndarray | None = None,
        noise: "Noise | None" = None,
    ) -> np.ndarray:
        (_, down, across), halo = self._model.scales, self._model.reach
        detail = shuffled(self._model, subpixels(self._model, tile))
        if self._model.skips:
            detail *= structure_gate(tile)[halo:-halo, halo:-halo].repeat(down, 0).repeat(across, 1)
        if self._model.floor:
            darkest = _around(tile, 2 * FLOOR_REACH + 1)[halo:-halo, halo:-halo].min(axis=(2, 3))
            axes = taps(range(len(detail)), down), taps(range(detail.shape[1]), across)
            plain = apply_taps(tile.astype(float), (-halo, -halo), *axes, np.empty(detail.shape))
            room = darkest.repeat(down, 0).repeat(across, 1) - plain
            added, peaks = (np.minimum(room, 0) - detail).clip(0), detail.clip(0)
            cells = (one.reshape(len(darkest), down, -1, across) for one in (added, peaks))
            y, x = self._model.margins
            boxes = (sliding_window_view(one.sum((1, 3)), (2 * y + 1, 2 * x + 1)) for one in cells)
            owed, held = (one.sum((2, 3)) for one in boxes)
            shares = np.minimum(owed / (held + 1e-30), 1).repeat(down, 0).repeat(across, 1)
            inside = np.s_[y * down : -y * down or None, x * across : -x * across or None]
            detail = (detail + added)[inside] - shares * peaks[inside]
        return detail.astype(np.float32)
