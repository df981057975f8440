"""The nine promises of docs/api.md, for every operation and every kind of model."""

import math
from dataclasses import dataclass, field

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import keys_bicubic, picture

import napari_sparse_sr as ssr
from napari_sparse_sr.pipeline.denoise_step import Denoise
from napari_sparse_sr.pipeline.steps import Enlarge

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", ">u2", ">f4", "g"]
PLANE_SCALES = (2, 3, 4, 1.1, 1.5, 2.37, 5, 8)
sides, picks = st.integers(1, 40), st.integers(0, 7)
quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)


@dataclass
class Operation:
    """A call of `upscale`, or without `scales` of `denoise`, and the images that it takes."""

    options: dict = field(default_factory=dict)
    scales: tuple = ()
    planes: tuple = ()

    @property
    def smooths(self):
        return not self.scales or "denoise" in self.options or "deblur" in self.options

    def zoom(self, pick=0):
        scale = self.scales[pick % len(self.scales)] if self.scales else 1
        return np.broadcast_to(scale, len(self.planes) + 2)

    def __call__(self, image, pick=0, noise=0.02, **options):
        if not self.scales:
            return ssr.denoise(image, noise, **self.options | options)
        scale = self.scales[pick % len(self.scales)]
        return ssr.upscale(image, scale, noise=noise, **self.options | options)

    def picture(self, height, width, seed=0, planes=None):
        if not self.planes:
            return picture(height, width, seed)
        count = planes or self.planes[0]
        tall = picture(height + count, width, seed)
        return np.stack([tall[at : at + height] for at in range(count)])

    def spread(self, values, pick=0):
        """For each output pixel, the value of the input pixel that its centre lies in."""
        covering = [
            np.minimum((np.arange(math.ceil(round(n * s, 6))) + 0.5) / s + 1e-9, n - 1).astype(int)
            for n, s in zip(values.shape, self.zoom(pick), strict=True)
        ]
        return values[np.ix_(*covering)]


OPERATIONS = {
    "general": Operation({}, PLANE_SCALES),
    "coupled": Operation({"model": "coupled"}, PLANE_SCALES),
    "pair": Operation({}, ((2, 3), (3, 1), (1, 2.5), (4, 1.5))),
    "z": Operation({}, ((3, 1, 1), (2.5, 1, 1), (2, 2, 2), (8, 1, 1), (1.3, 1, 3)), (4,)),
    "denoise": Operation(),
    "omp": Operation({"dictionary": "dct"}),
    "along": Operation({"along": 0}, planes=(3,)),
    "both": Operation({"denoise": 0.8}, (2, 1, 1.5)),
    "deblur": Operation({"deblur": 0.75}, (1, 2)),
    "deblur z": Operation({"deblur": (0.6, 0, 0)}, ((2, 1, 1), (1, 1, 1)), (4,)),
}


@pytest.fixture(scope="module", params=OPERATIONS)
def run(request):
    return OPERATIONS[request.param]


@pytest.fixture(scope="module", params=["general", "coupled"])
def model(request):
    return request.param


def assert_close(actual, expected, span, tolerance=2e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * span)


