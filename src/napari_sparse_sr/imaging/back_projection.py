"""Back-projection: correcting a result so that its bicubic reduction is the input again.

Repeating `X += enlarge(Y - reduce(X))` converges to `X + enlarge(F (Y - reduce(X)))`, where `F`
inverts `reduce(enlarge(.))`. `F` is separable and dies away fast, so one pass does it all.
"""

import functools

import numpy as np

from napari_sparse_sr.imaging.resample import BICUBIC_HALO, Taps, apply_taps, resample, taps

_RADIUS = 4
#: Input pixels by which the detail must reach beyond the part that gets corrected.
BACK_PROJECTION_HALO = 2 * BICUBIC_HALO + _RADIUS


@functools.cache
def _filters(scale: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: enlarging and then reducing, and the inverse of that."""
    reach = 2 * BICUBIC_HALO
    impulse = np.eye(1, 4 * reach + 1, 2 * reach)
    blur = resample(resample(impulse, scale), 1 / scale, impulse.shape)[0, reach:-reach]
    shifted = np.transpose([np.convolve(blur, one) for one in np.eye(2 * _RADIUS + 1)])
    inverse = np.linalg.lstsq(shifted, np.eye(len(shifted))[reach + _RADIUS])[0]
    return blur, inverse / inverse.sum()


def _resampled(tile: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    out = np.empty((len(rows.first), len(columns.first)), tile.dtype)
    return apply_taps(tile, (0, 0), rows, columns, out)


def _filtered(tile: np.ndarray, weights: np.ndarray, margin: int) -> np.ndarray:
    """`tile` filtered along both axes, without `margin` pixels at each edge."""
    firsts = (np.arange(margin, length - margin) - len(weights) // 2 for length in tile.shape)
    return _resampled(tile, *(Taps(at, np.repeat(weights[:, None], len(at), 1)) for at in firsts))


def back_project(tile: np.ndarray, detail: np.ndarray, scale: int) -> np.ndarray:
    """The corrected `detail` over bicubic, without `BACK_PROJECTION_HALO` inputs at each edge.

    `detail` covers the middle of `tile`, which reaches at least two pixels further.
    """
    blur, inverse = _filters(scale)
    inputs = [length // scale for length in detail.shape]
    margin = (len(tile) - inputs[0]) // 2 + BICUBIC_HALO
    lost = tile[margin:-margin, margin:-margin] - _filtered(tile, blur, margin)
    kept = (taps(range(BICUBIC_HALO, length - BICUBIC_HALO), 1 / scale) for length in inputs)
    error = _filtered(lost.astype(np.float32) - _resampled(detail, *kept), inverse, _RADIUS)
    inside = (range(BICUBIC_HALO * scale, (n - BICUBIC_HALO) * scale) for n in error.shape)
    edge = BACK_PROJECTION_HALO * scale
    correction = _resampled(error, *(taps(outputs, scale) for outputs in inside))
    return np.add(correction, detail[edge:-edge, edge:-edge], out=correction)
