"""Measuring a camera's noise from an ordinary image."""

from typing import Any, NamedTuple

import numpy as np

from napari_sparse_sr.imaging.metrics import noise_level
from napari_sparse_sr.imaging.pixels import as_image
from napari_sparse_sr.imaging.planes import layout_of
from napari_sparse_sr.training.regions import simulated_regions

_BLOCK = 16
_BINS = 8
_PIXELS = 1_000_000


class Noise(NamedTuple):
    """The arguments of `Degradation` that describe noise."""

    noise: float
    gain: float
    offset: float


def measure_noise(image: Any, rgb: bool | None = None, axes: Any = None) -> Noise:
    """Fit `variance = noise^2 + gain (value - offset)` to the smoother parts of `image`.

    `offset` is the darkest level seen, so `noise` includes the background's shot noise.
    A lazy image is sampled.
    """
    image = as_image(image)
    layout = layout_of(image, rgb, axes)
    regions = simulated_regions(0, image, layout, None, 1, 128, _PIXELS, np.random.default_rng(0))
    blocks = [
        block
        for region in regions
        for y in range(0, max(len(region.high) - _BLOCK, 0) + 1, _BLOCK)
        for x in range(0, max(region.high.shape[1] - _BLOCK, 0) + 1, _BLOCK)
        if np.isfinite(block := region.high[y : y + _BLOCK, x : x + _BLOCK]).all()
        and block.min() < block.max()
    ]
    if not blocks:
        return Noise(0.0, 0.0, 0.0)
    measured = np.array(
        sorted((block.mean(dtype=float), noise_level(block) ** 2) for block in blocks)
    )
    # Texture only adds to the estimate, so medians of blocks of like brightness resist it.
    groups = np.array_split(measured, min(_BINS, len(measured)))
    levels, variances = np.transpose([np.median(group, axis=0) for group in groups])
    above = levels - levels[0]
    if len(blocks) < 4 * _BINS or variances[-1] < 1.5 * variances[0] or variances[0] == 0:
        return Noise(float(np.sqrt(np.median(variances))), 0.0, 0.0)
    gain, floor = np.polyfit(above, variances, 1, w=1 / np.maximum(variances, variances[0]))
    return Noise(float(np.sqrt(max(floor, 0))), float(max(gain, 0)), float(levels[0]))
