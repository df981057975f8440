"""The steps that remove a known blur from an image whose noise has been removed.

All their filters are finite and they run a fixed number of rounds, so that tiles don't show.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_sparse_sr.arrays.pixels import value_limits
from napari_sparse_sr.arrays.windows import Window, grown, within
from napari_sparse_sr.imaging.resample import mirrored
from napari_sparse_sr.imaging.selection import cover
from napari_sparse_sr.pipeline.deblur_filters import NEAR, Blur
from napari_sparse_sr.pipeline.steps import Block, Channel, Step

# The two inverse filters amplify at most about 2 and 8 times. The bold one has half its weight
# where the local range is `_CLEAR` deviations of the noise.
_MILD, _BOLD, _CLEAR = 0.05, 1.5e-3, 10.0
# What noise is left differs from plane to plane and would show as stripes, so a stack needs more.
_MILD_IN_DEPTH, _CLEAR_IN_DEPTH = 0.5, 18.0
# There, a bold change of under this many deviations is mostly such stripes.
_RIPPLE = 1.0
_RELAXATION = 1.8
# Where the mean lies in the local range, around a lone spot and in a crowd.
_ALONE, _CROWDED = 0.25, 0.4
# A dark detail on a bright ground may deepen by this many times its contrast.
_HEADROOM = 2.0
# Clipped light moves up to this many widths of the blur, and a pixel's to no more than this many
# times the room around it.
_SPILL, _MOST_SHARE = 1.0, 30.0
_SLAB = 1 << 16  # pixels that stay in the cache


class _Filling(NamedTuple):
    """How the frequencies that a blur has all but removed are filled in."""

    #: The blur passes less than this share of their power.
    least: float
    rounds: int
    #: How far a round reaches, in widths of the blur.
    reach: float

    def kernel(self, blur: Blur) -> np.ndarray:
        return blur.unseen(self.least, blur.reach(self.reach))

    def halos(self, blur: Blur) -> np.ndarray:
        return self.rounds * np.array(blur.reach(self.reach))


_RINGS, _AXIAL = _Filling(0.03, 4, 1.0), _Filling(0.015, 6, 1.5)


@dataclass(frozen=True, eq=False)
class _Sharpening(Step):
    """A step with one blur for all channels or one for each, on a stack of `length` planes.

    It mirrors the stack itself, so that earlier steps need not compute planes beyond the ends.
    """

    needs_noise: ClassVar[bool] = True
    blurs: tuple[Blur, ...]
    length: int

    @abstractmethod
    def _halos(self, blur: Blur) -> np.ndarray:
        """The `halos` for one blur."""

    @abstractmethod
    def _sharpen(self, pixels: np.ndarray, planes: range, blur: Blur, channel: Channel) -> Any:
        """These `planes` of `pixels`, sharpened. Rows and columns within the halos may be wrong."""

    @cached_property
    def halos(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(np.max([self._halos(blur) for blur in self.blurs], axis=0).tolist())

    def needs(self, outputs: Window) -> Window:
        planes, *rest = grown(outputs, self.halos)
        return _span(mirrored(planes, self.length)), *rest

    def apply(self, block: Block, outputs: Window, out: np.ndarray, channel: Channel) -> None:
        window = self.needs(outputs)
        wanted = mirrored(outputs[0], self.length) - window[0].start
        blur = self.blurs[channel.index if len(self.blurs) > 1 else 0]
        with np.errstate(over="ignore"):  # noise may be infinitely far above a nearly empty tile
            sharp = self._sharpen(block.view(window), _span(wanted), blur, channel)
        out[...] = sharp[(wanted - wanted.min(), *within(outputs, window)[1:])]


@dataclass(frozen=True, eq=False)
class Deblur(_Sharpening):
    """An inverse filter, bolder where the contrast is far above the noise, without dark rings."""

    #: The blur as it was given, in JSON data.
    stated: Any = None

    @property
    def tile_shape(self) -> tuple[int, int]:
        return 256, 256

    def record(self) -> dict[str, Any]:
        return {"deblur": self.stated}

    def _halos(self, blur: Blur) -> np.ndarray:
        return np.array(blur.reaches) + _RINGS.halos(blur) + 2 * bool(blur.widths[0])

    def _sharpen(self, pixels: np.ndarray, planes: range, blur: Blur, channel: Channel) -> Any:
        assert channel.noise is not None
        halo = self.halos[0]
        origin = pixels.flat[0]  # so that a flat image stays exactly flat
        values = pixels - origin
        deep = mirrored(range(planes.start - halo, planes.stop + halo), len(pixels))
        lowest, span, fill = _surroundings(values, blur.reach(NEAR))
        clear = _CLEAR_IN_DEPTH if halo else _CLEAR
        noise = channel.noise.variance(lowest + fill * span + origin)
        boldness, floor = _share(span**2, clear**2 * noise), lowest - _HEADROOM * span * fill**2
        values = values[deep]
        axes = tuple(axis for axis, reach in enumerate(blur.reaches) if reach)
        sizes = tuple(fft.next_fast_len(values.shape[axis], real=True) for axis in axes)
        mild, bolder, unseen = _responses(blur, axes, sizes, values.dtype)

        def back(spectrum: np.ndarray) -> np.ndarray:
            return fft.irfftn(spectrum, sizes, axes, overwrite_x=True)[
                tuple(map(slice, values.shape))
            ]

        spectrum = fft.rfftn(values, sizes, axes)
        bold = back(spectrum * bolder)
        if halo:
            power = ndimage.uniform_filter(bold**2, 3).clip(0)
            ripple = bold * (1 - _share(power, _RIPPLE**2 * noise[deep]))
            bold -= ripple - ndimage.uniform_filter(ripple, 3)  # its light must stay
        sharp = back(spectrum * mild) + bold * boldness[deep]
        sharp += _filled_in(
            sharp - floor[deep],
            lambda above: np.maximum(above, 0),
            lambda wish: back(fft.rfftn(wish, sizes, axes) * unseen),
            _RINGS.rounds,
        )
        return sharp[halo : len(sharp) - halo] + origin


@dataclass(frozen=True, eq=False)
class Narrow(_Sharpening):
    """Along Z, makes what stands alone on a background as compact as the data allow."""

    def _halos(self, blur: Blur) -> np.ndarray:
        return np.array(blur.reach(NEAR)) + _AXIAL.halos(blur)

    def _sharpen(self, pixels: np.ndarray, planes: range, blur: Blur, channel: Channel) -> Any:
        assert channel.noise is not None
        kernel = _AXIAL.kernel(blur).ravel()
        unseen = ndimage.correlate1d(np.eye(len(pixels), dtype=pixels.dtype), kernel, 0)
        columns, kept = pixels.reshape(len(pixels), -1), slice(planes.start, planes.stop)
        sharp, width = columns[kept].copy(), max(_SLAB // len(pixels), 16)
        for start in range(0, columns.shape[1], width):
            values = columns[:, start : start + width] - columns[0, start : start + width]
            lowest, span, fill = _surroundings(values, (blur.reach(NEAR)[0], 0))
            prior = functools.partial(_peaks, knee=span**2)
            trust = ((_CROWDED - fill) / (_CROWDED - _ALONE)).clip(0, 1)
            level = lowest + columns[0, start : start + width]
            trust *= _share(span**2, _CLEAR**2 * channel.noise.variance(level))
            change = _filled_in(values - lowest, prior, unseen.__matmul__, _AXIAL.rounds)
            sharp[:, start : start + width] += (trust * change)[kept]
        return sharp.reshape(-1, *pixels.shape[1:])


@dataclass(frozen=True, eq=False)
class Contain(_Sharpening):
    """Keeps sums where sharpening has left an integer type's range, which clipping would not.

    What lies beyond a limit goes to the pixels within the blur, as each has room for it.
    """

    #: Output pixels for each of the blur's.
    zoom: tuple[float, ...]
    dtype: np.dtype

    def _halos(self, blur: Blur) -> np.ndarray:
        return 2 * np.ceil(np.multiply(blur.reach(_SPILL), self.zoom)).astype(int)

    def _sharpen(self, pixels: np.ndarray, planes: range, blur: Blur, channel: Channel) -> Any:
        radii = self._halos(blur) // 2

        def around(values: np.ndarray) -> np.ndarray:
            return ndimage.gaussian_filter(values, radii / 2.5, radius=radii.tolist())

        lowest, highest = value_limits(self.dtype, pixels.dtype)
        result, reach = pixels.clip(lowest, highest), int(radii[1:].max())
        for limit, is_beyond in ((lowest, pixels < lowest), (highest, pixels > highest)):
            for own in cover(np.logical_or.reduce(is_beyond), reach):
                box = slice(None), *(slice(max(s.start - reach, 0), s.stop + reach) for s in own)
                excess = np.zeros_like(pixels[box])
                pairs = zip(own, box[1:], strict=True)
                inner = [slice(s.start - wide.start, s.stop - wide.start) for s, wide in pairs]
                excess[:, *inner] = np.where(is_beyond[:, *own], pixels[:, *own] - limit, 0)
                room = np.abs(limit - pixels[box].clip(lowest, highest))
                least = np.abs(excess) / _MOST_SHARE + 1e-9
                result[box] += room * around(excess / np.maximum(around(room), least))
        return result[planes.start : planes.stop]


def _filled_in(
    start: np.ndarray,
    prior: Callable[[np.ndarray], np.ndarray],
    unseen: Callable[[np.ndarray], np.ndarray],
    rounds: int,
) -> np.ndarray:
    """A change of only the `unseen` frequencies that brings `start` close to what `prior` wishes.

    These are rounds of Douglas-Rachford splitting.
    """
    state, change = start.copy(), start
    for _ in range(rounds):
        wished = prior(state)
        change = unseen(2 * wished - state - start)
        state += _RELAXATION * (start + change - wished)
    return change


def _peaks(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """`values`, drawn towards zero where their square is below `knee`."""
    return values * _share(np.maximum(values, 0) ** 2, knee)


def _surroundings(values: np.ndarray, reaches: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Around each pixel: the lowest value, the range, and where in that range the mean lies."""
    lowest = _extremes(np.minimum, values, reaches)
    span = _extremes(np.maximum, values, reaches) - lowest
    mean = ndimage.uniform_filter(values, [2 * reach + 1 for reach in reaches]) - lowest
    mean = mean.clip(0, span)
    return lowest, span, _share(mean, span - mean)


