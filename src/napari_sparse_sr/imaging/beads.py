"""A point spread function from an image or a stack of small beads."""

import math
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.pixels import as_image

LARGEST_PSF = 255
_MOST_PIXELS, _MOST_BEADS = 1 << 26, 50
# A background shows from this share of the peak, in a field this wide, or as this many specks.
_VISIBLE, _SMALLEST_FIELD, _SPECKS = 1e-4, 32, 16
_SMALLEST_IMAGE = 7  # anything narrower is a kernel


def bead_psf(
    beads: Any, pixel_size: float | None = None, wanted_size: float | None = None
) -> np.ndarray:
    """The PSF that a 2-D or 3-D image shows: the mean of its lone beads, without the background.

    An array that is a PSF already is only scaled. If both sizes are given, the plane is resampled
    from pixels of `pixel_size` to those of `wanted_size`.

    Returns
    -------
    array
        With a sum of one.

    Examples
    --------
    >>> bead = 100 + 900 * np.exp(-np.hypot(*np.ogrid[-20:21, -20:21]) ** 2 / 8)
    >>> round(float(bead_psf(bead.astype(np.uint16)).max() * 8 * np.pi), 1)
    1.0
    """
    beads = as_image(beads, "The PSF")
    shape = tuple(length for length in beads.shape[:-2] if length > 1) + tuple(beads.shape[-2:])
    if len(shape) > 3 or getattr(beads, "rgb", False) or getattr(beads, "channel_count", 1) > 1:
        raise ValueError(f"The PSF has shape {beads.shape}; give one grey plane or one stack.")
    if math.prod(shape) > _MOST_PIXELS:
        raise ValueError(f"The PSF has shape {beads.shape}; crop it to a few beads.")
    psf = np.asarray(beads).reshape(shape).astype(np.float32 if math.prod(shape) > 1e6 else float)
    if np.isfinite(psf).all():
        field = _without_padding(psf)
        if _is_measured(field, np.dtype(beads.dtype)) or _has_several_spots(psf):
            psf = _mean_bead(field)
    if not (np.isfinite(psf).all() and psf.sum() > 0):
        raise ValueError("The PSF must be finite with a positive sum; check its background.")
    if pixel_size and wanted_size and not math.isclose(pixel_size, wanted_size, rel_tol=0.02):
        psf = _resampled(psf, pixel_size / wanted_size)
    if max(psf.shape) > LARGEST_PSF:
        raise ValueError(f"The PSF has shape {psf.shape}; crop it to {LARGEST_PSF} pixels or less.")
    psf = psf.astype(float)
    return psf if math.isclose(psf.sum(), 1) else psf / psf.sum()


def _rim(pixels: np.ndarray) -> np.ndarray:
    """The outermost rows and columns. The first and last planes may hold light out of focus."""
    return np.r_[pixels[..., [0, -1], :].ravel(), pixels[..., [0, -1]].ravel()]


