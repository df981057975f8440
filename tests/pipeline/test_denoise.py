import hashlib
import json
import pickle
import zipfile

import dask.array as da
import numpy as np
import pytest
import skimage.data
from skimage.restoration import denoise_nl_means

import napari_sparse_sr as ssr
from napari_sparse_sr.imaging.metrics import psnr
from napari_sparse_sr.models.dictionary.patch_dictionary import dct_dictionary, load_dictionary
from napari_sparse_sr.pipeline.denoise import plan_denoise
from napari_sparse_sr.pipeline.denoise_step import neighbours

CLEAN = skimage.data.camera()[100:228, 180:300].astype(np.float32)
NOISY = CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape).astype(np.float32)


@pytest.mark.parametrize("sigma", [20, 8])
def test_agrees_with_patches_coded_one_by_one(sigma):
    image, atoms = NOISY[40:60, 50:75].astype(float), load_dictionary("dct").atoms
    padded = np.pad(image, 7, "symmetric")
    sums, noise = np.zeros_like(padded), 64 * (1.15 * sigma) ** 2
    for y, x in np.ndindex(len(image) + 7, image.shape[1] + 7):
        patch = padded[y : y + 8, x : x + 8]
        centred = patch - patch.mean()
        rest = centred - (ssr.sparse.omp(centred.ravel(), atoms, 8, noise) @ atoms).reshape(8, 8)
        sums[y : y + 8, x : x + 8] += patch - rest * min(1, noise / np.sum(rest**2))
    result = ssr.denoise(image, sigma, dictionary="dct")
    np.testing.assert_allclose(result, sums[7:-7, 7:-7] / 64, atol=1e-3)


def test_the_defaults_beat_the_dct_and_non_local_means():
    rival = denoise_nl_means(NOISY, 5, 6, h=16, sigma=20)
    scores = [psnr(one, CLEAN, 255) for one in (rival, ssr.denoise(NOISY, dictionary="dct"))]
    for chosen in ("denoiser", "omp"):
        assert psnr(ssr.denoise(NOISY, model=chosen), CLEAN, 255) > max(scores)


def test_omp_follows_shot_noise():
    truth = np.full((64, 128), 2.0)
    truth[:, 64:] = 400
    noisy = np.random.default_rng(0).poisson(truth)
    result = ssr.denoise(noisy, ssr.Noise(0, gain=1), dictionary="stock")
    for half in (np.s_[:, :50], np.s_[:, 78:]):
        assert np.std(result[half] - truth[half]) < 0.2 * noisy[half].std()


def test_strength_runs_from_untouched_to_full():
    np.testing.assert_array_equal(ssr.denoise(NOISY, strength=0), NOISY)
    expected = (NOISY + ssr.denoise(NOISY, strength=True)) / 2
    np.testing.assert_allclose(ssr.denoise(NOISY, strength=0.5), expected, atol=1e-3)


def test_upscale_denoises_first_if_asked():
    clean = ssr.denoise(NOISY)
    np.testing.assert_array_equal(ssr.upscale(NOISY, 1, denoise=True), clean)
    inside = np.s_[40:-40, 40:-40]  # two calls mirror the denoised image, and one call the input
    both = ssr.upscale(NOISY, denoise=1)
    np.testing.assert_allclose(both[inside], ssr.upscale(clean)[inside], atol=1e-2)


def test_a_stack_is_denoised_plane_by_plane_before_z_is_enlarged():
    stack, options = NOISY[:96, :24].reshape(4, 24, 24), {"model": "bicubic"}
    both = ssr.upscale(stack, (2, 1, 1), denoise=1, noise=20, **options)
    expected = ssr.upscale(ssr.denoise(stack, 20), (2, 1, 1), **options)
    np.testing.assert_allclose(both, expected, atol=1e-2)


@pytest.mark.parametrize("kind", [np.asarray, da.from_array, lambda a: ssr.Image(a, "cyx")])
def test_each_channel_gets_its_own_noise(kind):
    result = np.asarray(ssr.denoise(kind(np.stack([NOISY, NOISY / 10]))))
    np.testing.assert_allclose(result[0], ssr.denoise(NOISY), atol=1e-2)
    np.testing.assert_allclose(result[1], result[0] / 10, atol=1e-2)


