"""What the stock upscalers promise, on images that none of them was trained on."""

import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import napari_sparse_sr as ssr
from benchmarks import phantoms
from benchmarks.robustness import cells, gain
from napari_sparse_sr.models.library import stock_files

STOCK = [(name, scale) for name, files in stock_files().items() for scale in files if scale > 1]
SCALES = pytest.mark.parametrize("scale", [2, 3, 4])


@pytest.mark.parametrize(("name", "scale"), STOCK)
def test_beats_bicubic_on_a_photograph(name, scale):
    assert gain(name, skimage.data.camera()[60:300, 140:380], ssr.Degradation(), scale) > 0.7


@SCALES
def test_the_default_does_no_harm_however_soft_or_noisy(scale):
    binned, pointed = cells("general", [skimage.data.camera()[60:300, 140:380] / 255], scale)
    assert binned.min() > -0.1
    assert binned[:, 0].mean() > 2
    assert pointed.min() > -0.5


@pytest.mark.parametrize("photons", [5, 50, 500])
@SCALES
def test_the_default_leaves_shot_noise_as_bicubic_does(photons, scale):
    camera = ssr.Degradation("bin", gain=1)
    assert -0.1 < gain("general", phantoms.cells(240) * photons, camera, scale) < 1


@SCALES
def test_the_default_invents_nothing(scale):
    sums, centroids, *halos, overshoot = phantoms.fidelity("general", scale).values()
    assert sums < 0.02
    assert centroids < 0.05
    assert max(halos) < 0.01
    assert overshoot < 0.01


@SCALES
def test_the_default_keeps_counts_spots_lattices_and_noise(scale):
    mean, flux, place, dip, contrast, deviation, blobs = phantoms.counting(
        "general", scale
    ).values()
    assert mean < 0.02
    assert flux < 0.03
    assert place < 1.05
    assert dip < 1.2
    assert contrast > 0.999
    assert deviation < 0.05
    assert blobs < 1.05


@SCALES
def test_the_default_goes_no_further_below_zero_than_bicubic(scale):
    dark = (ndimage.gaussian_filter(skimage.data.coins()[:120, :120], 0.7) - 90.0).clip(0)
    result, plain = phantoms.both("general", scale, dark)
    assert plain.min() < 0
    assert (result >= np.minimum(plain, 0) - 1e-4).all()


def test_the_default_is_general_and_the_weights_are_small():
    image = np.eye(9, dtype=np.float32)
    np.testing.assert_array_equal(ssr.upscale(image), ssr.upscale(image, 2, model="general"))
    folder = stock_files()["general"][2].parent
    assert sum(path.stat().st_size for path in folder.rglob("*.npz")) < 10e6


@pytest.mark.parametrize("scale", [2, 3, 4, (2, 1, 1), (4, 1, 1), (8, 1, 1)])
@pytest.mark.parametrize("sigma", [0.3, 0.6])
def test_a_bright_spot_as_small_as_a_pixel_keeps_its_flux(scale, sigma):
    z, y, x = np.ogrid[-7.3:7, -16.2:15, -16:16]
    across = sigma if isinstance(scale, int) else 1.2
    spot = 1e4 * np.exp(-((z / sigma) ** 2 + (y**2 + x**2) / across**2) / 2)
    spot = spot[7] if isinstance(scale, int) else spot
    assert ssr.upscale(spot, scale).mean() == pytest.approx(spot.mean(), rel=0.025)
