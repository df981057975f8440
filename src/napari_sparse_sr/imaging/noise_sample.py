"""A bounded sample of an image, from which its noise and resolution are measured."""

import math
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.axes import Layout, layout_of
from napari_sparse_sr.arrays.names import is_xarray
from napari_sparse_sr.arrays.reading import local
from napari_sparse_sr.imaging.gaps import HUGE, missing

_SIDE, _MOST_TILES, _MOST_PLANES = 256, 24, 12

#: The tiles of one plane of one channel, all of one shape.
Tiles = list[np.ndarray]


def sample_channels(image: Any, layout: Layout | None = None) -> list[list[Tiles]]:
    """For each channel or colour, evenly spread tiles of evenly spread planes.

    A channel gives the same tiles as its pixels would by themselves.
    """
    layout = layout or layout_of(image)
    pixels = local(image.data if is_xarray(image) else image)
    if layout.channel is None:
        planes = _planes(pixels, layout, {})
        return [[[t[..., at] for t in tiles] for tiles in planes] for at in range(layout.colours)]
    places = (dict(zip(layout.unlike, at, strict=True)) for at in np.ndindex(layout.unlike_shape))
    each = (_planes(pixels, layout, place) for place in places)
    return [[[tile[..., 0] for tile in tiles] for tiles in planes] for planes in each]


def _planes(pixels: Any, layout: Layout, channel: dict[int, int]) -> list[Tiles]:
    """The tiles of one channel, with a last axis for colour, and NaN where there is no data."""
    stack = [1 if axis in channel else length for axis, length in enumerate(layout.grid)]
    indices = [
        tuple(channel.get(axis, at) for axis, at in enumerate(index))
        for index in _spread(layout.with_plane(tuple(stack), 1, 1), _MOST_PLANES)
    ]
    counts = tuple(math.ceil(length / _SIDE) for length in layout.plane)
    height, width = (length // count for length, count in zip(layout.plane, counts, strict=True))
    planes = []
    for number, index in enumerate(indices):
        tiles = []
        for row, column in _spread(counts, _MOST_TILES // len(indices), number):
            rows = slice(row * height, (row + 1) * height)
            columns = slice(column * width, (column + 1) * width)
            tile = np.atleast_3d(np.asarray(pixels[layout.with_plane(index, rows, columns)]))
            is_plain = tile.dtype.kind != "f" or max(-float(tile.min()), float(tile.max())) < HUGE
            tiles.append(tile if is_plain else np.where(missing(tile), np.nan, tile))
        planes.append(tiles)
    return planes


def _spread(shape: tuple[int, ...], most: int, seed: int = 0) -> list[tuple[int, ...]]:
    """Up to `most` indices into `shape`: from equal runs, at places that follow no period."""
    size = math.prod(shape)
    edges = np.linspace(0, size, min(size, most) + 1).round().astype(int)
    flat = np.random.default_rng(seed).integers(edges[:-1], edges[1:])
    return [tuple(map(int, np.unravel_index(at, shape))) for at in flat]
