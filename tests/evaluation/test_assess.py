import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import napari_sparse_sr as ssr
from napari_sparse_sr.imaging.resolution import resolution

RANDOM = np.random.default_rng(0)
BEADS = 1.0 * (RANDOM.random((512, 512)) < 5e-4)
_FIELD = ndimage.gaussian_filter(RANDOM.normal(size=(512, 512)), 18)
FIBRES = 1.0 * (np.abs(_FIELD) < 0.4 * np.hypot(*np.gradient(_FIELD)))
OBJECTIVE = {"na": 1.2, "wavelength": 0.52}


def imaged(scene, width, photons):
    """`scene` through a lens whose resolution is `width` pixels."""
    optics = ssr.Optics(**OBJECTIVE, pixel_size=0.52 / 2.4 / width)
    light = ssr.Degradation.through(optics, 2).apply(scene, 2).clip(0)
    random = np.random.default_rng(1)
    return random.poisson(photons * (light / light.max() + 0.02)) + random.normal(
        100, 2, light.shape
    )


@pytest.mark.parametrize("scene", [BEADS, FIBRES], ids=["beads", "fibres"])
@pytest.mark.parametrize("width", [2.5, 4, 7])
@pytest.mark.parametrize("photons", [100, 5000])
def test_the_resolution_is_abbes(scene, width, photons):
    assert ssr.assess(imaged(scene, width, photons)).resolution == pytest.approx(width, rel=0.15)


def test_a_blur_shows_in_the_resolution():
    photo = skimage.data.camera().astype(float)
    assert resolution(photo) < 2.5
    assert resolution(ndimage.gaussian_filter(photo, 2)) == pytest.approx(4.7, rel=0.15)


def test_a_few_gaps_do_not_matter():
    image = imaged(FIBRES, 4, 5000)
    image[100:104, 50] = np.nan
    assert resolution(image) == pytest.approx(4, rel=0.15)


def test_padding_and_hot_pixels_are_no_signal():
    image = imaged(FIBRES, 4, 20)
    expected = ssr.assess(image).signal_to_noise
    image[:, :2], image[50::200, 50::200] = 0, 60_000
    assert ssr.assess(image).signal_to_noise == pytest.approx(expected, rel=0.1)


def test_a_few_bright_beads_are_not_limited_by_noise():
    points = np.zeros((512, 512))
    points[60::200, 60::200] = 1
    image = np.random.default_rng(0).poisson(50_000 * ndimage.gaussian_filter(points, 1) + 5)
    assert "denoise" not in ssr.assess(image).options


def test_an_xarray_gives_its_z_step():
    xarray = pytest.importorskip("xarray")
    steps = {"z": 0.4, "y": 0.1, "x": 0.1}
    coords = {axis: (axis, step * np.arange(9), {"units": "um"}) for axis, step in steps.items()}
    stack = xarray.DataArray(np.ones((9, 9, 9)), coords, tuple(steps))
    assert ssr.assess(stack).z_ratio == pytest.approx(4)


def calibrated(pixels, z_step, **fields):
    return ssr.Image(
        np.stack([pixels] * 3), "zyx", (z_step, 0.05, 0.05), units=("um",) * 3, **fields
    )


@pytest.mark.parametrize(
    ("make", "words", "options"),
    [
        (lambda: imaged(FIBRES, 4, 20), "Noise limits", {"scale": 1, "denoise": 1}),
        (lambda: imaged(FIBRES, 1.5, 5000), "enlarge", {"scale": 2}),
        (lambda: imaged(FIBRES, 5, 5000), "Already oversampled", {}),
        (
            lambda: calibrated(imaged(FIBRES, 4, 5000), 0.215),
            "Z is 4.3 times",
            {"scale": "isotropic"},
        ),
        (
            lambda: calibrated(imaged(FIBRES, 4, 20), 0.6),
            "by 8",
            {"scale": (8, 1, 1), "denoise": 1},
        ),
        (
            lambda: calibrated(imaged(FIBRES, 5, 5000), 0.05, optics=OBJECTIVE),
            "remove the optics' blur",
            {"scale": 1, "deblur": ssr.Optics(1.2, 0.52, 0.05, z_step=0.05)},
        ),
        (lambda: np.ones((60, 60)), "too little", {}),
        (lambda: np.full((60, 60), np.nan), "too little", {}),
        (lambda: np.eye(3), "too little", {}),
    ],
)
def test_the_advice_names_what_limits_the_image(make, words, options):
    found = ssr.assess(make())
    assert words in found.advice
    assert found.options == options
    assert bool(found.action) == bool(options)
