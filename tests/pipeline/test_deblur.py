import json

import dask.array as da
import numpy as np
import pytest
import skimage.data
from scipy import interpolate, ndimage, signal
from skimage.restoration import richardson_lucy

import napari_sparse_sr as ssr
from napari_sparse_sr.imaging.metrics import psnr
from napari_sparse_sr.pipeline.upscale import plan

TRUTH = skimage.data.astronaut()[40:232, 130:322, 1].astype(np.float32)
LOW = ssr.Degradation("bin", 1.5, noise=1.3).apply(TRUTH, 2)
OPTICS = ssr.Optics(1.1, 0.52, 0.08, "confocal", z_step=0.24)
BEADS = [(30, 12, 14), (37, 36, 12), (44, 24, 36)]


def score(result):
    return psnr(result, TRUTH, 255, 8)


@pytest.fixture(scope="module")
def beads():
    """Three beads of 300 photons at their peak, on a ground of 20, in every third plane."""
    points = np.zeros((72, 48, 48))
    points[tuple(np.transpose(BEADS))] = 300
    psf = OPTICS.sampled([0.08 * np.arange(-n, n + 1) for n in (30, 15, 15)])
    light = signal.fftconvolve(points, psf, "same").clip(0)[1::3]
    return light, np.random.default_rng(0).poisson(light + 20).astype(np.float32)


def test_it_beats_richardson_lucy_at_its_best_count():
    plain, psf = (
        ssr.upscale(LOW, 2, model="bicubic"),
        ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5),
    )
    padded = np.pad(plain, 16, "symmetric").clip(0)
    rival = max(
        score(richardson_lucy(padded, psf, count, clip=False)[16:-16, 16:-16])
        for count in (10, 20, 40, 80)
    )
    assert score(ssr.upscale(LOW, 2, deblur=0.75)) > rival + 0.5
    for error in (0.75, 1.25):
        assert score(ssr.upscale(LOW, 2, deblur=0.75 * error)) > score(plain) + 0.5


def test_the_default_has_a_better_member_for_deblurred_planes_and_other_models_stay():
    sharp, own = ssr.upscale(LOW, 1, deblur=0.75), ssr.load_model("clean")
    assert score(ssr.upscale(LOW, 2, deblur=0.75)) > score(ssr.upscale(sharp, 2)) + 0.1
    together, apart = ssr.upscale(LOW, model=own, deblur=0.75), ssr.upscale(sharp, model=own)
    np.testing.assert_allclose(together[32:-32, 32:-32], apart[32:-32, 32:-32], atol=0.01)


def test_a_sigma_a_kernel_and_a_bead_image_agree():
    blurred = ssr.Degradation(blur=1.5, noise=1).apply(TRUTH, 1)
    kernel = ndimage.gaussian_filter(np.pad([[1.0]], [(6, 11), (9, 6)]), 1.5, mode="constant")
    bead = np.random.default_rng(0).poisson(50 + 2e5 * np.pad(kernel, 9))
    scores = [
        score(ssr.upscale(blurred, 1, deblur=blur)) for blur in (1.5, (1.5, 1.5), kernel, bead)
    ]
    assert scores == pytest.approx([scores[0]] * 4, abs=0.3)
    assert scores[0] > score(blurred) + 3


def test_a_lopsided_psf_is_undone_the_right_way_round():
    smear = np.array([[0, 0, 0], [0.1, 0.6, 0.1], [0, 0.1, 0.1]]) @ np.eye(3, 5, 1)
    smear[1] += [0.15, 0, 0, 0, 0]
    blurred = ssr.Degradation(psf=smear, noise=0.5).apply(TRUTH, 1)
    right, wrong = (ssr.upscale(blurred, 1, deblur=psf) for psf in (smear, smear[::-1, ::-1]))
    assert score(right) > max(score(wrong), score(blurred)) + 2


