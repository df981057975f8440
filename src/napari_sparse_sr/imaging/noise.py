"""A camera's noise, and measuring it from an ordinary image."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.axes import Layout, layout_of
from napari_sparse_sr.arrays.pixels import as_image
from napari_sparse_sr.imaging.noise_sample import sample_channels
from napari_sparse_sr.runtime.checks import number
from napari_sparse_sr.runtime.threads import single_threaded_blas


@dataclass(frozen=True)
class Noise:
    """Noise whose variance at the value `v` is `read**2 + gain * max(v - offset, 0)`.

    Parameters
    ----------
    read : float
        The standard deviation at `offset` and below, in the image's units.
    gain : float
        Units per photon. Above zero, the noise grows with brightness.
    offset : float
        The value from which it grows.
    correlation : float
        That of adjacent pixels, averaged over the two directions of the plane; 0 is white.

    Examples
    --------
    >>> float(Noise(3, gain=2, offset=100).variance(108))
    25.0
    """

    read: float
    gain: float = 0.0
    offset: float = 0.0
    correlation: float = 0.0

    def __post_init__(self) -> None:
        checked = {
            "read": number("read", self.read),
            "gain": number("gain", self.gain),
            "offset": number("offset", self.offset, -math.inf),
            "correlation": number("correlation", self.correlation, -1, 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def is_zero(self) -> bool:
        """Whether there is no noise at any value."""
        return self.read == 0 and self.gain == 0

    def variance(self, value: Any) -> Any:
        """The variance of a pixel whose noise-free value is `value`, a number or an array."""
        above = np.maximum(value, self.offset) - self.offset
        return self.read**2 + self.gain * above

    def scaled(self, factor: float, shift: float = 0.0) -> "Noise":
        """The noise of `factor * image + shift`, for a factor above zero."""
        offset = factor * self.offset + shift
        return replace(self, read=factor * self.read, gain=factor * self.gain, offset=offset)

    def as_json(self) -> dict[str, float]:
        """The arguments that make this noise again, as plain data."""
        return asdict(self)

    @classmethod
    def of(cls, noise: Any) -> "Noise":
        """From a `Noise`, its `as_json()`, or the standard deviation of white noise."""
        if isinstance(noise, Noise):
            return noise
        return cls(**noise) if isinstance(noise, Mapping) else cls(number("sigma", noise))


def measure_noise(
    image: Any, rgb: bool | None = None, axes: Any = None
) -> Noise | tuple[Noise, ...]:
    """Measure the noise of `image` from its quietest parts at each level of brightness.

    Padding, saturation, hot pixels and texture do not count. Only a bounded sample is read.
    `rgb` and `axes` are as in `upscale`.

    Returns
    -------
    Noise or tuple of Noise
        A tuple for colours or channels; every unnamed axis of up to 8 planes may hold channels, and
        the last one runs fastest. One image cannot tell a camera's offset from background light,
        so `offset` is the darkest level seen and `read` is all the noise there. Planes under 8
        pixels wide count as clean.

    Examples
    --------
    >>> photons = np.random.default_rng(0).poisson(np.linspace(0, 50, 300), (300, 300))
    >>> round(measure_noise(2 * photons + 100).gain)
    2
    """
    image = as_image(image)
    each = channel_noises(image, layout_of(image, rgb, axes))
    return each if len(each) > 1 else each[0]


def channel_noises(image: Any, layout: Layout | None = None) -> tuple[Noise, ...]:
    """One `Noise` for each colour, or each place along `Layout.unlike`; else one in all."""
    channels = sample_channels(image, layout)
    return tuple(noise_of([t for tiles in planes for t in tiles])[0] for planes in channels)


def shared_noise(image: Any) -> Noise:
    """One `Noise` for all of `image`. Where its channels differ, the quieter ones count most."""
    channels = sample_channels(image)
    return noise_of([tile for planes in channels for tiles in planes for tile in tiles])[0]


def noise_of(tiles: list[np.ndarray]) -> tuple[Noise, float]:
    """The noise of 2-D `tiles`, and its standard deviation at their mean level."""
    from napari_sparse_sr.imaging.noise_fit import fit_noise
    from napari_sparse_sr.imaging.noise_floor import noise_floors

    # BLAS's threads would go on spinning, and slow the work that follows.
    with single_threaded_blas():
        if (floors := noise_floors(tiles)) is None:
            return Noise(0), 0.0
        fit = fit_noise(floors)
    noise = Noise(math.sqrt(fit.base), fit.slope, floors.darkest, fit.correlation)
    sigma = floors.unit * math.sqrt(noise.variance(floors.mean))
    noise = noise.scaled(floors.unit, floors.origin)
    return noise if noise.gain else replace(noise, offset=0.0), sigma
