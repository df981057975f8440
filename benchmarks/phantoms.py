"""Scenes with known answers, and how faithfully a model treats them. Tests use these too."""

import numpy as np
from scipy import ndimage

import napari_sparse_sr as ssr

_CELL = 41


def bicubic(image: np.ndarray, scale: float) -> np.ndarray:
    """What `upscale` gives where nothing is recovered."""
    return ssr.upscale(image, scale, mask=np.zeros(image.shape[:2], bool))


def cells(side: int, seed: int = 0) -> np.ndarray:
    """Textured blobs with puncta on a dim background, peaking at one."""
    random = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(random.normal(size=(side, side)), s) for s in (14, 3)]
    bodies = ndimage.gaussian_filter((fields[0] > fields[0].std() / 2).astype(float), 1.5)
    puncta = ndimage.gaussian_filter((random.random((side, side)) < 0.002).astype(float), 1.8)
    scene = 0.05 + bodies * (0.35 + 0.08 * fields[1] / fields[1].std()) + 8 * puncta
    return (scene / scene.max()).astype(np.float32)


def fidelity(model, scale: int) -> dict[str, float]:
    """The worst errors on spots, a hot pixel, plateaus and flat noise, in units of the peak."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:_CELL, :_CELL] - _CELL // 2

    def enlarged(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = image.astype(np.float32)
        return ssr.upscale(image, scale, model=model), bicubic(image, scale)

    sums, shifts, rings = [], [], []
    for sigma in np.repeat([0.8, 0.9, 1.0, 1.2, 1.5, 2.0, 3.0, 4.0], 6):
        row, column = random.uniform(-0.5, 0.5, 2)
        spot = np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * sigma**2))
        result, plain = enlarged(spot)
        near = np.maximum(abs(y), abs(x)) <= np.ceil(4 * sigma)
        inside = result * near.repeat(scale, 0).repeat(scale, 1)
        sums.append(abs(inside.sum() / scale**2 / spot[near].sum() - 1))
        centre = (np.array(ndimage.center_of_mass(inside)) + 0.5) / scale - 0.5
        shifts.append(np.hypot(*(centre - ndimage.center_of_mass(spot * near))))
        rings.append(min(plain.min(), 0) - result.min())

    def halo(image: np.ndarray) -> float:
        result, plain = enlarged(image)
        return plain.min() - result.min()

    radius, noise = np.hypot(y, x), random.normal(size=(200, 200))
    plateaus = [
        (abs(y) < 6) & (abs(x) < 9),
        radius < 7,
        *(np.minimum(peak * np.exp(-(radius**2) / 18), 1) for peak in (2, 4, 10)),
    ]
    return {
        "spot sum error": max(sums),
        "spot centroid error, input pixels": max(shifts),
        "spot ringing beyond bicubic's": max(rings),
        "hot pixel halo beyond bicubic's": halo(radius == 0),
        "plateau halo beyond bicubic's": max(map(halo, plateaus)),
        "plateau overshoot beyond bicubic's": max(
            np.subtract(*map(np.max, enlarged(p))) for p in plateaus
        ),
        "flat noise, relative to bicubic's": np.divide(*map(np.std, enlarged(noise))),
    }