class TestSameKindOutAsIn:
    @pytest.mark.parametrize("dtype", DTYPES)
    def test_type_is_kept_and_input_untouched(self, run, dtype):
        # Deblurring does not clip what leaves the type's range; test_deblur.py has that case.
        span, lowest = (70, 30) if "deblur" in run.options else (110, 10)
        image = (run.picture(20, 23) * span + lowest).round().astype(dtype)
        image.flags.writeable = False
        result = run(image, noise=2, **{} if run.scales else {"dtype": dtype})
        exact = run(image.astype(float), noise=2)
        assert type(result) is np.ndarray
        assert result.dtype == image.dtype
        if image.dtype.kind != "f":
            exact = exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        assert np.abs(result - exact).max() < (1.01 if run.smooths else 0.51)

    @pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8", "f2", "f4"])
    def test_overshoot_is_clipped_not_wrapped(self, run, dtype):
        limits = (np.finfo if dtype[0] == "f" else np.iinfo)(dtype)
        image = np.full((*run.planes, 12, 12), limits.min, dtype)
        image[..., 6:] = limits.max
        result = run(image, dtype=dtype).astype(float)
        middle, margin = float(limits.min) / 2 + float(limits.max) / 2, float(limits.max) / 4
        edge = round(6 * run.zoom()[-1])
        assert np.isfinite(result).all()
        assert (result[..., : edge - 1] < middle - margin).all()
        assert (result[..., edge + 1 :] > middle + margin).all()

    def test_dtype_converts_without_rescaling(self, model):
        image = (picture(16, 16) * 1000).astype(np.uint16)
        exact = ssr.upscale(image, model=model, dtype=np.float32)
        narrow = ssr.upscale(image, model=model, dtype=np.uint8)
        np.testing.assert_array_equal(narrow, exact.round().clip(0, 255))

    def test_a_large_integer_result_is_within_a_count(self):
        image = (picture(256, 256) * 200 + 20).astype(np.uint8)
        error = ssr.upscale(image) - ssr.upscale(image, dtype=np.float32).round()
        assert np.abs(error).max() <= 1
        assert abs(error.mean()) < 0.01

    def test_lazy_input_is_not_read_until_a_window_is_wanted(self, run):
        reads = []

        def read(block_id=None):
            reads.append(block_id[-2:])
            return np.tile(run.picture(64, 64), (16, 16))

        chunks = (*[run.planes] * len(run.planes), (1024,) * 98, (1024,) * 98)
        source = da.map_blocks(read, chunks=chunks, meta=np.empty((0,) * len(chunks), "f4"))
        result = run(source, tile=64)
        assert isinstance(result, da.Array)
        assert not reads
        top, left = (run.zoom()[-2:] * (1500, 2500)).astype(int)
        assert result[..., top : top + 10, left : left + 10].compute().shape[-2:] == (10, 10)
        assert reads == [(1, 2)]

    def test_zarr_gives_dask_and_an_image_an_image(self, run):
        image = run.picture(30, 41)
        result = run(zarr.array(image, chunks=(*run.planes, 7, 16)))
        described = run(ssr.Image(image, "zyx"[-image.ndim :]))
        assert isinstance(result, da.Array)
        assert_close(result.compute(), run(image), 1)
        assert_close(np.asarray(described), run(image), 1)
        np.testing.assert_allclose(described.scale, 1 / run.zoom())
        np.testing.assert_allclose(described.translate, (1 / run.zoom() - 1) / 2)


class TestUnitsDoNotMatter:
    @quick
    @given(power=st.floats(-12, 12), offset=st.floats(-3, 3), pick=picks)
    def test_gain_and_offset_pass_through(self, run, power, offset, pick):
        image, gain = run.picture(18, 21), 10**power
        result = run((gain * (image + offset)).astype("f4"), pick, 0.02 * gain)
        assert_close(result / gain - offset, run(image, pick), 1, 1e-4)

    @pytest.mark.parametrize("gain", [1e-200, 1e200])
    def test_float64_keeps_its_whole_range(self, run, gain):
        image = run.picture(18, 21).astype(float)
        assert_close(run(image * gain, noise=0.02 * gain) / gain, run(image), 1)

    @pytest.mark.parametrize("dtype", ["f8", "i8", "u4"])
    def test_a_large_offset_does_not_swamp_detail(self, run, dtype):
        image = (run.picture(24, 160) * 200).round().astype(float)
        raised = (image + 4e9).astype(dtype)
        raised[..., 0, 0] = 0  # a dead pixel, so that no single offset suits the tile
        far = (..., slice(round(120 * run.zoom()[-1]), None))
        assert_close(run(raised, noise=4, dtype=float)[far] - 4e9, run(image, noise=4)[far], 200)

    @quick
    @given(value=st.floats(-(2.0**100), 2.0**100, width=32), pick=picks)
    def test_flat_stays_exactly_flat(self, run, value, pick):
        assert (run(np.full((*run.planes, 5, 7), value, "f4"), pick) == value).all()

    @pytest.mark.parametrize("pick", range(2))
    def test_the_mean_is_kept(self, run, pick):
        image = run.picture(64, 64)
        assert abs(run(image, pick).mean() - image.mean()) < 1e-3

    @pytest.mark.parametrize("photons", [0.05, 0.5])
    def test_the_mean_of_sparse_counts_is_kept(self, run, photons):
        shape = (4, 60, 60) if run.planes else (120, 120)
        counts = np.random.default_rng(0).poisson(photons, shape).astype(np.uint16)
        for pick in range(min(len(run.scales), 3) or 1):
            result = run(counts, pick, None, dtype=np.uint16)
            assert result.mean() == pytest.approx(counts.mean(), rel=0.02)


