import dask
import dask.array as da
import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import napari_sparse_sr as ssr
from napari_sparse_sr.imaging.noise import Noise, measure_noise

PHOTO = skimage.data.astronaut()[..., 1].astype(float)


def cells(side=384, seed=0):
    """Soft blobs and fine fibres on a dark ground, with a mean of one."""
    random = np.random.default_rng(seed)
    coarse, fine = (ndimage.gaussian_filter(random.normal(size=(side, side)), s) for s in (16, 5))
    fibres = ndimage.gaussian_filter(1.0 * (np.abs(fine) < 0.1 * fine.std()), 1.2)
    scene = (coarse / coarse.std()).clip(0) * (1 + fibres) + 0.03
    return scene / scene.mean()


CELLS = cells()


def normal(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def counts(light, seed=0):
    return np.random.default_rng(seed).poisson(light)


def assert_found(noisy, clean, tolerance=0.06):
    """The measured variance and correlation are those of the noise that was added."""
    found, noise = measure_noise(noisy), noisy - clean
    assert np.sqrt(found.variance(clean).mean()) == pytest.approx(noise.std(), rel=tolerance)
    products = np.mean(noise[1:] * noise[:-1]) + np.mean(noise[:, 1:] * noise[:, :-1])
    assert found.correlation == pytest.approx(products / 2 / noise.var(), abs=0.05)
    return found


@pytest.mark.parametrize("sigma", [15, 25, 50])
def test_white_noise_is_told_from_a_photographs_texture(sigma):
    assert_found(PHOTO + sigma * normal(PHOTO.shape), PHOTO, 0.04)


@pytest.mark.parametrize("photons", [0.1, 1, 10, 300])
def test_photon_counts_have_a_gain_of_one(photons):
    found = assert_found(counts(photons * CELLS).astype(np.uint16), photons * CELLS)
    assert found.gain == pytest.approx(1, rel=0.12)


@pytest.mark.parametrize("hot", [1000, 60_000])
def test_a_few_hot_pixels_do_not_hide_the_gain(hot):
    image = counts(4 * CELLS) + 100
    image[50::90, 50::90] = hot
    assert measure_noise(image).gain == pytest.approx(1, rel=0.12)


def test_read_noise_and_gain_are_told_apart():
    ramp = np.tile(np.linspace(0, 500, 600), (600, 1))
    found = measure_noise(100 + 2 * counts(ramp) + 6 * normal(ramp.shape))
    assert found.offset == pytest.approx(100, abs=15)
    for level in (120, 300, 1000):
        assert found.variance(level) == pytest.approx(36 + 2 * (level - 100), rel=0.1)


def test_photons_of_uneven_effect_count_in_full():
    amplified = np.random.default_rng(1).gamma(2 * counts(0.3 * CELLS), 0.5)
    assert_found(amplified + 0.05 * normal(CELLS.shape), 0.3 * CELLS, 0.12)


@pytest.mark.parametrize("spread", [(0.8, 0.8), (0.5, 0.5), (0, 0.7), (0.7, 0), (0, 1.1)])
def test_blurred_shot_noise_counts_in_full(spread):
    light = 30 * CELLS + 10
    blurred = 3 * ndimage.gaussian_filter(counts(light) - light, spread)
    assert_found(light + blurred + normal(light.shape), light)


@pytest.mark.parametrize("sigma", [1.0, 1.3])
def test_noise_as_smooth_as_the_specimen_is_found_in_8_bits(sigma):
    light = 30 * CELLS + 40
    noise = ndimage.gaussian_filter(counts(light) - light, sigma) * 3.5 * sigma
    assert_found((light + noise).round(), light, 0.1)


@pytest.mark.parametrize("colour", ["green", "red"])
def test_a_colour_cameras_interpolated_noise_is_found(colour):
    light, (y, x) = 30 * CELLS + 40, np.indices(CELLS.shape) % 2
    measured, weights = {
        "green": (y == x, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4),
        "red": (y + x == 0, np.outer([1, 2, 1], [1, 2, 1]) / 4),
    }[colour]
    frame = ndimage.correlate(1.0 * counts(light) * measured, weights, mode="mirror")
    assert_found(frame.round(), light, 0.06 if colour == "green" else 0.2)


def test_line_noise_counts():
    rows = 3 * normal((len(CELLS), 1), 3)
    assert_found(10 * CELLS + rows + 3 * normal(CELLS.shape), 10 * CELLS)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.clip(0, 255).round().astype(np.uint8),
        lambda image: image.clip(None, 90),
        lambda image: np.pad(image, 201),
        lambda image: np.pad(image, 99, constant_values=np.nan),
        lambda image: np.pad(image, 99, constant_values=-3e38).astype(np.float32),
        lambda image: np.where(normal(image.shape, 2) > 3, 4000, image),
        lambda image: ndimage.rotate(image, 90) * (np.hypot(*np.ogrid[-192:192, -192:192]) < 150),
    ],
    ids=["8 bits", "saturated", "padded", "gaps", "no-data value", "hot pixels", "cut out"],
)
def test_spoilt_pixels_do_not_count(spoil):
    found = measure_noise(spoil(8 + 40 * CELLS + 8 * normal(CELLS.shape)))
    for level in (20, 80):
        assert np.sqrt(found.variance(level)) == pytest.approx(8, rel=0.07)


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (3.7, -55), (1e20, 0), (1, 1e9)])
def test_units_do_not_matter(factor, shift):
    image = counts(5 * CELLS)
    found, expected = measure_noise(factor * image + shift), measure_noise(image)
    levels = np.array([0.5, 5, 50])
    variances = found.variance(factor * levels + shift) / factor**2
    np.testing.assert_allclose(variances, expected.variance(levels), rtol=1e-4)