def test_a_short_stack_takes_its_own_measured_noise_along_its_planes():
    stack = NOISY[:96, :32].reshape(3, 32, 32)
    result = ssr.denoise(stack, ssr.measure_noise(stack), along="z")
    assert np.abs(result - ssr.denoise(stack, along=0)).mean() < 1


@pytest.mark.parametrize("along", [None, 1])
def test_each_short_unnamed_axis_may_hold_the_channels(along):
    sigmas = np.array([20, 2])[:, None, None, None]
    stack = np.random.default_rng(0).normal(0, sigmas, (2, 3, 48, 48))
    for sigma in (None, ssr.measure_noise(stack)):
        left = ssr.denoise(stack, sigma, along=along).std(axis=(2, 3), keepdims=True)
        assert (left < 0.2 * sigmas).all()
    by_last = ssr.denoise(stack.swapaxes(0, 1), [20, 0])
    assert by_last[:, 0].std() < 4
    np.testing.assert_array_equal(by_last[:, 1], stack[1])


@pytest.mark.parametrize("distinct", [1, 3])
def test_a_frame_that_was_saved_twice_counts_once(distinct):
    frames = np.random.default_rng(0).normal(CLEAN[:48, :48], 20, (distinct, 48, 48))
    expected = ssr.denoise(frames, 20, along=0).repeat(2, 0)
    np.testing.assert_allclose(ssr.denoise(frames.repeat(2, 0), 20, along=0), expected, atol=0.01)


def test_along_takes_an_xarrays_own_name_and_lists_the_axes_otherwise():
    movie = pytest.importorskip("xarray").DataArray(NOISY.reshape(4, 32, -1), dims=["time", *"yx"])
    assert ssr.denoise(movie, 20, along="time").equals(ssr.denoise(movie, 20, along=0))
    with pytest.raises(ValueError, match=r"\(t, y, x\), not 'z'"):
        ssr.denoise(movie, along="z")


def test_integers_keep_faint_means():
    faint = np.full((60, 60), 0.2)
    assert ssr.denoise(faint, 0, dtype=np.uint8).mean() == pytest.approx(0.2, rel=0.01)
    assert (ssr.denoise(faint + 1e7 - 0.2, 0, dtype=np.uint32) == 1e7).all()


@pytest.mark.parametrize(
    ("centre", "length", "expected"),
    [
        (4, 9, [2, 3, 4, 5, 6]),
        (0, 9, [4, 3, 0, 1, 2]),
        (7, 9, [5, 6, 7, 8, 4]),
        (1, 2, [0, 0, 1, 0, 0]),
    ],
)
def test_a_plane_is_never_its_own_neighbour(centre, length, expected):
    assert neighbours(centre, length, 2) == expected


@pytest.mark.parametrize(("gain", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9), (1e200, 0)])
def test_units_do_not_matter(gain, offset):
    image = NOISY[:48, :48].astype(float)
    difference = (ssr.denoise(image * gain + offset) - offset) / gain - ssr.denoise(image)
    assert np.abs(difference).mean() < 1e-3


@pytest.mark.parametrize("shape", [(1, 1), (2, 30), (30, 30)])
@pytest.mark.parametrize("sigma", [None, 3])
def test_a_flat_image_stays_flat(shape, sigma):
    assert (ssr.denoise(np.full(shape, 0.3), sigma) == 0.3).all()


def test_no_noise_changes_nothing():
    np.testing.assert_array_equal(ssr.denoise(NOISY, 0), NOISY)


def test_grey_integers_give_float32_and_colour_keeps_its_type():
    image = NOISY.clip(0, 255).astype(np.uint8)
    exact, colour = ssr.denoise(image, 20), ssr.denoise(np.dstack([image] * 3), 20)
    assert (exact.dtype, colour.dtype) == (np.float32, np.uint8)
    assert np.abs(colour - exact[..., None].clip(0, 255)).max() < 1


def test_planes_and_colours_go_one_by_one_and_alpha_is_kept():
    planes = NOISY.reshape(4, 32, -1)
    each = np.stack([ssr.denoise(plane, 20) for plane in planes], axis=-1)
    stacked = np.moveaxis(planes, 0, -1)
    np.testing.assert_array_equal(ssr.denoise(stacked, 20, axes=(0, 1), rgb=False), each)
    np.testing.assert_array_equal(ssr.denoise(stacked, 20), each)
    rgba = ssr.denoise(stacked, 20, rgb=True)
    np.testing.assert_array_equal(rgba, np.dstack([each[..., :3], planes[3]]))