def test_a_spot_gets_narrower_but_keeps_its_light_and_place_and_gains_no_dark_ring():
    optics = ssr.Optics(1.4, 0.52, 0.05)
    light = 20 + ssr.Degradation(psf=optics).apply(np.pad([[30_000.0]], 40), 1)
    noisy = np.random.default_rng(0).poisson(light).astype(np.float32)
    before, after = (
        one[24:57, 24:57] - 20 for one in (noisy, ssr.upscale(noisy, 1, deblur=optics))
    )
    assert after.max() > 2 * before.max()
    assert after.sum() == pytest.approx(before.sum(), rel=0.03)
    assert ndimage.center_of_mass(after[12:21, 12:21]) == pytest.approx((4, 4), abs=0.05)
    assert after.min() > -0.03 * after.max()


def test_noise_alone_is_not_amplified():
    noisy = np.random.default_rng(0).normal(100, 10, (96, 96))
    for denoise in (0, 0.5, 1):
        assert ssr.upscale(noisy, 1, deblur=1.5, denoise=denoise).std() < 3


def test_isotropic_beads_are_about_as_long_as_they_were_wide(beads):
    light, noisy = beads
    image = ssr.Image(noisy, "zyx", (0.24, 0.08, 0.08), units=("um",) * 3)
    result = np.asarray(
        ssr.upscale(image, "isotropic", deblur=ssr.Optics(1.1, 0.52, None, "confocal"))
    )
    for z, y, x in BEADS:
        box = result[z - 15 : z + 16, y - 8 : y + 9, x - 8 : x + 9] - 20
        profile = interpolate.CubicSpline(range(31), box[:, 8, 8])(np.arange(0, 30, 0.01))
        assert 0.08 * 0.01 * (profile > profile.max() / 2).sum() < 1.5 * OPTICS.fwhm[1]
        assert box.sum() / 3 == pytest.approx(light.sum() / len(BEADS), rel=0.1)
        assert ndimage.center_of_mass((box - box.max() / 4).clip(0))[0] == pytest.approx(
            15, abs=0.3
        )


@pytest.mark.parametrize("scale", [1, (2.5, 1, 1)])
def test_tiles_do_not_show_along_z(scale):
    stack = ndimage.gaussian_filter(np.random.default_rng(0).random((70, 9, 9)) ** 30, 0.7)
    options = {"deblur": (0.6, 0.5, 0.5), "noise": 0, "model": "bicubic"}
    whole = ssr.upscale(stack, scale, **options)
    np.testing.assert_allclose(ssr.upscale(stack, scale, tile=9, **options), whole, atol=1e-9)


def test_tiles_and_units_do_not_matter_in_the_plane():
    whole = ssr.upscale(LOW, 1.5, deblur=1.2)
    lazy = ssr.upscale(da.from_array(LOW, 40), 1.5, deblur=1.2, tile=37)
    np.testing.assert_allclose(lazy, whole, atol=0.01)
    np.testing.assert_allclose(
        (ssr.upscale(7 * LOW + 50, 1.5, deblur=1.2) - 50) / 7, whole, atol=0.05
    )
    assert whole.mean() == pytest.approx(LOW.mean(), rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (1, 9, 9), (2, 9, 9)])
def test_flat_stays_flat_at_any_size(shape):
    blur = (1.0,) * len(shape)
    assert (ssr.upscale(np.full(shape, 0.3, np.float32), 1, deblur=blur) == np.float32(0.3)).all()


def test_each_channel_has_its_own_optics_and_all_is_recorded():
    each = [ssr.Optics(1.4, wavelength, 0.08) for wavelength in (0.45, 0.7)]
    image = ssr.Image(np.stack([LOW, LOW]), "cyx")
    both = ssr.upscale(image, 1, deblur=each)
    for at, optics in enumerate(each):
        np.testing.assert_allclose(both[at], ssr.upscale(LOW, 1, deblur=optics), atol=0.01)
    stated = json.loads(json.dumps(both.provenance))["deblur"]
    assert [ssr.Optics(**one) for one in stated["optics"]] == each


def test_frames_of_a_movie_and_distant_planes_are_not_mixed():
    optics, pixels = ssr.Optics(1.4, 0.52), np.ones((9, 8, 8))
    for axes, step, depth in (("tyx", 0.2, None), ("zyx", 2.0, None), ("zyx", 0.2, 0)):
        image = ssr.Image(pixels, axes, (step, 0.1, 0.1), units=("um",) * 3)
        assert plan(image, 1, deblur=optics).depth == depth


