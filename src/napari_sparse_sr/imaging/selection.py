"""Choosing the pixels that are worth recovering, and covering them with few rectangles."""

import numpy as np

from napari_sparse_sr.runtime.jit import kernel

#: The local standard deviation is taken over a square of this radius.
SELECTION_HALO = 2

_BAND = 64
# Starting a rectangle costs about as much as recovering this many pixels.
_RECTANGLE_COST = 1500


@kernel
def local_deviation(tile: np.ndarray) -> np.ndarray:
    """The standard deviation around each pixel of a float tile, less its `SELECTION_HALO`."""
    side = 2 * SELECTION_HALO + 1
    height, width = tile.shape[0] - side + 1, tile.shape[1] - side + 1
    deviation = np.empty((height, width))
    for y in range(height):
        for x in range(width):
            # Differences to the centre keep a large offset from cancelling the variance.
            centre = np.float64(tile[y + SELECTION_HALO, x + SELECTION_HALO])
            first = second = 0.0
            for v in range(side):
                for u in range(side):
                    difference = tile[y + v, x + u] - centre
                    first += difference
                    second += difference * difference
            deviation[y, x] = np.sqrt(max(second * side**2 - first * first, 0.0)) / side**2
    return deviation


def cover(mask: np.ndarray, halo: int) -> list[tuple[slice, slice]]:
    """Disjoint rectangles that hold every true pixel, for little work with `halo` around each."""

    def cost(rows: slice, columns: slice) -> int:
        height, width = rows.stop - rows.start, columns.stop - columns.start
        return (height + 2 * halo) * (width + 2 * halo + 16) + _RECTANGLE_COST

    def bounds(top: int, bottom: int, left: int, right: int) -> tuple[slice, slice]:
        rows = np.flatnonzero(mask[top:bottom, left:right].any(axis=1))
        return slice(top + int(rows[0]), top + int(rows[-1]) + 1), slice(left, right)

    pieces = []
    for top in range(0, len(mask), _BAND):
        columns = np.flatnonzero(mask[top : top + _BAND].any(axis=0))
        breaks = np.flatnonzero(np.diff(columns) > 2 * halo + 48) + 1
        runs = np.split(columns, breaks) if len(columns) else []
        pieces += [bounds(top, top + _BAND, int(run[0]), int(run[-1]) + 1) for run in runs]
    if not pieces:
        return []
    left, right = min(part.start for _, part in pieces), max(part.stop for _, part in pieces)
    whole = bounds(0, len(mask), left, right)
    return pieces if sum(cost(*piece) for piece in pieces) < cost(*whole) else [whole]
