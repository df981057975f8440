"""What the denoiser's form that reads neighbouring planes is trained on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from napari_sparse_sr.imaging.resample import resample
from napari_sparse_sr.pipeline.denoise_step import neighbours
from napari_sparse_sr.training.data.pairs import Pair
from recipes import data as public
from recipes.cameras import log_uniform
from recipes.mixture import unit_range
from recipes.noisy import Noisy, photographed, white_level
from recipes.scenes import add_spots

REACH = 3
_SIDE, _PLANES, _TRAVEL = 96, 2 * REACH + 1, 12
_AVERAGED = 0.1
_CHANGES = {"still": 0.4, "drifting": 0.2, "moving": 0.13, "focusing": 0.2, "unrelated": 0.07}


class NoisyStacks(Noisy):
    """Volumes, and scenes that stand still, move, blink or pass through focus, under any noise."""

    def __init__(self, data: Path, volume_share: float = 0.25):
        super().__init__(data)
        self._volume_share = volume_share
        nuclei = ndimage.gaussian_filter(tifffile.imread(data / "volumes" / "nuclei.tif"), 0.7)
        volumes = public.fibsem(data, "training"), nuclei[15:50]
        self._volumes = [
            unit_range(one.reshape(len(one), -1)).reshape(one.shape) for one in volumes
        ]

    def __call__(self, random: np.random.Generator) -> Pair:
        kind = self.kind(random)
        change = random.choice(list(_CHANGES), p=list(_CHANGES.values()))
        change = "volume" if random.random() < self._volume_share else change
        planes = self._volume(random) if change == "volume" else self._film(kind, change, random)
        if random.random() < 0.2:  # bleaching, or a flickering lamp
            planes = planes * np.exp(random.normal(0, 0.06, (_PLANES, 1, 1))).astype(np.float32)
        length = _PLANES if random.random() < 0.78 else random.choice([2, 3, 4, 4, 5, 6])
        centre = REACH if length == _PLANES and random.random() < 0.85 else random.integers(length)
        is_white = random.random() < (0.7 if change == "volume" else 0.5)
        sigma = is_white * white_level("white" if change == "volume" else kind, random)
        if change != "volume" and random.random() < 0.35:
            _blink(planes, random)
        pair = photographed(planes[:length], planes[centre], sigma, random)
        if length == _PLANES and random.random() < _AVERAGED:
            pair = _averaged(pair, planes, centre, random)
        return pair._replace(low=pair.low[neighbours(int(centre), int(length), REACH)])

    def _volume(self, random: np.random.Generator) -> np.ndarray:
        is_isotropic = random.random() < 0.85
        volume = self._volumes[not is_isotropic]
        volume = np.moveaxis(volume, random.integers(3), 0) if is_isotropic else volume
        step = random.choice([1, 2, 4], p=(0.7, 0.2, 0.1))
        z, y, x = random.integers(0, np.subtract(volume.shape, (_PLANES * step, _SIDE, _SIDE)))
        planes = volume[z : z + _PLANES * step : step, y : y + _SIDE, x : x + _SIDE]
        planes = planes * np.float32(random.uniform(0.5, 1))
        return planes if random.random() < 0.8 else planes.max() - planes

    def _film(self, kind: str, change: str, random: np.random.Generator) -> np.ndarray:
        def truth() -> np.ndarray:
            return self.truth(kind, _SIDE + 2 * _TRAVEL, random)

        def travelling(plane: np.ndarray, most: float) -> np.ndarray:
            speed = log_uniform(random, 0.1, most) * random.uniform(-1, 1, 2)
            shifts = _TRAVEL + speed * np.arange(-REACH, REACH + 1)[:, None]
            return np.array([resample(plane, 1, (_SIDE, _SIDE), shift=tuple(s)) for s in shifts])

        inside = np.s_[..., _TRAVEL:-_TRAVEL, _TRAVEL:-_TRAVEL]
        if change == "still":
            return np.array([truth()[inside]] * _PLANES)
        if change == "drifting":
            return travelling(truth(), 6)
        if change == "moving":
            return (truth()[inside] + travelling(truth(), 6)) / 1.5
        layers = np.array([truth()[inside] for _ in range(3)])
        if change == "unrelated":
            return layers[random.integers(3, size=_PLANES)]
        depths = (np.arange(_PLANES)[:, None] - random.uniform(-1, _PLANES, 3)) / random.uniform(
            1, 4
        )
        planes = np.zeros((_PLANES, _SIDE, _SIDE), np.float32)
        for z, layer in np.ndindex(depths.shape):
            blurred = ndimage.gaussian_filter(layers[layer], min(abs(depths[z, layer]), 2.5))
            planes[z] += blurred / (2 + depths[z, layer] ** 2)
        return planes


def _averaged(pair: Pair, planes: np.ndarray, centre: int, random: np.random.Generator) -> Pair:
    """As after a running mean or resampling along the stack: neighbours share their noise."""
    share = random.uniform(0.15, 0.5)
    weights = np.array([[share, 1 - share], [1, 2, 1], [1, 1, 1], [1, 1, 1, 1]][random.integers(4)])
    weights = weights / weights.sum()
    low, mixed = (ndimage.correlate1d(one, weights, 0, mode="wrap") for one in (pair.low, planes))
    left, noise = float(weights @ weights), pair.noise
    noise = replace(noise, read=noise.read * left**0.5, gain=noise.gain * left)
    return Pair(low, pair.high + mixed[centre] - planes[centre], noise)


def _blink(planes: np.ndarray, random: np.random.Generator) -> None:
    """Add spots that each show in one plane only."""
    contrast = planes[0].std() + 0.1 * planes[0].mean() + 0.01
    for plane in planes:
        peaks = contrast * np.exp(random.uniform(-0.5, 2, random.integers(2, 16)))
        add_spots(plane, log_uniform(random, 0.8, 2.5), peaks, random)