@pytest.mark.parametrize(
    ("deblur", "words"),
    [
        (-1, "at least 0"),
        ("airy", "a PSF or an Optics"),
        (True, "a PSF or an Optics"),
        ((1, 1, 1), "no Z stack"),
        (20, "bin the image"),
        (np.zeros((5, 5)), "positive sum"),
        (ssr.Optics(1.4, 0.52), "no pixel size"),
        ([OPTICS, OPTICS], "one Optics, or one for each"),
    ],
)
def test_a_blur_that_makes_no_sense_gets_one_sentence(deblur, words):
    with pytest.raises(ValueError, match=words):
        ssr.upscale(LOW, 2, deblur=deblur)


def test_no_blur_changes_nothing():
    np.testing.assert_array_equal(ssr.upscale(LOW, 2, deblur=0), ssr.upscale(LOW, 2))


@pytest.mark.parametrize(
    ("dtype", "peak", "ground"), [("u1", 200, 10), ("u2", 200, 1), ("i1", 90, 20)]
)
@pytest.mark.parametrize("scale", [1, 2])
def test_spots_keep_their_light_where_they_outgrow_the_type(dtype, peak, ground, scale):
    points = np.zeros((72, 72))
    points[18::36, 18::36] = peak * 8 * np.pi
    image = np.random.default_rng(0).poisson(ndimage.gaussian_filter(points, 2) + ground)
    image = image.astype(dtype)
    result, exact = (ssr.upscale(image, scale, deblur=2, dtype=one) for one in (None, "f4"))
    limits, near = np.iinfo(dtype), ndimage.maximum_filter(points, 21) > 0
    near = near.repeat(scale, 0).repeat(scale, 1)
    flux, true, clipped = (
        one[near].mean() - ground for one in (result, exact, exact.clip(limits.min, limits.max))
    )
    assert abs(clipped / true - 1) > 0.05
    assert (result.dtype, flux) == (image.dtype, pytest.approx(true, rel=0.02))
    tiled = ssr.upscale(image, scale, deblur=2, tile=20)
    assert np.abs(tiled.astype(int) - result).max() <= 1


def test_a_dark_stack_of_counts_keeps_its_light(beads):
    counts = np.random.default_rng(0).poisson(beads[0] + 0.1).astype(np.uint16)
    assert ssr.upscale(counts, 1, deblur=OPTICS).mean() == pytest.approx(counts.mean(), rel=0.02)


@pytest.mark.parametrize(
    "camera",
    [
        lambda light, random: random.poisson(light).astype(np.uint16),
        lambda light, random: random.poisson(light + 0.2).astype(np.float32),
        lambda light, random: random.normal(light, 3).clip(0),
        lambda light, random: np.pad(random.poisson(light + 100), 9),
    ],
    ids=["counts", "float counts", "background subtracted", "padded"],
)
@pytest.mark.parametrize("places", [[(40, 45)], [(30, 40), (60, 90), (95, 50)]])
def test_beads_are_found_without_an_offset_too(camera, places):
    points = np.zeros((128, 128))
    points[tuple(np.transpose(places))] = 10_000
    beads = camera(ndimage.gaussian_filter(points, 1.5), np.random.default_rng(0))
    blurred = ssr.Degradation(blur=1.5, noise=1).apply(TRUTH, 1)
    found, told = (score(ssr.upscale(blurred, 1, deblur=one)) for one in (beads, 1.5))
    assert found > told - 0.5


def test_a_short_axis_after_a_longer_one_is_not_guessed_to_be_z():
    stack = np.ones((12, 2, 16, 16), np.float32)
    with pytest.raises(ValueError, match="Z or channels"):
        ssr.upscale(stack, 1, deblur=OPTICS)
    assert ssr.upscale(stack.swapaxes(0, 1), 1, deblur=OPTICS).shape == (2, 12, 16, 16)
