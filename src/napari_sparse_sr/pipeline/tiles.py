"""Making part of an image safe for kernels: padded, finite, and of moderate size."""

import math
from typing import NamedTuple

import numpy as np

from napari_sparse_sr.arrays.windows import Window, grown, within
from napari_sparse_sr.imaging.gaps import HUGE, fill_between_planes, fill_gaps, missing
from napari_sparse_sr.imaging.resample import mirrored, read_mirrored
from napari_sparse_sr.runtime.threads import scratch

# Tiles whose peak is beyond this power of two are scaled, exactly, so that squares fit float32.
_SAFE_EXPONENT = 20


class Gaps(NamedTuple):
    """A tile without its halo as it was, and which of its pixels hold no data."""

    pixels: np.ndarray
    missing: np.ndarray


class Tile(NamedTuple):
    """Part of one volume, ready for a kernel."""

    #: `(channel, plane, row, column)` floats with the job's halos: finite, times `factor`.
    pixels: np.ndarray
    factor: float
    #: Given if any pixel was filled in.
    gaps: Gaps | None
    #: The planes, rows and columns inside the halo, and those of the output that they cover.
    inputs: Window
    outputs: Window
    mask: np.ndarray | None
    #: The volume's index along each other axis.
    place: dict[int, int]


def read_tile(
    volume: np.ndarray,
    held: Window,
    inputs: Window,
    halos: tuple[int, ...],
    dtype: np.dtype,
    cutout: bool,
) -> tuple[np.ndarray, float, Gaps | None]:
    """The first fields of a `Tile`, from a `(plane, row, column, channel)` `volume` in `held`."""

    def padded(times: int) -> np.ndarray:
        planes, rows, columns = window = grown(inputs, [times * halo for halo in halos])
        pixels = scratch("tile", (volume.shape[-1], *map(len, window)), dtype)
        top, left = rows.start - held[1].start, columns.start - held[2].start
        own = range(planes.start - held[0].start, planes.stop - held[0].start)
        for at, plane in enumerate(own if own == range(1) else mirrored(own, len(volume))):
            for channel, out in enumerate(pixels):
                read_mirrored(volume[plane, ..., channel], top, left, out[at])
        return pixels

    pixels, gaps = padded(1), None
    is_float, is_cut_out = volume.dtype.kind == "f", cutout and not pixels[3].all()
    peak = _peak(pixels) if is_float else 1.0
    if is_cut_out or not peak < HUGE:
        wide, window = padded(2), grown(inputs, [2 * halo for halo in halos])
        holes = np.array([missing(channel) for channel in wide])
        inside = (slice(None), *within(inputs, window))
        gaps = Gaps(wide[inside].copy(), holes[inside].copy())
        if is_cut_out:
            holes[:3] |= wide[3] == 0
        wide[holes] = np.nan
        planes, *plane = within(grown(inputs, halos), window)
        # A short stack is mirrored many times over, and each of its planes is filled once.
        start = window[0].start - held[0].start
        twins = mirrored(range(start + planes.start, start + planes.stop), len(volume))
        _, firsts, copies = np.unique(twins, return_index=True, return_inverse=True)
        for channel in wide[: len(wide) * bool(holes.any())]:
            fill_between_planes(channel, halos[0])
            for first in firsts:
                fill_gaps(channel[planes.start + first])
        pixels = np.ascontiguousarray(wide[:, :, *plane][:, planes.start + firsts[copies]])
        peak = _peak(pixels) if is_float else 1.0
    exponent, factor = math.frexp(peak)[1], 1.0
    if abs(exponent) > _SAFE_EXPONENT:
        limit = np.finfo(dtype).maxexp - 2
        factor = 2.0 ** -max(-limit, min(exponent, limit))
        pixels *= factor
    return pixels, factor, gaps


def _peak(pixels: np.ndarray) -> float:
    return float(np.maximum(pixels.max(), -pixels.min()))
