"""Telling noise from texture in the spectra of quiet blocks.

Each spectrum is fitted as a non-negative sum of white, blurred and line noise, whose variances
are linear in the level, and of textures, which are free at each level. Texture keeps rising
towards the low frequencies, where noise levels off.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import nnls

from napari_sparse_sr.imaging.noise_floor import ACROSS, COSINES, DOWN, SIDE, Floors

# Relative errors that cost one unit: of a coefficient that is noise, and of one that is texture;
_NOISE_MISFIT, _TEXTURE_MISFIT = 0.07, 0.3
# of a whole spectrum above the noise, as under fine texture, and of a clipped one below it.
_EXCESS, _DEFICIT = 0.1, 0.3
# What shot noise and line noise must take off the cost to be believed.
_SHOT, _LINES = 6.0, 30.0
_EVEN, _SOME_LEAD, _FAR_LEAD, _CLEAR_LEAD = 0.8, 0.35, 0.8, 250.0
# Noise more correlated than this is as smooth as a specimen.
_WIDE = 0.72
# Spots under a lens are more correlated than this. They are suspected from this skewness for each
# deviation of the noise that the image spans, and dark ones from this skewness alone.
_SPOTS, _BRIGHT_SKEW, _DARK_SKEW = 0.6, 0.09, -0.25
# From this correlation and skewness, they stand apart and are spots whatever else shows.
_SHARP_SPOTS, _LONE_SKEW = 0.5, 1.1
_FINE = DOWN + ACROSS >= 4


class Fit(NamedTuple):
    """The variance at the darkest level and its slope, the correlation, and the misfit."""

    base: float
    slope: float
    correlation: float
    cost: float
    #: The fitted spectra, and the share of texture in them.
    spectra: np.ndarray
    textured: np.ndarray
    #: The noise's spectrum at the darkest level, and its slope.
    noises: np.ndarray
    #: The share of the noise that is a colour camera's.
    mosaic: float


class _Shape(NamedTuple):
    """A noise of unit variance: its spectrum, and the mean correlation of its neighbours."""

    spectrum: np.ndarray
    correlation: float
    is_mosaic: bool = False


def _shape(alike: np.ndarray) -> _Shape:
    """The noise in which pixels `(y, x)` apart have the correlation `alike[y, x]`."""
    return _Shape((_LAGS @ alike @ _LAGS.T)[DOWN, ACROSS], (alike[0, 1] + alike[1, 0]) / 2)


def _blurred(down: float, across: float) -> _Shape:
    """White noise under the Gaussian blur that gives neighbours these correlations."""
    return _shape(np.outer(down ** (_APART**2), across ** (_APART**2)))


def _interpolated(weights: np.ndarray) -> _Shape:
    """One colour of a Bayer mosaic, filled in with these 3x3 `weights`."""
    padded = np.pad(weights, (0, SIDE))
    alike = np.tensordot(sliding_window_view(padded, (3, 3))[:SIDE, :SIDE], weights)
    return _shape(alike / alike[0, 0])._replace(is_mosaic=True)


_APART = np.arange(SIDE)
# For each frequency, the weight of each distance in its power.
_LAGS = np.einsum("vi,vj,ijd->vd", COSINES, COSINES, np.eye(SIDE)[abs(_APART[:, None] - _APART)])
_WHITE = [_blurred(0, 0)]
_STRIPES = [_blurred(0, 1), _blurred(1, 0)]
# Cameras blur their noise both ways and scanners along the line. Wider blurs pass for specimen.
_ANY = [
    *(_blurred(near, near) for near in (0, 0.3, 0.5, 0.62, 0.71, 0.79, 0.86)),
    *(_blurred(*nears) for near in (0.4, 0.7, 0.82) for nears in ((0, near), (near, 0))),
    _interpolated(np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]])),
    _interpolated(np.outer((1, 2, 1), (1, 2, 1))),
]
_radius = np.hypot(DOWN, ACROSS)
_TEXTURES = np.column_stack(
    [
        *(_radius**-2.2, _radius**-5, np.exp(-0.4 * _radius**2)),  # from sharp to soft
        *((DOWN == 0) / _radius**2, (ACROSS == 0) / _radius**2),  # upright and level edges
    ]
)
# A specimen under a lens. Blurred noise looks much like it, so only white noise gets this rival.
_IMAGED = np.column_stack([_TEXTURES, np.exp(-0.08 * _radius**2) / _radius**2])


def fit_noise(floors: Floors) -> Fit:
    """The simplest noise that explains `floors`."""
    guess = _Problem(floors, _TEXTURES, floors.spectra, np.array(0.2)).solve(_ANY, _STRIPES, True)
    # Weights taken from the spectra themselves would favour their dips.
    expected = np.maximum(guess.spectra, floors.spectra / 2)
    problem, rival = (
        _Problem(floors, one, expected, guess.textured) for one in (_TEXTURES, _IMAGED)
    )
    shapes, stripes = _ANY, _STRIPES
    best = problem.solve(shapes, stripes, True)
    white = rival.solve(_WHITE, stripes, True)
    if not _is_blurred(best, white, floors) or _is_crowd_of_spots(best, floors):
        best, shapes, problem = white, _WHITE, rival
    if (plain := problem.solve(shapes, [], True)).cost < best.cost + _LINES:
        best, stripes = plain, []
    steady = problem.solve(shapes, stripes, False)
    return steady if steady.cost < best.cost + _SHOT else best


def _is_blurred(fit: Fit, white: Fit, floors: Floors) -> bool:
    """Whether to believe in blurred noise, which a dense specimen can look much like.

    It must fit better than white noise, and the blocks must be about as loud as it or as each
    other. The more of the one, the less is asked of the other.
    """
    steady, growing = fit.noises[:, _FINE]
    expected = steady + np.outer((floors.means - floors.darkest).clip(0), growing) + 1e-30
    power, lead = floors.power[:, _FINE], white.cost - fit.cost
    is_far_ahead = lead > _FAR_LEAD * fit.cost + _LINES
    # Interpolated noise has few independent values in a block, so the quietest read too low.
    totals = power.sum(axis=1) / expected.sum(axis=1)
    if is_far_ahead and _share_within(totals / (np.median(totals) + 1e-30), 0.4, 2) > _EVEN:
        return True
    if lead <= _SOME_LEAD * fit.cost + _LINES or (fit.correlation > _WIDE and not is_far_ahead):
        return False
    even = _share_within((power / expected).mean(axis=1), 0.6, 1.45)
    return even > _EVEN or lead * even**2 > _CLEAR_LEAD


def _is_crowd_of_spots(fit: Fit, floors: Floors) -> bool:
    """Whether the blurred noise could as well be the specimen, which must not be erased.

    Crowded spots have the spectrum of blurred photons. But they are lopsided, and they make up
    most of the image's contrast, where noise would lie on something else.
    """
    skew = float(np.median(floors.skews))
    if fit.correlation > _SHARP_SPOTS and skew > _LONE_SKEW:
        return True
    if fit.correlation <= _SPOTS or fit.mosaic > 0.5:
        return False
    deviation = (fit.base + fit.slope * max(floors.mean - floors.darkest, 0)) ** 0.5
    span = np.quantile(floors.means, 0.995) - floors.darkest
    return not _DARK_SKEW < skew < _BRIGHT_SKEW * span / deviation


def _share_within(values: np.ndarray, least: float, most: float) -> float:
    return float(np.mean((values > least) & (values < most)))


class _Problem:
    """The weighted least squares that all candidates share."""

    def __init__(
        self, floors: Floors, textures: np.ndarray, expected: np.ndarray, textured: np.ndarray
    ):
        count, size = expected.shape
        self._above = np.maximum(floors.levels - floors.darkest, 0)
        self._typical = max(floors.mean - floors.darkest, 0)
        misfit = _NOISE_MISFIT**2 + (_TEXTURE_MISFIT * textured) ** 2
        self._weights = 1 / (expected * np.sqrt(2 / floors.counts[:, None] + misfit))
        self._target = (floors.spectra * self._weights).ravel()
        penalties = np.r_[np.zeros(textures.shape[1]), _EXCESS**-2, _DEFICIT**-2]
        free = np.zeros((count, size, count, len(penalties)))
        for at in range(count):
            flat = np.full(size, 1 / np.mean(1 / expected[at]))
            columns = np.column_stack([textures, flat, -flat * floors.clipped[at]])
            free[at, :, at] = columns * self._weights[at, :, None]
        self._free = free.reshape(count * size, -1)
        self._gram = self._free.T @ self._free + np.diag(np.tile(penalties, count))

    def solve(self, shapes: list[_Shape], stripes: list[_Shape], has_shot: bool) -> Fit:
        parts = shapes + stripes + shapes * has_shot
        grows = np.arange(len(parts)) >= len(shapes + stripes)
        amounts = np.where(grows[:, None], self._above, 1)
        spectra = np.array([part.spectrum for part in parts])
        noises = (amounts[:, :, None] * spectra[:, None] * self._weights).reshape(len(parts), -1)
        mixed = noises @ self._free
        aims = np.r_[noises @ self._target, self._target @ self._free]
        found = _non_negative(np.block([[noises @ noises.T, mixed], [mixed.T, self._gram]]), aims)
        own, rest = np.split(found, [len(parts)])
        noise, texture = (
            values.reshape(self._weights.shape).clip(1e-9)
            for values in (own @ noises, self._free @ rest)
        )
        typical = own * np.where(grows, self._typical, 1)
        shares = typical / (typical.sum() or 1)
        return Fit(
            base=own[~grows].sum(),
            slope=own[grows].sum(),
            correlation=shares @ [part.correlation for part in parts],
            cost=self._target @ self._target - found @ aims,
            spectra=(noise + texture) / self._weights,
            textured=texture / (noise + texture),
            noises=np.array([own * ~grows, own * grows]) @ spectra,
            mosaic=shares @ [part.is_mosaic for part in parts],
        )


def _non_negative(gram: np.ndarray, aims: np.ndarray) -> np.ndarray:
    """The non-negative solution of a least-squares problem, from its normal equations."""
    unit = 1 / np.sqrt(np.diag(gram) + 1e-100)
    root = np.linalg.cholesky(gram * np.outer(unit, unit) + 1e-7 * np.eye(len(gram)))
    return unit * nnls(root.T, np.linalg.solve(root, aims * unit), maxiter=100 * len(gram))[0]
