"""What limits an image, and what would help."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.axes import layout_of
from napari_sparse_sr.arrays.names import named_axes
from napari_sparse_sr.arrays.pixels import as_image
from napari_sparse_sr.imaging.noise import Noise, noise_of
from napari_sparse_sr.imaging.noise_floor import noise_floors
from napari_sparse_sr.imaging.noise_sample import sample_channels
from napari_sparse_sr.imaging.optics import Optics, spacing_of
from napari_sparse_sr.imaging.resolution import NYQUIST, resolution_of
from napari_sparse_sr.models.base import MOST_SCALE

# Noise shows plainly below this contrast, and bicubic is all but exact above this sampling.
_NOISY, _OVERSAMPLED = 25.0, 1.4
_COARSE = 1.5
_BIN = 4
# The median of a bin stands clear of the background from this many deviations of one pixel.
_CLEAR = 3.0


@dataclass(frozen=True)
class Assessment:
    """What `assess` found. Its text is the advice.

    Attributes
    ----------
    advice : str
        One sentence.
    action : str
        A few words for a button that follows the advice, or "" if there is nothing to do.
    options : mapping
        The arguments of `upscale` that follow it.
    noise : Noise, or a tuple with one for each channel
    signal_to_noise : float
        The range from dark to bright parts over the noise between them, in the noisiest channel.
    resolution : float
        In pixels: the width of the finest details, in the sharpest channel. It is at least 2,
        and NaN if too little shows above the noise.
    pixel_size : float or None
        In micrometres.
    z_ratio : float or None
        How many times coarser the planes are spaced than the pixels.
    """

    advice: str
    action: str
    options: Mapping[str, Any]
    noise: Noise | tuple[Noise, ...]
    signal_to_noise: float
    resolution: float
    pixel_size: float | None
    z_ratio: float | None

    @property
    def sampling(self) -> float:
        """How many times finer the pixels are than the details need: 1 is Nyquist's rate."""
        return self.resolution / NYQUIST

    def __str__(self) -> str:
        return self.advice


def assess(image: Any, *, rgb: bool | None = None, axes: Any = None) -> Assessment:
    """Measure the noise, resolution and sampling of `image`, and say what would help.

    Only a bounded sample is read. An `Image` also has its Z step and its optics considered.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> found = assess(np.random.default_rng(0).poisson(np.linspace(1, 20, 200), (200, 200)))
    >>> print(found, found.options)
    Noise limits this image: remove noise. {'scale': 1, 'denoise': 1.0}
    """
    image = as_image(image)
    sample = sample_channels(image, layout_of(image, rgb, axes))
    channels = [[tile for tiles in planes for tile in tiles] for planes in sample]
    noises = tuple(noise_of(tiles)[0] for tiles in channels)
    ratios = list(map(_signal_to_noise, channels, noises))
    widths = list(map(resolution_of, channels, noises))
    # A channel without any structure, such as an unused colour, has no say.
    shown = [ratio for ratio, width in zip(ratios, widths, strict=True) if math.isfinite(width)]
    ratio, width = min(shown or ratios), float(np.fmin.reduce(widths))
    spacing = spacing_of(image)
    pixel_size, z_step = spacing.get("pixel_size"), spacing.get("z_step")
    is_stack = pixel_size and z_step and image.shape[str(named_axes(image)).index("z")] > 1
    z_ratio = z_step / pixel_size if is_stack else None  # type: ignore[operator]
    return Assessment(
        *_advice(ratio < _NOISY, z_ratio or 1, width / NYQUIST, _optics(image)),
        noises if len(noises) > 1 else noises[0],
        ratio,
        width,
        pixel_size,
        z_ratio,
    )


def _advice(
    is_noisy: bool, z_ratio: float, sampling: float, optics: Any
) -> tuple[str, str, dict[str, Any]]:
    coarse = f"Z is {z_ratio:.2g} times coarser" if z_ratio < 99 else "Z is far coarser"
    deed, scale = "make isotropic", "isotropic"
    if z_ratio > MOST_SCALE:
        deed, scale = f"enlarge Z by {MOST_SCALE}", (MOST_SCALE, 1, 1)  # type: ignore[assignment]
    if is_noisy and z_ratio >= _COARSE:
        sentence = f"Noise limits this image, and {coarse}: remove noise and {deed}."
        return sentence, f"Remove noise and {deed}", {"scale": scale, "denoise": 1.0}
    if is_noisy:
        return (
            "Noise limits this image: remove noise.",
            "Remove noise",
            {"scale": 1, "denoise": 1.0},
        )
    if z_ratio >= _COARSE:
        return f"{coarse}: {deed}.", deed[0].upper() + deed[1:], {"scale": scale}
    if math.isnan(sampling):
        return "This image shows too little detail to judge.", "", {}
    if sampling < _OVERSAMPLED:
        return "Details are about as fine as the pixels: enlarge.", "Enlarge", {"scale": 2}
    if optics is None:
        return "Already oversampled: more pixels won't help, but removing a known blur can.", "", {}
    sentence = "Already oversampled: more pixels won't help, so remove the optics' blur."
    return sentence, "Remove blur", {"scale": 1, "deblur": optics}


def _optics(image: Any) -> Optics | tuple[Optics, ...] | None:
    """The optics of the image or of each channel, if its file gives all that is needed."""
    count = getattr(image, "channel_count", 1)
    try:
        each = tuple(Optics.from_image(image, at) for at in range(count))
        for one in each:
            one.steps(volume=False)
    except ValueError:
        return None
    return each if len(set(each)) > 1 else each[0]


def _signal_to_noise(tiles: list[np.ndarray], noise: Noise) -> float:
    if noise.is_zero or (floors := noise_floors(tiles)) is None:
        return math.inf
    squares = []
    for tile in tiles:
        height, width = (length // _BIN for length in tile.shape)
        pixels = tile[: height * _BIN, : width * _BIN]
        squares.append(pixels.reshape(height, _BIN, width, _BIN).swapaxes(1, 2))
    bins = np.reshape(squares, (-1, _BIN**2))
    means = bins.mean(axis=1, dtype=float)
    dark = floors.origin + floors.unit * floors.darkest  # padding does not count there
    # A few beads are too rare for a quantile of all the bins. Medians leave out hot pixels.
    medians = np.median(bins, axis=1)
    clear = medians[medians > dark + _CLEAR * math.sqrt(noise.variance(dark))]
    bright = max(np.nanquantile(means, 0.995), np.quantile(clear, 0.9) if len(clear) else dark)
    deviation = math.sqrt(noise.variance((dark + bright) / 2))
    return float(bright - dark) / deviation if deviation else math.inf