@pytest.mark.parametrize(
    "image",
    [np.ones((50, 50)), np.full((50, 50), np.nan), np.ones((1, 9)), np.tri(100), np.zeros((9, 9))],
)
def test_featureless_images_and_drawings_have_no_noise(image):
    assert measure_noise(image) == Noise(0)


@pytest.mark.parametrize("copies", [(24, 1, 1), (8, 8)])
def test_copies_of_a_frame_have_its_noise(copies):
    frame = PHOTO[:256, :256] + 8 * normal((256, 256))
    assert measure_noise(np.tile(frame, copies)).read == pytest.approx(8, rel=0.1)


def test_a_crop_full_of_fibres_is_not_taken_for_blurred_noise():
    from napari_sparse_sr.plugin import samples

    crop = samples.cells()[1][0][20:116, 16:128]
    assert np.sqrt(measure_noise(crop).variance(crop.mean())) < 0.1 * crop.std()


@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
@pytest.mark.parametrize(("sigma", "density"), [(0.8, 0.05), (1, 0.1), (1.3, 0.02), (1.3, 0.1)])
def test_crowded_spots_are_not_taken_for_blurred_noise(sigma, density, sign):
    random = np.random.default_rng(0)
    emitters = (random.random((256, 256)) < density) * random.gamma(4, 250, (256, 256))
    light = 10 + ndimage.gaussian_filter(emitters, sigma)
    light = light if sign > 0 else 1.2 * light.max() - light
    noisy = 100 + 2 * counts(light) + 2 * normal(light.shape)
    assert (ssr.denoise(noisy) - 100 - 2 * light).std() < 1.01 * (noisy - 2 * light).std()


@pytest.mark.parametrize("sigma", [0.7, 1.2])
def test_blurred_noise_on_an_empty_field_is_found(sigma):
    light = np.full((256, 256), 50.0)
    assert_found(light + ndimage.gaussian_filter(counts(light) - light, sigma), light, 0.1)


def test_a_noise_free_specimen_has_next_to_none():
    assert np.sqrt(measure_noise(CELLS).variance(CELLS).mean()) < 0.002 * CELLS.max()


@pytest.mark.parametrize("shape", [(9, 40), (20, 20), (300, 10, 10)])
def test_small_planes_give_a_rough_answer(shape):
    assert np.sqrt(measure_noise(normal(shape)).variance(0)) == pytest.approx(1, rel=0.4)


def test_each_channel_is_measured_as_if_it_were_alone():
    stack = normal((9, 2, 150, 300)) * np.array([1, 10])[:, None, None]
    found = measure_noise(ssr.Image(da.from_array(stack), "zcyx"))
    assert found == (measure_noise(stack[:, 0]), measure_noise(stack[:, 1]))
    assert [noise.read for noise in found] == pytest.approx([1, 10], rel=0.03)
    colours = measure_noise(normal((200, 200, 4)) * [1, 2, 3, 4], rgb=True)
    assert [noise.read for noise in colours] == pytest.approx([1, 2, 3], rel=0.04)


def test_sampling_decodes_a_lazy_plane_once():
    plane, loads = normal((1200, 1200)), []

    def load():
        loads.append(1)
        return plane

    lazy = da.from_delayed(dask.delayed(load)(), plane.shape, plane.dtype)
    assert measure_noise(lazy) == measure_noise(plane)
    assert len(loads) == 1


def test_noise_changes_units_and_survives_json():
    noise = Noise(3, 2, 100, 0.5)
    assert noise.scaled(10, 7).variance(1087) == 100 * noise.variance(108) == 2500
    assert Noise.of(noise.as_json()) == noise
    assert Noise.of(4) == Noise(4)
    with pytest.raises(ValueError, match="gain must be"):
        Noise(1, -1)
