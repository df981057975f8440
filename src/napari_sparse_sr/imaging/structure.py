"""Where an image has structure that stands above its noise, as a smooth map to threshold."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from napari_sparse_sr.arrays.axes import Layout
from napari_sparse_sr.imaging.noise import Noise, channel_noises
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.runtime.threads import map_threads

#: Pure noise gives a contrast of about one, and next to never this much.
ABOVE_NOISE = 2.0
# Gaussian sigmas that bound two bands: fine texture, and spots or fibres too faint for one pixel.
_SIGMAS = (0.0, 1.2, 3.0)
_POOLING, _ROUNDING = 2.0, 1.5
_SMALLEST_REGION, _SMALLEST_HOLE = 5, 13
_FIRST_SHARES = (1, 75)


def contrast_to_noise(
    image: np.ndarray, rgb: bool, axes: Any, longest: int, progress: Progress | None = None
) -> np.ndarray:
    """The contrast around each pixel, as a multiple of what noise alone would give.

    A plane with a side above `longest` is first binned. The result has no colour axis.
    """
    layout = Layout.of(image.shape, rgb, axes)
    for axis in layout.axes:
        if (length := image.shape[axis]) > longest:
            count = math.ceil(length / math.ceil(length / longest))
            edges = np.arange(count + 1) * length // count
            image = np.add.reduceat(image, edges[:-1], axis, np.float32)
            np.moveaxis(image, axis, -1)[...] /= np.diff(edges)
    layout = Layout.of(image.shape, rgb, axes)
    stacking = [axis for axis in range(len(layout.grid)) if axis not in layout.axes]
    shape = [layout.shape[axis] for axis in layout.unlike]
    noises = np.array(channel_noises(image, layout), object).reshape(*shape, layout.colours)
    planes = layout.stacked(image)
    result = np.empty(image.shape[: len(layout.grid)], np.float32)

    def work(index: tuple[int, ...]) -> None:
        own = noises[tuple(index[stacking.index(axis)] for axis in layout.unlike)]
        colours = [_contrast(planes[index][..., at], noise) for at, noise in enumerate(own)]
        layout.plane_last(result)[index] = np.maximum.reduce(colours)

    map_threads(work, list(np.ndindex(planes.shape[:-3])), progress, "Finding structure")
    return result


def _contrast(plane: np.ndarray, noise: Noise) -> np.ndarray:
    known = np.isfinite(plane)
    filled = np.where(known, plane, np.median(plane[known]) if known.any() else 0)
    blurred = [_blurred(filled.astype(np.float32), sigma) for sigma in _SIGMAS]
    rounding = max(float(np.finfo(np.float32).eps) * float(np.abs(blurred[-1]).max()), 1e-18)
    least = 1 / 12 if plane.dtype.kind in "iu" else (10 * rounding) ** 2
    variance = np.maximum(noise.variance(blurred[-1]), least)
    powers = [
        _blurred((blurred[at] - blurred[at + 1]) ** 2 / variance, _POOLING)
        / _noise_share(_SIGMAS[at], _SIGMAS[at + 1], noise.correlation)
        for at in range(len(_SIGMAS) - 1)
    ]
    without_specks = ndimage.grey_opening(np.maximum.reduce(powers), _SMALLEST_REGION)
    return _blurred(np.sqrt(ndimage.grey_closing(without_specks, _SMALLEST_HOLE)), _ROUNDING)


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    # Short tails keep a bright object from selecting much of its surroundings.
    return ndimage.gaussian_filter(values, sigma, truncate=2)


def _noise_share(fine: float, coarse: float, correlation: float) -> float:
    """How much of the noise's variance passes a difference of two Gaussians."""
    positions = np.arange(-16, 17)
    covariance = max(correlation, 0.0) ** np.subtract.outer(positions, positions) ** 2
    first, second = (_blurred(1.0 * (positions == 0), s) for s in (fine, coarse))
    pairs = ((first, first, 1), (second, second, 1), (first, second, -2))
    return float(sum(weight * (one @ covariance @ other) ** 2 for one, other, weight in pairs))


def thresholds(contrast: np.ndarray) -> np.ndarray:
    """The contrasts above which 0, 1, ... 100% of a map lies. Only the last keeps flat parts."""
    sample = contrast.ravel()[np.random.default_rng(0).integers(0, contrast.size, 100_000)]
    return np.append(np.percentile(sample, range(100, 0, -1)), -1.0)


def starting_share(levels: np.ndarray) -> int:
    """The percentage that stands above the noise, by its `thresholds`; at most three quarters."""
    return int(np.clip(np.count_nonzero(levels >= ABOVE_NOISE), *_FIRST_SHARES))
