"""Reading noisy blocks, each with whatever the user has that is cleaner."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from napari_sparse_sr.arrays.axes import Layout
from napari_sparse_sr.imaging.alignment import MismatchError, filled, intensity_map
from napari_sparse_sr.imaging.registration import register_pair
from napari_sparse_sr.training.data.regions import region_indices, usable_parts

_SIDE, _MOST_REPEATS = 512, 8
# Frames are compared after this much smoothing, and differ where noise can't explain it.
# Six times the median size is four standard deviations.
_SMOOTHING, _MOVED = 2.0, 6.0
# Below this share of a noisy image in its clean twin no harm is done; above that, nothing is left.
_LEAST_SHARED, _MOST_SHARED = 0.04, 0.75


class Frame(NamedTuple):
    """Part of one plane, in the noisy image's units. NaN marks the pixels to leave out."""

    noisy: np.ndarray
    #: The same field with less noise, or other noise; None if there is nothing of the kind.
    reference: np.ndarray | None = None
    #: The share of the square difference between the two that is the reference's own noise.
    doubt: float = 0.0


def lone_frames(
    image: Any, layout: Layout, mask: Any, budget: int, random: np.random.Generator
) -> Iterator[Frame]:
    """All of `image`, or a random `budget` of its pixels."""
    indices = region_indices(layout, mask, 1, _SIDE, budget, random)[1]
    return map(Frame, _planes(image, layout, mask, indices))


def paired_frames(
    image: Any, clean: Any, layout: Layout, mask: Any, budget: int, random: np.random.Generator
) -> Iterator[Frame]:
    """The same, with the `clean` image moved onto `image` and brought into its units."""
    if tuple(clean.shape) != layout.shape:
        raise ValueError(
            f"A clean image of {tuple(clean.shape)} is paired with a noisy one of {layout.shape}; "
            "a denoiser learns from pairs of one size."
        )
    indices = region_indices(layout, mask, 1, _SIDE, budget, random)[1]
    both = (_planes(one, layout, mask, indices) for one in (image, clean))
    frames = [frame for planes in zip(*both, strict=True) if (frame := _matched(*planes))]
    if not frames:
        raise MismatchError(
            "The clean and the noisy image don't show the same structures; "
            "check that they belong together."
        )
    yield from frames


def repeated_frames(
    image: Any, axis: int, layout: Layout, mask: Any, budget: int, random: np.random.Generator
) -> Iterator[Frame]:
    """Frames along `axis`, each with the mean of its neighbours where nothing has moved."""
    length = layout.shape[axis]
    if axis in layout.axes or axis >= len(layout.grid) or length < 2:
        raise ValueError("repeats must be an axis with two or more frames of one field.")
    count = min(length, _MOST_REPEATS)
    runs: list[tuple[Any, ...]] = []
    for index in region_indices(layout, mask, 1, _SIDE, budget // count, random)[1]:
        first = min(index[axis] // count * count, length - count)
        if (run := (*index[:axis], first, *index[axis + 1 :])) not in runs:
            runs.append(run)
    frames = []
    for run in runs:
        indices = [(*run[:axis], run[axis] + at, *run[axis + 1 :]) for at in range(count)]
        planes = list(_planes(image, layout, mask, indices))
        for colour in range(layout.colours):
            # A frame that was saved twice would be part of its own reference.
            own = list({one.tobytes(): one for one in planes[colour :: layout.colours]}.values())
            total = np.sum(own, axis=0, dtype=float)
            for frame in own if len(own) > 1 else ():
                others = ((total - frame) / (len(own) - 1)).astype(frame.dtype)
                frames.append(Frame(frame, _where_still(frame, others), 1 / len(own)))
    if runs and not frames:
        raise ValueError("The frames are copies of each other; leave out repeats.")
    yield from frames


def _planes(image: Any, layout: Layout, mask: Any, indices: list[Any]) -> Iterator[np.ndarray]:
    for pixels in usable_parts(image, mask, indices):
        for plane in np.moveaxis(np.atleast_3d(pixels), -1, 0)[: layout.colours]:
            yield np.ascontiguousarray(plane)


def _matched(noisy: np.ndarray, clean: np.ndarray) -> Frame | None:
    try:
        clean, noisy = register_pair(clean, noisy, 1)[:2]
    except MismatchError:
        return None
    shared = _shared_noise(noisy, clean)
    if shared > _MOST_SHARED:
        raise ValueError(
            "The clean image has the noisy one's own noise; check their order, or take another."
        )
    if shared < _LEAST_SHARED:
        return Frame(noisy, clean)
    return Frame(noisy, (clean - shared * noisy) / (1 - shared), shared)


def _shared_noise(noisy: np.ndarray, clean: np.ndarray) -> float:
    """The share of `noisy` in `clean`, as in a mean of frames, which would teach keeping noise.

    It shows in the finest checkerboard, in the half of the field that has the least structure.
    """
    grain, own = (np.diff(np.diff(one, 2, 0), 2, 1) for one in (noisy, clean))
    smooth = ndimage.gaussian_filter(filled(clean), 1)
    structure = ndimage.uniform_filter(ndimage.laplace(smooth) ** 2, 9)[1:-1, 1:-1]
    quiet = np.isfinite(grain + own) & (structure <= np.median(structure))
    grain, own = grain[quiet].astype(float), own[quiet]
    return float(grain @ own / (grain @ grain or 1))


def _where_still(frame: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`others`, bleached as far as `frame`, with gaps where the specimen moved or blinked."""
    gain, offset = intensity_map(others, frame)
    others = gain * others + offset
    change = np.nan_to_num(frame - others)
    # The finest differences give the local noise, which grows with brightness.
    grain = ndimage.uniform_filter(ndimage.laplace(change) ** 2, 15).clip(0) ** 0.5
    smooth = ndimage.gaussian_filter(change, _SMOOTHING)
    excess = np.abs(np.divide(smooth, grain, out=np.zeros_like(grain), where=grain > 0))
    moved = excess > _MOVED * np.median(excess[excess > 0] if excess.any() else 0)
    return np.where(ndimage.maximum_filter(moved, 7), np.nan, others)
