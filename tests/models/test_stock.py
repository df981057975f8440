"""What the stock models promise, on images that none of them was trained on."""

import numpy as np
import pytest
import skimage.data

import napari_sparse_sr as ssr
from benchmarks import phantoms
from benchmarks.robustness import gain
from napari_sparse_sr.models.library import stock_files

STOCK = [(name, scale) for name, files in stock_files().items() for scale in files]


@pytest.mark.parametrize(("name", "scale"), STOCK)
def test_beats_bicubic_on_a_photograph(name, scale):
    assert gain(name, skimage.data.camera()[60:300, 140:380], ssr.Degradation(), scale) > 0.7


@pytest.mark.parametrize("photons", [5, 50, 500])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_default_beats_bicubic_under_shot_noise(photons, scale):
    camera = ssr.Degradation("bin", gain=1)
    assert gain("general", phantoms.cells(240) * photons, camera, scale) > 0.5


def test_the_default_invents_nothing():
    sums, centroids, *halos, overshoot, noise = phantoms.fidelity("general", 2).values()
    assert sums < 0.02
    assert centroids < 0.05
    assert max(halos) < 0.01
    assert overshoot < 0.03
    assert noise < 1


def test_the_default_is_general_and_the_weights_are_small():
    image = np.eye(9, dtype=np.float32)
    np.testing.assert_array_equal(ssr.upscale(image), ssr.upscale(image, 2, model="general"))
    assert sum(stock_files()[name][scale].stat().st_size for name, scale in STOCK) < 10e6
