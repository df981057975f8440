"""The spectrum of an image's quietest blocks, at each of several levels of brightness.

Blocks are ranked by one half of their cosine coefficients and measured on the other half, so
that choosing the quiet ones does not choose those whose noise happens to be low.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIDE = 8
_AREA = SIDE**2
_BLOCKS, _LEVELS = 4096, 8
_FEWEST = 12  # independent blocks to a spectrum
_LONE_PHOTONS = 4  # blocks with no more than these can be the same by chance
_HOT = 10  # times the range of a usual block
_SPIKY = 0.5  # the skewness of four photons a pixel

_steps = np.arange(SIDE)
#: The orthonormal cosine basis, a frequency to a row.
COSINES = np.cos(np.outer(_steps, _steps + 0.5) * np.pi / SIDE)
COSINES /= np.linalg.norm(COSINES, axis=1, keepdims=True)
#: The frequencies down and across of each coefficient but the mean.
DOWN, ACROSS = np.indices((SIDE, SIDE)).reshape(2, -1)[:, 1:]
_BASIS = np.kron(COSINES, COSINES)[1:].astype(np.float32)
# Even and odd coefficients are uncorrelated, however the noise was blurred.
_HALVES = [parity == (DOWN + ACROSS) % 2 for parity in (0, 1)]
_COARSE = 1 / (DOWN**2 + ACROSS**2 + 4.0)


class Floors(NamedTuple):
    """Spectra of the quiet blocks of `(pixels - origin) / unit`."""

    origin: float
    unit: float
    #: The darkest block's mean, and that of all blocks.
    darkest: float
    mean: float
    #: Each block's squared coefficients, its mean and its skewness.
    power: np.ndarray
    means: np.ndarray
    skews: np.ndarray
    #: For each spectrum: the mean of its blocks, how many independent ones there were, and
    #: whether clipping may have lowered it by an unknown amount.
    levels: np.ndarray
    spectra: np.ndarray
    counts: np.ndarray
    clipped: np.ndarray


class _Blocks(NamedTuple):
    """For each block: its squared coefficients, mean, skewness, and shares of extreme pixels."""

    power: np.ndarray
    means: np.ndarray
    skews: np.ndarray
    at_ends: np.ndarray


def noise_floors(tiles: list[np.ndarray]) -> Floors | None:
    """The floors of 2-D `tiles`, or None if they hold nothing that could be noise."""
    tiles = [tile for tile in tiles if min(tile.shape) >= SIDE]
    if not tiles:
        return None
    pixels, share = _columns(tiles)
    lows, highs = pixels.min(axis=0), pixels.max(axis=0)
    usable = np.isfinite(lows) & np.isfinite(highs) & _has_grain(pixels) & ~_is_padded(pixels)
    usable &= ~_is_repeat(pixels, lows)
    if not usable.any():
        return None
    usable[usable] = ~_is_hot(pixels, np.flatnonzero(usable), lows, highs)
    ends = lows[usable].min(), highs[usable].max()
    at_ends = np.array([(pixels == end).sum(axis=0, dtype=np.uint8) for end in ends]).T / _AREA
    usable &= at_ends[:, 1] <= 0.25
    if not usable.any():
        return None
    origin = float(np.median(lows[usable].astype(float)))
    unit = float(np.median(np.subtract(highs[usable], lows[usable], dtype=float))) or 1.0
    scaled = np.subtract(pixels.compress(usable, axis=1), origin, dtype=float)
    scaled *= 1 / unit
    blocks = _Blocks(*_moments(scaled.clip(-1e8, 1e8, out=scaled)), at_ends[usable])

    darkest, brightest = np.quantile(blocks.means, [0.005, 0.998])
    # Most of a fluorescence image is dark, so the steps are finer there, but not so fine that
    # they sort blocks by their noise.
    steps = (brightest - darkest) * (2 * np.arange(_LEVELS - 1) + 1) / _LEVELS**2
    jitter = math.sqrt(np.quantile(blocks.power.sum(axis=1), 0.75)) / _AREA
    edges = darkest + np.cumsum(np.hypot(steps, 2 * jitter))
    bins = _members(np.digitize(blocks.means, edges), math.ceil(2 * _FEWEST / share))
    rows = [_floor(_Blocks(*(values[own] for values in blocks)), share) for own in bins]
    mean = blocks.means.clip(darkest, brightest).mean()
    return Floors(origin, unit, darkest, mean, *blocks[:3], *map(np.array, zip(*rows, strict=True)))


def _columns(tiles: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Evenly spread blocks as columns, and how much of an independent one each is worth."""
    views = [sliding_window_view(tile, (SIDE, SIDE)) for tile in tiles]
    places = sum(view.size for view in views) / _AREA
    # An odd step keeps off the grid of a JPEG's blocks.
    step = max(3, int(math.sqrt(places / _BLOCKS)) | 1)
    blocks = np.concatenate([view[::step, ::step].reshape(-1, _AREA) for view in views])
    return np.ascontiguousarray(blocks.T), min(1.0, 2 * step**2 / _AREA)


def _is_repeat(pixels: np.ndarray, lows: np.ndarray) -> np.ndarray:
    """Whether an earlier block is the same, as in a frame saved twice. It is no new evidence."""
    whole = np.ascontiguousarray(pixels.T).view(f"V{_AREA * pixels.itemsize}")
    repeats = (pixels != lows).sum(axis=0) > _LONE_PHOTONS
    repeats[np.unique(whole, return_index=True)[1]] = False
    return repeats


