"""Making a real pair fit for training: the truth on the low-resolution image's grid and units."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from napari_sparse_sr.arrays.pixels import as_image, working_dtype
from napari_sparse_sr.imaging.alignment import (
    LEAST_SIDE,
    Field,
    MismatchError,
    agree_coarsely,
    align,
    intensity_map,
)
from napari_sparse_sr.imaging.gaps import missing
from napari_sparse_sr.runtime.checks import number, whole_number

__all__ = [
    "MismatchError",
    "Placement",
    "Registered",
    "placement_of",
    "register_pair",
    "usable_pixels",
]

#: Of a lazy high-resolution image, the middle this many pixels along each axis are read.
MOST_LAZY_SIDE = 4096
# Drift is looked for up to this share of the field, and at least this many low-resolution pixels.
_DRIFT_SHARE, _LEAST_DRIFT = 0.25, 8
# A truth that is coarser than the result would teach the model to blur.
_LEAST_RATIO_PER_SCALE = 0.9
# So would one that is out of focus. Point samples have up to 2.5 times a bin's fine structure.
_MOST_FINE_RATIO = 3.0


@dataclass(frozen=True)
class Placement:
    """Where a high-resolution field lies in a low-resolution image.

    Attributes
    ----------
    ratio : float, or one for rows and one for columns
        The low-resolution pixel size divided by the high-resolution one.
    offset : two floats
        From the low-resolution image's top left corner to the field's, in low-resolution pixels.
    """

    ratio: Any
    offset: Any = (0.0, 0.0)

    def __post_init__(self) -> None:
        for name, least in (("ratio", 1e-6), ("offset", -math.inf)):
            value = getattr(self, name)
            if np.shape(value) not in ((), (2,)):
                raise ValueError(f"{name} must be a number, or one for rows and one for columns.")
            pair = tuple(number(name, one, least) for one in np.broadcast_to(value, 2).tolist())
            object.__setattr__(self, name, pair)

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """From the 3x3 affine that takes high-resolution pixel indices to low-resolution ones."""
        matrix = np.asarray(matrix, float)
        steps = matrix.diagonal()[:2]
        if not np.abs(matrix[[0, 1], [1, 0]]).max() < 1e-6 * steps.min():
            raise MismatchError(
                "The two images are rotated, sheared or flipped against each other; "
                "resample the high-resolution one to the other's orientation first."
            )
        return cls(1 / steps, matrix[:2, 2] + (1 - steps) / 2)


def placement_of(
    matrix: Any, high_pixel_size: float | None, low_pixel_size: float | None
) -> Placement | None:
    """Where two layers or files say that a pair lies; None, for the same field, if they don't.

    `matrix` is the affine from high-resolution indices to low-resolution ones, with the plane's
    axes last. It says nothing if only one of the two is calibrated, or if their pixels are alike.
    """
    matrix = np.asarray(matrix, float)[-3:, -3:]
    if bool(high_pixel_size) != bool(low_pixel_size) or np.allclose(matrix[:2, :2], np.eye(2)):
        return None
    return Placement.from_matrix(matrix)


class Registered(NamedTuple):
    """A pair of float images of one field, with NaN where a pixel is to be left out."""

    #: Exactly `scale` times the size of `low`, and in its units.
    high: np.ndarray
    low: np.ndarray
    #: How far the field lay from where it was placed, in low-resolution rows and columns.
    shift: tuple[float, float]
    #: For each channel, the truth was multiplied by `gain`, and `offset` was added.
    gain: tuple[float, ...]
    offset: tuple[float, ...]
    #: The row and column of the first pixel of `low` in the image that it was cropped from.
    origin: tuple[int, int]


def register_pair(
    high: Any, low: Any, scale: int, placement: Placement | None = None
) -> Registered:
    """Crop `low` to the field of `high`, and bring `high` onto its grid and into its units.

    The shift and the ratio are refined to a fraction of a pixel. `low` is never resampled, and a
    correction too small to tell from none is not made.

    Parameters
    ----------
    high, low : arrays, `(height, width)` or `(height, width, channels)`
        Of a lazy array, only the part near the other is read.
    scale : int
        The enlargement to train for.
    placement : Placement, optional
        By default the two show the same field.

    Raises
    ------
    MismatchError
        A `ValueError`, if the two do not show the same structures where they are placed.
    """
    high, low = as_image(high, "The truth"), as_image(low, "The low-resolution image")
    scale = whole_number("scale", scale)
    if len(high.shape) > 3 or tuple(high.shape[2:]) != tuple(low.shape[2:]):
        raise MismatchError(
            f"The pair has shapes {tuple(high.shape)} and {tuple(low.shape)}; "
            "give one plane of each, with the same channels."
        )
    placement = placement or _same_field(high.shape[:2], low.shape[:2])
    ratio, offset = np.array(placement.ratio), np.array(placement.offset)
    if ratio.min() < _LEAST_RATIO_PER_SCALE * scale:
        raise MismatchError(
            f"The truth is only {ratio.min():.3g} times finer than the low-resolution image, too "
            f"little for x{scale}; check their order and pixel sizes, or choose a smaller scale."
        )
    truth, overview, offset, corner, drift = _read_overlap(high, low, ratio, offset)
    placed = Field(truth, ratio, offset)
    try:
        field = align(placed, overview, drift, scale)
    except MismatchError:
        # Noise can hide the fine structure that aligning needs. A noisy twin then stays in place.
        is_twin = scale == 1 and truth.shape == overview.shape and not offset.any()
        if not (is_twin and (ratio == 1).all() and agree_coarsely(truth, overview)):
            raise
        field = placed
    window = field.window(overview.shape)
    cropped, reduced = overview[window], field.sampled(window)
    maps = [intensity_map(reduced[..., c], cropped[..., c]) for c in range(cropped.shape[-1])]
    gain, level = zip(*maps, strict=True)
    if _fine_ratio(cropped, reduced * np.array(gain)) > _MOST_FINE_RATIO:
        raise ValueError(
            "The truth is blurrier than its partner; check its focus, and their order."
        )
    result = field.sampled(window, scale)
    result = (result * np.array(gain) + level).astype(np.result_type(result, cropped))
    if len(low.shape) == 2:
        result, cropped = result[..., 0], cropped[..., 0]
    rows, columns = (field.centre - placed.centre).tolist()
    top, left = (int(at + part.start) for at, part in zip(corner, window, strict=True))
    return Registered(result, cropped.copy(), (rows, columns), gain, level, (top, left))


def _fine_ratio(image: np.ndarray, truth: np.ndarray) -> float:
    """How many times the `truth`'s finest structure shows in `image`. Noise does not raise it."""
    own, true = (np.diff(np.diff(one.astype(float), 1, 0), 1, 1) for one in (image, truth))
    known = np.isfinite(own + true)
    own, true = own[known], true[known]
    power = true @ true or math.inf
    doubt = 3 * own.std() / math.sqrt(power) if known.any() else 0
    return float(own @ true / power - doubt)