def _extremes(pick: np.ufunc, values: np.ndarray, reaches: tuple[int, ...]) -> np.ndarray:
    """A minimum or maximum filter by doubling, which is several times faster than SciPy's."""
    values = np.pad(values, [(reach, reach) for reach in reaches], "edge")
    for axis, reach in enumerate(reaches):
        values, side = values.swapaxes(0, axis), 1
        while step := min(side, 2 * reach + 1 - side):
            values, side = pick(values[:-step], values[step:]), side + step
        values = values.swapaxes(0, axis)
    return values


def _share(part: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return part / (part + rest + np.finfo(part.dtype).tiny)


def _span(indices: np.ndarray) -> range:
    return range(int(indices.min()), int(indices.max()) + 1)


@functools.lru_cache(maxsize=8)
def _kernels(blur: Blur) -> tuple[np.ndarray, ...]:
    mild, strong = blur.inverse(_MILD_IN_DEPTH if blur.widths[0] else _MILD), blur.inverse(_BOLD)
    return mild, strong - mild, _RINGS.kernel(blur)


@functools.lru_cache(maxsize=2)
def _responses(
    blur: Blur, axes: tuple[int, ...], sizes: tuple[int, ...], dtype: np.dtype
) -> list[np.ndarray]:
    """The spectra of the kernels, for transforms of `sizes` along `axes`."""
    responses = []
    for kernel in _kernels(blur):
        padding = [(0, 0)] * 3
        for axis, size in zip(axes, sizes, strict=True):
            padding[axis] = (0, size - kernel.shape[axis])
        middle = [-(length // 2) for length in kernel.shape]
        centred = np.roll(np.pad(kernel.astype(dtype), padding), middle, (0, 1, 2))
        responses.append(fft.rfftn(centred, axes=axes))
    return responses
