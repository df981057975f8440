"""One noise level for a whole image."""

import logging
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.axes import layout_of
from napari_sparse_sr.arrays.pixels import as_image
from napari_sparse_sr.imaging.noise import noise_of
from napari_sparse_sr.imaging.noise_sample import Tiles, sample_channels

# Planes whose noise differs by more than this factor do not share a sigma.
_ALIKE = 1.5
_MOST_PLANES = 12

_log = logging.getLogger("napari_sparse_sr")


def estimate_sigma(
    image: Any, *, rgb: bool | None = None, axes: tuple[int, int] | None = None
) -> float:
    """One standard deviation for the noise in `image`: `measure_noise` at its mean brightness.

    Returns
    -------
    float
        In the image's own units, the median over a sample of planes and colours. If some are
        much quieter than others, the quietest sets the limit, so that none loses detail, and a
        warning is logged.

    Examples
    --------
    >>> round(estimate_sigma(np.random.default_rng(0).normal(100, 5, (200, 200))))
    5
    """
    levels = [level for tiles in _planes(image, rgb, axes) if (level := noise_of(tiles)[1]) > 0]
    if not levels:
        return 0.0
    if max(levels) > _ALIKE**2 * min(levels):
        _log.warning(
            "The noise differs between planes, from %.3g to %.3g, so the noisier ones keep some; "
            "denoise each channel by itself.",
            min(levels),
            max(levels),
        )
    typical = float(np.median(levels))
    return typical if typical <= _ALIKE * min(levels) else min(levels)


def sample_planes(image: Any, rgb: bool | None, axes: Any) -> list[np.ndarray]:
    """Evenly spread tiles of evenly spread planes: for each, a float column with NaN between."""
    columns = []
    for tiles in _planes(image, rgb, axes):
        gap = np.full((1, tiles[0].shape[1]), np.nan)
        column = np.concatenate([part for tile in tiles for part in (tile, gap)], dtype=float)
        columns.append(np.where(np.isfinite(column), column, np.nan))
    return columns


def _planes(image: Any, rgb: bool | None, axes: Any) -> list[Tiles]:
    image = as_image(image)
    channels = sample_channels(image, layout_of(image, rgb, axes))
    step = -(-len(channels[0]) // max(1, _MOST_PLANES // len(channels)))
    return [tiles for planes in channels for tiles in planes[::step]]
