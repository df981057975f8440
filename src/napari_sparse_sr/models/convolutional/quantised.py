"""A model's weights as 16-bit integers, scaled so that no sum can overflow."""

import itertools

import numpy as np

from napari_sparse_sr.models.convolutional.differences import MEASURES, with_rivals
from napari_sparse_sr.models.convolutional.kernels.narrow import (
    BLOCK,
    MOST_CODE,
    MOST_RESPONSE,
    Weights,
)
from napari_sparse_sr.models.convolutional.model import ConvolutionalModel
from napari_sparse_sr.models.convolutional.reference import responses, shuffled
from napari_sparse_sr.models.convolutional.runner import padded_synthesis

#: Four differences, as `(down, row, column)`, whose 3x3 neighbourhoods link all of a 5x5 square.
PINWHEEL = ((0, -1, -1), (0, 1, 0), (1, -1, 1), (1, 0, -1))

_TO_POINTS = np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2
_INPUT_GAIN = 128.0  # 8-bit differences just fit
_HEADROOM = 1.15
_MOST_FRACTION = 0.9999


def probe(halo: int) -> np.ndarray:
    """An 8-bit tile of what excites the codes most: edges, spots, stripes, noise and texture."""
    y, x = np.ogrid[-halo : 16 + halo, -halo : 72 + halo]
    random = np.random.default_rng(0).random((y.size, x.size))
    shapes = np.sin(0.3 * y + 2 * np.sin(0.23 * x)) + np.sin(0.008 * x * x + 0.1 * y)
    parts = [0.5 + shapes / 4 + random / 20, shapes > 0, random < 0.03, (x + (y > 8) * y) % 5 < 2]
    return (255 * np.select([x < 20, x < 44, x < 56, x < 66], parts, 0.6 * random)).astype("f4")


def quantised(model: ConvolutionalModel) -> tuple[Weights, np.ndarray] | None:
    """The model in integers with room for the `probe`, and its true detail; None if it has none."""
    theta, rivalry = np.split(with_rivals(model.thresholds), [MEASURES], axis=2)
    if (model.thresholds < 0).any() or (rivalry > _MOST_FRACTION).any():
        return None
    with np.errstate(all="ignore"):
        *stages, subpixels = responses(model, probe(model.reach))
    peaks = np.array([np.abs(one).max(axis=(1, 2)) for one in stages])
    if not (peaks < 1e6).all():
        return None
    # An atom that the probe hardly excites may still respond to something else.
    peaks = np.maximum(peaks, np.median(peaks, axis=1, keepdims=True) / 4 + 1e-6)
    most_gains = _MOST_FRACTION * _INPUT_GAIN / np.maximum(theta.max(axis=2), 1e-9)
    gains = np.minimum(MOST_RESPONSE / (_HEADROOM * peaks), most_gains)
    rivals = np.arange(model.atoms) ^ 1
    gains = np.minimum(gains, _MOST_FRACTION * gains[:, rivals] / np.maximum(rivalry[..., 0], 1e-9))
    banks = [_analysis_bank(model), *model.inhibition, padded_synthesis(model.synthesis)]
    code_gains = [np.full(4, _INPUT_GAIN / 4), *(gains / 2)]
    filters, shifts = [], []
    for bank, before, after in zip(banks, code_gains, [*gains, None], strict=True):
        bank = bank / before[:, None, None]
        points = _TO_POINTS @ bank @ _TO_POINTS.T
        # Rounding adds at most a half to each of 9 points, and each point sums 4 codes.
        room = (2**31 - 1) / MOST_CODE - 18 * bank.shape[1]
        largest = np.maximum(
            np.abs(bank).sum((1, 2, 3)) / room, np.abs(points).max((1, 2, 3)) / 32767
        )
        factors = 1 / np.maximum(largest, 1e-20)
        if after is not None:
            shifts.append(np.floor(np.log2(factors / after)).clip(max=31))
            factors = after * 2 ** shifts[-1]
        blocks = (points * factors[:, None, None, None]).reshape(
            -1, BLOCK, len(before) // 2, 2, 4, 4
        )
        filters.append(_paired(blocks.transpose(0, 4, 2, 5, 1, 3)).ravel())
    if np.min(shifts) < 0:
        return None
    shares = np.concatenate([theta / _INPUT_GAIN, rivalry / gains[:, rivals, None]], axis=2)
    fractions = 32768 * shares * gains[..., None]
    thresholds = _paired(fractions.reshape(model.stages, -1, 2, MEASURES + 1).swapaxes(2, 3))
    units = (1 / factors).astype(np.float32)
    weights = Weights(
        np.concatenate(filters), np.array(shifts, np.int32), thresholds, units, _INPUT_GAIN
    )
    return weights, shuffled(model, subpixels)


def _paired(values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.int16, order="C").view(np.int32)[..., 0].copy()


def _analysis_bank(model: ConvolutionalModel) -> np.ndarray:
    """The 5x5 atoms as 3x3 filters on the `PINWHEEL`."""
    stencils = np.zeros((36, 5, 5))
    taps = itertools.product(PINWHEEL, (1, 2, 3), (1, 2, 3))
    for stencil, ((down, y, x), v, u) in zip(stencils, taps, strict=True):
        stencil[y + v, x + u], stencil[y + v + down, x + u + 1 - down] = -1, 1
    atoms = model.atom_patches().reshape(-1, 25)
    return (atoms @ np.linalg.pinv(stencils.reshape(36, 25), 1e-9)).reshape(-1, 4, 3, 3)