def _is_hot(pixels: np.ndarray, at: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Whether one or two pixels tower over each block `at`. Its level would be far too high."""
    spans = np.subtract(highs[at], lows[at], dtype=float)
    hot = spans > _HOT * np.median(spans)
    third = np.partition(pixels[:, at[hot]], -3, axis=0)[-3]
    hot[hot] = np.subtract(third, lows[at[hot]], dtype=float) < spans[hot] / _HOT
    return hot


def _has_grain(pixels: np.ndarray) -> np.ndarray:
    """Whether some pixel differs from all four neighbours. In padding and drawings none does."""
    square = pixels.reshape(SIDE, SIDE, -1)
    down, across = square[1:, 1:-1] != square[:-1, 1:-1], square[1:-1, 1:] != square[1:-1, :-1]
    return (down[1:] & down[:-1] & across[:, 1:] & across[:, :-1]).any(axis=(0, 1))


def _is_padded(pixels: np.ndarray) -> np.ndarray:
    """Whether a corner's value fills one solid part, unlike the scattered zeros among counts."""
    square, padded = pixels.reshape(SIDE, SIDE, -1), np.zeros(pixels.shape[1], bool)
    for turned in (square, square[::-1], square[:, ::-1], square[::-1, ::-1]):
        at = np.flatnonzero((turned[0, 0] == turned[0, 1]) | (turned[0, 0] == turned[1, 0]))
        same = square.take(at, axis=2) == turned[0, 0, at]
        changes = (same[1:] != same[:-1], same[:, 1:] != same[:, :-1])
        part, *borders = (one.sum(axis=(0, 1), dtype=np.uint8) for one in (same, *changes))
        by_chance = 4 * SIDE * (SIDE - 1) * (part / _AREA) * (1 - part / _AREA)
        padded[at] |= (part > 4) & (sum(borders) < 0.45 * by_chance)
    return padded


def _moments(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    means = pixels.mean(axis=0)
    centred = np.subtract(pixels, means, out=np.empty(pixels.shape, np.float32))
    power = np.square(centred.T @ _BASIS.T)
    centred /= np.sqrt(power.sum(axis=1) / _AREA) + 1e-18
    return power, means, np.einsum("ij,ij,ij->j", centred, centred, centred) / _AREA


def _members(bins: np.ndarray, fewest: int) -> list[np.ndarray]:
    """The members of each bin, where one with too few is joined to the next."""
    order, cuts = np.argsort(bins.astype(np.uint8), kind="stable"), [0]
    for end in np.cumsum(np.bincount(bins)):
        if min(end - cuts[-1], len(bins) - end) >= fewest:
            cuts.append(end)
    return np.split(order, cuts[1:])


def _floor(blocks: _Blocks, share: float) -> tuple[float, np.ndarray, float, bool]:
    """An entry of `Floors`, from the quietest of `blocks`."""
    power = blocks.power.astype(float)
    fewest = min(len(power), math.ceil(_FEWEST / share))
    totals, rank = power.sum(axis=1), max(fewest, len(power) // 4) - 1
    rough = power[totals <= 1.001 * np.partition(totals, rank)[rank]].mean(axis=0)
    rough += 1e-6 * rough.mean() + 1e-30
    # A few photons make a block loud at every frequency, so the quiet ones would have too few.
    is_spiky = np.median(blocks.skews) > _SPIKY
    chosen = np.zeros((2, len(power)))
    for weights, own in zip(chosen, _HALVES, strict=True):
        coarse, other, loudness = np.array([~own * _COARSE, ~own, own]) / rough @ power.T
        order = np.argsort(coarse / (other + 1e-30) if is_spiky else coarse)
        count = (
            math.ceil(0.8 * len(order))
            if is_spiky
            else _quiet_count(loudness[order], fewest, share)
        )
        weights[order[:count]] = 1 / count
    spectrum = np.where(_HALVES[0], *(chosen @ power))
    spectrum += 1e-9 * spectrum.max() + 1e-30
    both = chosen.mean(axis=0)
    low, high = both @ blocks.at_ends
    if not is_spiky:  # or else the pixels at the lowest value may be counts of zero
        spectrum /= _unclipped(min(low, 0.2)) * _unclipped(high)
    return both @ blocks.means, spectrum, share / (chosen**2).sum(axis=1).mean(), low > 0.1


def _quiet_count(loudness: np.ndarray, fewest: int, share: float) -> int:
    """How many of the first blocks are no louder than fewer are, but for chance (Lepski's rule)."""
    counts = np.arange(1, len(loudness) + 1)
    means = (np.cumsum(loudness) / counts)[fewest - 1 :]
    errors = np.sqrt(2 / (_AREA / 2 * counts[fewest - 1 :] * share))
    return fewest + int(
        np.flatnonzero(means <= np.minimum.accumulate(means * (1 + 2 * errors)))[-1]
    )


def _unclipped(share: float) -> float:
    """The part of a Gaussian's variance that is left when one tail, of this share, is clipped."""
    if share <= 0:
        return 1.0
    at = NormalDist().inv_cdf(share)
    density = NormalDist().pdf(at)
    return share * at**2 + 1 - share + at * density - (share * at + density) ** 2