class TestTilesDoNotShow:
    @quick
    @given(height=sides, width=sides, tile=st.integers(9, 30), pick=picks, gaps=st.booleans())
    def test_any_tile_size(self, run, height, width, tile, pick, gaps):
        image = run.picture(height, width, planes=1 + height % 4)
        if gaps:
            image[..., 3:19, 4:] = np.nan
        assert_close(run(image, pick, tile=tile, rgb=False), run(image, pick, rgb=False), 1)

    @pytest.mark.parametrize(("name", "planes"), [("z", 90), ("along", 24)])
    def test_any_depth_of_tile(self, name, planes):
        run = OPERATIONS[name]
        image = run.picture(5, 6, planes=planes)
        image[planes // 4 : -planes // 4, 1:] = image[-3] = np.nan
        assert_close(run(da.from_array(image, 11), 1, tile=7), run(image, 1), 1)

    @settings(quick, max_examples=4)
    @given(chunks=st.tuples(st.integers(1, 2), st.integers(3, 70), st.integers(3, 70)), pick=picks)
    def test_any_chunking(self, run, chunks, pick):
        image = np.stack([picture(67, 21, seed) for seed in (0, 1)])
        image[0, 30:60, 5:] = np.nan
        mask = picture(67, 21, 2) > 0.4
        options = {"threshold": 0.02} if run.scales else {}
        lazy = da.from_array(image, chunks)
        result = run(lazy, pick, None, mask=da.from_array(mask, 9), tile=25, **options)
        assert_close(result.compute(), run(image, pick, None, mask=mask, **options), 1)

    def test_any_scheduler(self, run):
        image = (run.picture(50, 50) * 60000).astype(np.uint16)
        options = {"noise": 1000, "dtype": np.uint16}
        expected = run(image, **options).astype(int)
        for scheduler in ("threads", "synchronous"):
            with dask.config.set(scheduler=scheduler):
                result = run(da.from_array(image, 32), tile=30, **options).compute()
            assert np.abs(result - expected).max() <= 1
            assert np.mean(result != expected) < 0.05


class TestItLandsInPlace:
    @pytest.mark.parametrize(
        ("length", "scale"), [(10, 1.1), (7, 1.5), (9, 2.37), (3, 8), (30, 1.3), (1, 4)]
    )
    def test_size(self, model, length, scale):
        expected = math.ceil(round(length * scale, 6))
        assert len(ssr.upscale(np.ones((length, 2)), scale, model=model)) == expected
        assert len(ssr.upscale(np.ones((length, 2, 2)), (scale, 1, 1), model=model)) == expected

    @pytest.mark.parametrize("pick", range(6))
    def test_a_spot_stays_where_it_is(self, run, pick):
        centre = np.array([8.4, 10.3, 11.6][-len(run.zoom()) :])
        places = np.moveaxis(np.indices((18, 22, 22)[-len(centre) :]), 0, -1)
        if pick < (len(run.scales) or 1):
            result = run(np.exp(-((places - centre) ** 2).sum(-1) / 8), pick, 0.002)
            found = np.tensordot(np.indices(result.shape), result, result.ndim) / result.sum()
            np.testing.assert_allclose((found + 0.5) / run.zoom(pick) - 0.5, centre, atol=0.05)


class TestAnyImage:
    def test_stacks_go_plane_by_plane_along_any_axes(self, model):
        stack = np.random.default_rng(0).random((9, 2, 11, 3), np.float32)
        result = ssr.upscale(stack, model=model, axes=(2, 0), rgb=False)
        assert result.shape == (18, 2, 22, 3)
        assert_close(result[:, 1, :, 2], ssr.upscale(stack[:, 1, :, 2], model=model), 1)
        assert ssr.upscale(stack, model=model, rgb=False).shape == (9, 2, 22, 6)

    def test_colours_stay_apart_and_alpha_is_interpolated(self, run):
        image = np.stack([run.picture(14, 15, seed) for seed in range(4)], axis=-1)
        image[..., 1] = 0.5
        image[..., 3] += 0.1
        result = run(image, rgb=True)
        assert_close(result[..., 0], run(image[..., 0]), 1)
        assert (result[..., 1] == 0.5).all()
        assert_close(result[..., 3], keys_bicubic(image[..., 3], run.zoom()), 1)

    @pytest.mark.parametrize("count", [1, 2, 4, 5])
    def test_a_short_last_axis_is_channels(self, run, count):
        image = np.stack([run.picture(14, 15, seed) for seed in range(count)], axis=-1)
        assert_close(run(image)[..., -1], run(image[..., -1]), 1)

    def test_luminance_recovery_of_grey_is_the_grey_result(self, model):
        grey = picture(14, 15)
        result = ssr.upscale(np.stack([grey] * 3, axis=-1), model=model, colour="luminance")
        assert_close(result[..., 2], ssr.upscale(grey, model=model), 1)

    def test_strides_do_not_matter(self, run):
        view = run.picture(30, 40)[..., ::-2, ::3].swapaxes(-1, -2)
        np.testing.assert_array_equal(run(view), run(view.copy()))

    @pytest.mark.parametrize("pick", [0, 1, 5])
    def test_non_finite_pixels_mark_only_what_they_cover(self, run, pick):
        image = run.picture(20, 20) + 1000
        plane = image[1] if run.planes else image
        plane[0, 0], plane[7, 9], plane[12:15, 3] = np.inf, np.nan, -np.inf
        result, covered = run(image, pick), run.spread(image, pick)
        marked = ~np.isfinite(covered)
        np.testing.assert_array_equal(result[marked], covered[marked])
        assert np.abs(result[~marked] - covered[~marked]).max() < 1

    @pytest.mark.parametrize(
        "mark", [np.float32(-3.4e38), np.float32(1e30), np.float32(1e20), np.finfo(float).min]
    )
    def test_a_value_for_no_data_is_a_gap_like_nan(self, run, mark):
        image = run.picture(20, 30).astype(mark.dtype)
        image[..., 7, 9] = image[..., 12:, 20:] = np.nan
        result = run(np.nan_to_num(image, nan=mark), tile=16)
        assert_close(result, np.nan_to_num(run(image), nan=mark), 1)

    def test_nothing_but_nan(self, run):
        assert np.isnan(run(np.full((*run.planes, 3, 2), np.nan), noise=None, rgb=False)).all()


class TestTheMaskOnlyChooses:
    @quick
    @given(share=st.floats(0, 1), threshold=st.sampled_from([0, 0.05]), pick=picks)
    def test_result_is_a_choice_between_two(self, run, share, threshold, pick):
        image, mask = run.picture(24, 31), run.picture(24, 31, 5) < share
        options = {"threshold": threshold} if run.scales else {}
        chosen = run.spread(mask & ssr.selection_mask(image, options.get("threshold", 0)), pick)
        expected = np.where(chosen, run(image, pick), keys_bicubic(image, run.zoom(pick)))
        assert_close(run(image, pick, mask=mask, **options), expected, 1)

    def test_scattered_patches_match_the_unmasked_result(self, run):
        image, mask = run.picture(200, 250, planes=2), np.zeros((200, 250), bool)
        mask[5:20, 3:9] = mask[10:70, 230:] = mask[190:, 100:120] = True
        wanted = run.spread(np.broadcast_to(mask, image.shape))
        expected = np.where(wanted, run(image), keys_bicubic(image, run.zoom()))
        assert_close(run(image, mask=mask), expected, 1)

    def test_a_mask_may_differ_from_plane_to_plane(self, model):
        stack = np.stack([picture(12, 12)] * 2)
        mask = np.stack([np.zeros((12, 12), int), np.full((12, 12), 256)])
        plain, full = ssr.upscale(stack, model=model, mask=mask)
        assert_close(plain, keys_bicubic(stack[0], 2), 1)
        assert_close(full, ssr.upscale(stack[1], model=model), 1)

    def test_the_mask_saves_work(self, run, monkeypatch):
        image, mask, sizes = np.ones((*run.planes, 400, 400), "f4"), np.zeros((400, 400), bool), []

        def count(step, block, outputs, out, channel):
            sizes.append(out.size)
            out[...] = 1

        monkeypatch.setattr(Enlarge, "apply", count)
        monkeypatch.setattr(Denoise, "apply", count)
        run(image)
        whole = sum(sizes)
        mask[10:50, 10:50] = mask[200:240, 340:380] = True
        run(image, mask=mask)
        assert 0 < sum(sizes) - whole < whole / 10


class TestNothingIsLost:
    def test_a_file_is_replaced_only_when_asked(self, model, tmp_path):
        path = tmp_path / "taken.npz"
        path.write_text("precious")
        with pytest.raises(FileExistsError, match="already exists"):
            ssr.load_model(model).save(path)
        assert path.read_text() == "precious"
        ssr.load_model(model).save(path, overwrite=True)
        assert ssr.load_model(path).checksum == ssr.load_model(model).checksum

    def test_a_failed_write_leaves_the_old_file_and_no_litter(self, model, tmp_path, monkeypatch):
        def fail(*_, **__):
            raise OSError("No space left on device")

        path = tmp_path / "taken.npz"
        path.write_text("precious")
        monkeypatch.setattr(np, "save", fail)
        with pytest.raises(OSError, match="No space"):
            ssr.load_model(model).save(path, overwrite=True)
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_text() == "precious"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"image": np.ones(5)}, "at least two axes"),
        ({"image": np.ones((0, 5))}, "empty"),
        ({"image": np.ones((5, 5), complex)}, "convert it"),
        ({"image": np.ones((5, 5), bool)}, "convert it"),
        ({"image": "cells.tif"}, "array of pixels"),
        ({"image": None}, "array of pixels"),
        ({"image": np.full((2, 2), np.nan), "dtype": "u1"}, "float dtype"),
        ({"image": np.broadcast_to(np.uint8(0), (10**6, 10**6))}, "lazy"),
        ({"scale": 1}, "above 1"),
        ({"scale": (1, 1)}, "above 1"),
        ({"scale": (2, 0.5)}, "at least 1"),
        ({"scale": (2, 2, 2)}, "3 factors"),
        ({"scale": "isotropic"}, "calibrate it"),
        ({"image": np.ones((9, 9, 5, 5)), "scale": (2, 2, 1, 1)}, "Only one axis"),
        ({"image": ssr.Image(np.ones((2, 5, 5)), "cyx"), "scale": (2, 1, 1)}, "holds channels"),
        ({"image": ssr.Image(np.ones((5, 5)), labels=True)}, "as a mask"),
        ({"denoise": 2}, "from 0 to 1"),
        ({"denoise": 1, "denoiser": "general"}, "choose a denoiser"),
        ({"denoise": 1, "noise": (1, 2)}, "one for each"),
        ({"model": "denoiser"}, "only removes noise"),
        ({"scale": 9}, "at most 8"),
        ({"scale": math.nan}, "finite"),
        ({"scale": "2"}, "number"),
        ({"model": "nothing"}, "one of general"),
        ({"model": 3}, "name, a path"),
        ({"model": ["clean"], "scale": 4}, "multiply to 4"),
        ({"rgb": True}, "last axis of 3 or 4"),
        ({"axes": (0, 0)}, "two different axes"),
        ({"axes": (0, 2)}, "two different axes"),
        ({"mask": np.ones((10, 10))}, r"make it \(5, 5\)"),
        ({"threshold": -1}, "at least 0"),
        ({"threshold": [1, 2]}, "each of the 1 passes"),
        ({"tile": 0}, "at least 1"),
        ({"dtype": complex}, "integer or float"),
        ({"colour": "hsv"}, "channels, luminance"),
    ],
)
def test_bad_input_gets_one_sentence(options, words):
    with pytest.raises((ValueError, TypeError), match=words) as caught:
        ssr.upscale(**{"image": np.ones((5, 5))} | options)
    assert ". " not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_model_file_is_data_that_records_how_it_was_made(model, tmp_path):
    ssr.load_model(model).save(tmp_path / "copy")
    with np.load(tmp_path / "copy", allow_pickle=False) as archive:
        assert b'"version": ' in archive["header.json"]
        assert all(archive[name].dtype == "<f4" for name in set(archive) - {"header.json"})
    copy = ssr.load_model(tmp_path / "copy")
    assert copy.record["method"]
    image = picture(9, 9)
    np.testing.assert_array_equal(ssr.upscale(image, model=copy), ssr.upscale(image, model=model))


def test_paths_and_lists_of_unlike_images_get_a_remedy():
    with pytest.raises(TypeError, match="read_image"):
        ssr.upscale("cells.tif")
    with pytest.raises(ValueError, match="one by one"):
        ssr.upscale([np.eye(4), np.eye(5)])
