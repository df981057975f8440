"""Cutting training images into regions, without loading more of them than will be used."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from napari_sparse_sr.imaging.planes import Layout
from napari_sparse_sr.training.registration import Placement, register_pair, usable_pixels

#: The shortest side of a region, in low-resolution pixels.
SMALLEST = 12
_SIDES = (96, 64, 48, 32, 24)
_ENOUGH_SITES = 6


class Region(NamedTuple):
    """Part of one plane, in the image's units. NaN marks the pixels to leave out."""

    high: np.ndarray
    #: The real low-resolution pixels, or None if they are to be simulated.
    low: np.ndarray | None
    #: The image's number, and the place in its plane: the same for all channels and planes there.
    site: tuple[int, ...]


def region_side(layouts: list[Layout], scale: int) -> int:
    """The largest side that still gives enough different sites to hold some out."""

    def sites(side: int) -> int:
        return sum(math.prod(max(1, n // scale // side) for n in one.plane) for one in layouts)

    return next((side for side in _SIDES if sites(side) >= _ENOUGH_SITES), _SIDES[-1])


def simulated_regions(
    number: int,
    image: Any,
    layout: Layout,
    mask: Any,
    scale: int,
    side: int,
    budget: int,
    random: np.random.Generator,
) -> Iterator[Region]:
    """Regions of a high-resolution image: all, or a random `budget` of pixels."""
    rows, columns = (_edges(length // scale, side) * scale for length in layout.plane)
    counts = layout.with_plane(layout.grid, len(rows) - 1, len(columns) - 1)
    wanted = max(budget // int(rows[1] * columns[1] * layout.colours), 2)
    places = some_places(counts, wanted, random)
    if isinstance(mask, np.ndarray) and len(places) < math.prod(counts):
        # A small mask on a large image must not be missed.
        top, left = layout.axes
        marked = np.logical_or.reduceat(mask.astype(bool, copy=False), rows[:-1], top)
        marked = np.broadcast_to(np.logical_or.reduceat(marked, columns[:-1], left), counts)
        places = list(map(tuple, random.permutation(np.argwhere(marked))[:wanted].tolist()))
    for place in places:
        y, x = (place[axis] for axis in layout.axes)
        index = layout.with_plane(place, slice(*rows[y : y + 2]), slice(*columns[x : x + 2]))
        pixels = np.atleast_3d(_read(image, mask, index))
        for channel in range(layout.colours):
            yield Region(np.ascontiguousarray(pixels[..., channel]), None, (number, y, x))


def registered_plane(
    image: Any,
    twin: Any,
    layout: Layout,
    place: tuple[int, ...],
    mask: Any,
    scale: Any,
    placement: Placement | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The plane at `place` of `image` and of its low-resolution `twin`, on matching grids."""
    if layout.with_plane(layout.shape, 1, 1) != layout.with_plane(tuple(twin.shape), 1, 1):
        raise ValueError(
            f"A pair has shapes {layout.shape} and {tuple(twin.shape)}; "
            "give both the same planes and channels."
        )
    index = layout.with_plane(place, slice(None), slice(None))
    # A lone plane is not indexed, which would load all of a lazy one.
    high, low = (image, twin) if len(place) == 2 else (image[index], twin[index])
    high = high if mask is None else _read(image, mask, index)
    return register_pair(high, low, scale, placement)[:2]


def real_regions(
    number: int,
    image: Any,
    twin: Any,
    layout: Layout,
    mask: Any,
    placement: Placement | None,
    scale: int,
    side: int,
    budget: int,
    random: np.random.Generator,
) -> Iterator[Region]:
    """Regions of a high-resolution image, each with the same field of its low-resolution twin."""
    most = max(budget // math.prod(layout.plane), 1)
    for place in some_places(layout.with_plane(layout.grid, 1, 1), most, random):
        pair = registered_plane(image, twin, layout, place, mask, scale, placement)
        high, low = map(np.atleast_3d, pair)
        rows, columns = (_edges(length, side) for length in low.shape[:2])
        for y, x, channel in np.ndindex(len(rows) - 1, len(columns) - 1, layout.colours):
            high_part, low_part = (
                plane[slice(*rows[y : y + 2] * by), slice(*columns[x : x + 2] * by), channel].copy()
                for plane, by in ((high, scale), (low, 1))
            )
            yield Region(high_part, low_part, (number, y, x))


def fingerprint(image: Any, layout: Layout) -> str | None:
    """A short hash that recognises an image from its centre; None if the centre is flat."""
    centre = (slice(max(length // 2 - 128, 0), length // 2 + 128) for length in layout.plane)
    index = layout.with_plane(tuple(length // 2 for length in layout.grid), *centre)
    pixels = np.asarray(image[index], "<f8")
    if (pixels == pixels.flat[0]).all():
        return None
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:12]


def _edges(length: int, side: int) -> np.ndarray:
    return np.linspace(0, length, max(1, length // side) + 1).astype(int)


def some_places(
    counts: tuple[int, ...], most: int, random: np.random.Generator
) -> list[tuple[int, ...]]:
    """Up to `most` random indices into an array of shape `counts`, in order."""
    chosen = np.sort(random.choice(math.prod(counts), min(most, math.prod(counts)), replace=False))
    return list(map(tuple, np.transpose(np.unravel_index(chosen, counts)).tolist()))


def _read(image: Any, mask: Any, index: tuple[Any, ...]) -> np.ndarray:
    pixels = np.asarray(image[index])
    if mask is None:
        return usable_pixels(pixels)
    within = tuple(0 if n == 1 else at for at, n in zip(index, mask.shape, strict=True))
    unwanted = ~np.asarray(mask[within], bool)
    # What is masked out must not count towards the level of saturation either.
    usable = usable_pixels(np.where(np.atleast_3d(unwanted), -np.inf, np.atleast_3d(pixels)))
    return usable.reshape(pixels.shape)