def _without_padding(pixels: np.ndarray) -> np.ndarray:
    """Without a border of zeros, if what it holds is too wide and full to be a lone PSF."""
    used = np.asarray(pixels.reshape(-1, *pixels.shape[-2:]).any(axis=0))
    rows, columns = (np.flatnonzero(used.any(axis=axis)) for axis in (1, 0))
    if min(len(rows), len(columns)) < _SMALLEST_FIELD:
        return pixels
    inside = pixels[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return inside if np.median(_rim(inside)) > _VISIBLE * pixels.max() else pixels


def _has_several_spots(pixels: np.ndarray) -> bool:
    """Whether its bright parts lie much further apart than they are wide, as no PSF's lobes do."""
    from scipy import ndimage

    plane = ndimage.uniform_filter(pixels.reshape(-1, *pixels.shape[-2:]).max(axis=0), 3)
    boxes = ndimage.find_objects(ndimage.label(plane > plane.max() / 4, np.ones((3, 3)))[0])
    if len(boxes) < 2:
        return False
    starts, stops = np.array([[(part.start, part.stop) for part in box] for box in boxes]).T
    return bool((stops.max(axis=1) - starts.min(axis=1)).max() > 3 * (stops - starts).max())


def _is_measured(pixels: np.ndarray, dtype: np.dtype) -> bool:
    """Whether there is a background or noise, as a computed PSF's fading tails have not."""
    if min(pixels.shape[-2:]) < _SMALLEST_IMAGE or math.isclose(pixels.sum(), 1, rel_tol=1e-4):
        return False
    lower, middle, upper = np.quantile(_rim(pixels), [0.25, 0.5, 0.75])
    if middle > 2 * (upper - lower):
        return bool(middle < pixels.max())
    # Counts on a dark background, and noise that was clipped at zero, are specks among zeros.
    is_speckled = lower == 0 and _rim(pixels).max() > _VISIBLE * pixels.max()
    is_speckled &= np.count_nonzero(np.diff(_rim(pixels) == 0)) > _SPECKS
    is_counted = (dtype.kind in "iu" and _rim(pixels).any()) or is_speckled
    is_counted &= (pixels != np.flip(pixels)).any()
    return bool(is_counted or lower < 0)


def _mean_bead(pixels: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    ground = np.median(_rim(pixels))
    # The median of a pixel and its neighbours along the row takes out hot pixels.
    smooth = ndimage.gaussian_filter(ndimage.median_filter(pixels - ground, 3, axes=(-1,)), 0.6)
    peak = np.unravel_index(smooth.argmax(), smooth.shape)
    jitter = np.median(np.abs(_rim(smooth) - np.median(_rim(smooth)))) / 0.6745
    if not smooth[peak] > 8 * jitter:
        raise ValueError("The bead image shows no bead above its background; choose another.")
    widths = np.array([_width(smooth, peak, axis) for axis in range(smooth.ndim)])
    reach = np.ceil(3 * widths).astype(int)
    is_peak = (smooth > smooth[peak] / 4) & (smooth == ndimage.maximum_filter(smooth, widths | 1))
    labels, count = ndimage.label(is_peak)
    places = np.array([[s.start for s in box] for box in ndimage.find_objects(labels)])
    # Beads in a clump are brighter than the rest, so the middling ones are taken first.
    heights = np.log(smooth[tuple(places.T)])
    places = places[np.argsort(np.abs(heights - np.median(heights)), kind="stable")]
    lone = [
        place
        for place in places[:_MOST_BEADS]
        if (np.abs(places - place) < reach + widths).all(axis=1).sum() == 1
        and (np.minimum(place, np.array(pixels.shape) - 1 - place) >= widths)[-2:].all()
    ]
    if not (lone := lone or list(places[: count == 1])):
        raise ValueError(
            f"Of {count} spots in the bead image, none lies apart from the others and the edge; "
            "crop it to one bead."
        )
    psf = np.mean([_centred(pixels, place, reach, widths) for place in lone], axis=0)
    # Beyond the bead there is only noise, which would add up to a good part of its light.
    soft = ndimage.gaussian_filter(psf, widths / 4)
    labels, _ = ndimage.label(soft > 4 * np.median(np.abs(_rim(soft))) / 0.6745)
    return psf * ndimage.binary_dilation(labels == labels[tuple(reach)])


def _width(smooth: np.ndarray, peak: tuple[Any, ...], axis: int) -> int:
    """How many pixels along `axis` through `peak` are above half of it."""
    line = smooth[(*peak[:axis], slice(None), *peak[axis + 1 :])]
    low = np.r_[-1, np.flatnonzero(line < smooth[peak] / 2), len(line)]
    after = np.searchsorted(low, peak[axis])
    return int(low[after] - low[after - 1] - 1)


def _centred(
    pixels: np.ndarray, place: np.ndarray, reach: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """The bead near `place`, less its own background, with its centre on the middle pixel."""
    from scipy import ndimage

    starts, stops = np.maximum(place - reach, 0), np.minimum(place + reach + 1, pixels.shape)
    crop = pixels[tuple(map(slice, starts, stops))].astype(float)
    rim = _rim(crop)
    crop -= rim[np.abs(rim - np.median(rim)) <= 3 * rim.std()].mean()
    crop = np.pad(crop, np.column_stack([starts - place + reach, place + reach + 1 - stops]))
    core = crop[tuple(map(slice, reach - widths, reach + widths + 1))]
    centre = ndimage.center_of_mass((core - core.max() / 4).clip(0))
    return ndimage.shift(crop, widths - np.array(centre))


def _resampled(psf: np.ndarray, factor: float) -> np.ndarray:
    """`psf` with `factor` times as many rows and columns, about its middle."""
    from scipy import ndimage

    if not 1 / 16 <= factor <= 16:
        raise ValueError(f"The PSF's pixels are {factor:.3g} times the image's; check both sizes.")
    factors = np.array([1, factor, factor][-psf.ndim :])
    shape = np.where(factors == 1, psf.shape, np.ceil(factors * psf.shape).astype(int) | 1)
    offset = (np.array(psf.shape) - 1) / 2 - (shape - 1) / 2 / factors
    matrix = np.diag(1 / factors)
    return ndimage.affine_transform(psf, matrix, offset, tuple(shape), mode="grid-constant")