def test_gaps_stay_where_they_are():
    image = NOISY.copy()
    image[20:24, 30], image[90, 90] = np.nan, np.inf
    assert (np.isfinite(ssr.denoise(image)) == np.isfinite(image)).all()


def test_padding_and_blank_planes_do_not_lower_the_estimate():
    padded = np.pad(NOISY, 100)
    assert ssr.estimate_sigma(np.stack([padded, padded * 0])) == pytest.approx(20, rel=0.1)
    assert ssr.estimate_sigma(np.tri(100)) == 0


def test_a_quiet_channel_is_not_smoothed_for_a_noisy_one(caplog):
    assert ssr.estimate_sigma(np.stack([NOISY, NOISY, NOISY / 10])) == pytest.approx(2, rel=0.1)
    assert "each channel by itself" in caplog.text


def test_a_huge_image_is_only_sampled():
    class Counted:
        shape, dtype, pixels = (50, 40_000, 40_000), np.dtype(float), 0

        def __getitem__(self, index):
            shape = np.broadcast_to(0, self.shape)[index].shape
            self.pixels += np.prod(shape)
            return np.random.default_rng(self.pixels).normal(0, 3, shape)

    image = Counted()
    assert ssr.estimate_sigma(image) == pytest.approx(3, rel=0.02)
    assert image.pixels < 2e6


def test_the_job_pickles_and_records_its_settings():
    job = pickle.loads(pickle.dumps(plan_denoise(NOISY, 7, dictionary="stock")))
    record = json.loads(json.dumps(job.provenance()))
    assert (record["sigma"], record["models"][0]["checksum"]) == (7, load_dictionary().checksum)


def test_atoms_may_come_as_an_array_of_any_length_and_mean():
    atoms = dct_dictionary(5).atoms
    given = np.vstack([np.ones(25), atoms * 1e9 + 1e8])
    expected = ssr.denoise(NOISY, 20, dictionary=dct_dictionary(5))
    assert np.abs(ssr.denoise(NOISY, 20, dictionary=given) - expected).mean() < 1e-2


def test_a_dictionary_is_saved_and_loaded(tmp_path):
    path, dictionary = tmp_path / "mine.npz", dct_dictionary(6)
    dictionary.save(path)
    assert (load_dictionary(path).name, load_dictionary(path).checksum) == (
        "mine",
        dictionary.checksum,
    )
    assert ssr.load_model(path).checksum == dictionary.checksum
    with pytest.raises(ValueError, match="already exists"):
        dictionary.save(path)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(ValueError, match="not a usable"):
        load_dictionary(path)
    ssr.load_model("clean").save(path, overwrite=True)
    with pytest.raises(ValueError, match="for upscaling"):
        load_dictionary(path)


def test_a_dictionary_stored_without_a_scale_opens(tmp_path):
    atoms = dct_dictionary(4).atoms
    checksum = hashlib.sha256(b"(63, 16)" + atoms.tobytes()).hexdigest()
    header = {"format": "napari-sparse-sr model", "version": 1, "kind": "denoising dictionary"}
    np.savez(path := tmp_path / "first.npz", atoms=atoms)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("header.json", json.dumps(header | {"checksum": checksum, "record": {}}))
    expected = ssr.denoise(NOISY, 20, dictionary=dct_dictionary(4))
    np.testing.assert_array_equal(ssr.denoise(NOISY, 20, dictionary=path), expected)
    np.testing.assert_array_equal(ssr.denoise(NOISY, 20, model=path), expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"along": 0}, "in the plane"),
        ({"along": "t"}, "along must be an axis"),
        ({"strength": 1.5}, "from 0 to 1"),
        ({"model": "omp", "dictionary": "dct"}, "only one"),
        ({"sigma": -1}, "sigma"),
        ({"dictionary": "wavelets"}, "no dictionary"),
        ({"dictionary": np.ones((5, 60))}, "square patch"),
        ({"dictionary": np.ones((5, 64))}, "flat"),
        ({"dictionary": np.full((5, 64), np.nan)}, "not finite"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        ssr.denoise(NOISY, **options)