def usable_pixels(image: Any) -> np.ndarray:
    """A float copy of a plane, perhaps with channels last, with NaN for unusable pixels.

    Those without data and the saturated ones. Saturation shows as a pile-up at the highest
    value, which also finds it in 12-bit data that is stored in 16 bits.
    """
    image = np.asarray(image)
    pixels = image.astype(working_dtype(image.dtype), order="C")
    pixels[missing(pixels)] = np.nan
    ceiling = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else None
    for channel in np.moveaxis(np.atleast_3d(pixels), -1, 0):
        peak = np.fmax.reduce(channel, axis=None)
        below, at_peak = channel[channel < peak], channel == peak
        by_chance = 0 if peak == ceiling else 8
        if below.size and at_peak.sum() > 2 * (below == below.max()).sum() + by_chance:
            channel[at_peak] = np.nan
    return pixels


def _same_field(high: tuple[int, ...], low: tuple[int, ...]) -> Placement:
    ratio = np.divide(high, low)
    whole = round(float(ratio.mean()))
    if (np.abs(np.subtract(high, np.multiply(low, whole))) < whole).all():
        return Placement(whole)  # reducing dropped, or padded, a last partial pixel
    if abs(ratio[0] - ratio[1]) > (ratio / low).sum():
        raise MismatchError(
            f"Images of {tuple(high)} and {tuple(low)} pixels can't show the same field; "
            "crop them to the same field, or say where one lies in the other."
        )
    return Placement(ratio)


def _read_overlap(
    high: Any, low: Any, ratio: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """The parts that can overlap, their offset, where `low` was cut, and the drift to allow."""
    high_size, low_size = np.array(high.shape[:2]), np.array(low.shape[:2])
    start, stop = np.maximum(offset, 0), np.minimum(offset + high_size / ratio, low_size)
    if (stop - start).min() < LEAST_SIDE:
        raise MismatchError(
            f"The two images share less than {LEAST_SIDE}x{LEAST_SIDE} low-resolution pixels; "
            "check their positions and pixel sizes, or use a larger field."
        )
    if not isinstance(high, np.ndarray):
        excess = np.maximum(stop - start - MOST_LAZY_SIDE / ratio, 0) / 2
        start, stop = start + excess, stop - excess
    drift = max(_LEAST_DRIFT, round(_DRIFT_SHARE * (stop - start).min()))

    def read(image: Any, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corner, end = np.maximum(np.floor(first), 0).astype(int), np.ceil(last).astype(int)
        part = image[tuple(map(slice, corner.tolist(), end.tolist()))]
        return np.atleast_3d(usable_pixels(part)), corner

    spare = drift if isinstance(high, np.ndarray) else 0
    truth, high_corner = read(
        high, (start - spare - offset) * ratio, (stop + spare - offset) * ratio
    )
    overview, low_corner = read(low, start - drift, stop + drift)
    return truth, overview, offset + high_corner / ratio - low_corner, low_corner, drift
