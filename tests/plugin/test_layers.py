import inspect
import json

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from napari.layers import Image, Labels, Points, Shapes
from skimage.measure import points_in_poly

import napari_sparse_sr as ssr
from napari_sparse_sr.pipeline.tile_jobs import Restoration
from napari_sparse_sr.plugin.mask_layers import mask_for
from napari_sparse_sr.plugin.snapshot import Snapshot

quick = settings(max_examples=15, deadline=None, derandomize=True)


def pairs(low, high):
    return st.tuples(st.floats(low, high), st.floats(low, high))


placements = st.fixed_dictionaries(
    {
        "scale": pairs(0.3, 3) | st.just((-0.7, 1.3)),
        "translate": pairs(-9, 9),
        "rotate": st.floats(-180, 180),
        "shear": st.tuples(st.floats(-0.5, 0.5)),
        "affine": st.sampled_from([None, np.array([[1.1, 0.2, 3], [-0.1, 0.9, -2], [0, 0, 1]])]),
    }
)


def placed(image, mask, **options):
    grid = image.data.shape[: image.ndim]
    return np.broadcast_to(mask_for(Snapshot.of_image(image), mask, **options), grid)


@quick
@given(placements, st.sampled_from([1.5, 2, 3]))
def test_each_output_pixel_lies_where_it_was_sampled(placement, scale):
    layer = Image(np.eye(7, 9), **placement)
    result = ssr.upscale_layer(layer, scale)
    for index in np.array([(0, 0), (5, 2), (9, 12)]):
        expected = layer.data_to_world((index + 0.5) / scale - 0.5)
        np.testing.assert_allclose(result.data_to_world(index), expected, atol=1e-6)


def test_look_calibration_and_provenance_carry_over(cells):
    look = {"colormap": "green", "gamma": 0.7, "blending": "additive", "contrast_limits": [90, 900]}
    stack = np.stack([cells, cells[::-1]])
    layer = Image(stack, scale=(5, 0.4, 0.4), units=("s", "um", "um"), axis_labels="tyx", **look)
    layer.contrast_limits_range = (0, 4095)
    result = ssr.upscale_layer(layer, model="clean")
    np.testing.assert_array_equal(result.data, ssr.upscale(stack, model="clean"))
    np.testing.assert_allclose(result.scale, (5, 0.2, 0.2))
    for name in ("units", "axis_labels", "contrast_limits_range", *look):
        assert getattr(result, name) == getattr(layer, name)
    record = json.loads(json.dumps(result.metadata["sparse_sr"]))
    assert record["models"][0]["checksum"] == ssr.load_model("clean").checksum
    assert not layer.metadata


@pytest.mark.parametrize(
    ("described", "shape"),
    [
        ({"rgb": True}, (20, 24, 3)),
        ({"rgb": False}, (20, 24, 3)),
        ({"rgb": False, "axis_labels": "zyx"}, (10, 24, 6)),
        ({"rgb": False, "axis_labels": ("row", "time", "column")}, (20, 12, 6)),
    ],
)
def test_the_layer_says_which_axes_are_the_plane(described, shape):
    result = ssr.upscale_layer(Image(np.zeros((10, 12, 3), np.uint8), **described))
    assert (result.data.shape, result.rgb) == (shape, described["rgb"])


def test_it_has_every_option_of_the_function():
    own, its = (inspect.signature(one).parameters for one in (ssr.upscale_layer, ssr.upscale))
    assert all(own[name].default == its[name].default for name in its.keys() - {"image"})


def test_a_region_is_that_part_of_the_whole_in_the_same_place(cells):
    layer = Image(np.stack([cells, cells[::-1]]), scale=(2, 0.5, 0.5), rotate=20)
    whole = ssr.upscale_layer(layer, 1.5)
    part = ssr.upscale_layer(layer, 1.5, region=np.s_[1:2, 11:40, 20:])
    np.testing.assert_allclose(part.data, whole.data[1:2, 16:60, 30:], atol=1)
    np.testing.assert_allclose(part.data_to_world((0, 0, 0)), whole.data_to_world((1, 16, 30)))


@quick
@given(placements, placements)
def test_labels_are_matched_through_world_coordinates(own, other):
    image = Image(np.zeros((14, 11)), **own)
    labels = Labels(np.random.default_rng(0).integers(0, 2, (12, 15)), **other)
    mask = placed(image, labels)
    for index in np.ndindex(mask.shape):
        at = labels.world_to_data(image.data_to_world(index)) + 0.5
        if np.abs(at - np.round(at)).min() > 1e-4:
            inside = (at >= 0).all() and (at < labels.data.shape).all()
            assert mask[index] == (inside and labels.data[tuple(at.astype(int))] > 0)


def test_a_coarse_2d_mask_in_other_units_applies_to_every_plane(cells):
    stack = np.stack([cells, cells[::-1]])
    layer = Image(stack, scale=(1, 0.5, 0.5), units=("s", "um", "um"))
    coarse = np.random.default_rng(0).integers(0, 2, (24, 28))
    labels = Labels(coarse, scale=(2000, 2000), translate=(750, 750), units="nm")
    expected = ssr.upscale(stack, mask=np.kron(coarse, np.ones((4, 4))))
    np.testing.assert_array_equal(ssr.upscale_layer(layer, mask=labels).data, expected)


def test_shapes_cover_the_pixel_centres_inside_them():
    image = Image(np.zeros((40, 50)), scale=(0.5, 0.5), translate=(1, 2))
    star = np.array([(2.1, 3.2), (18.3, 6.1), (6.2, 9.3), (17.1, 24.2), (1.2, 14.3)])
    world = np.indices((40, 50)).reshape(2, -1).T * 0.5 + (1, 2)
    box = np.array([(4.1, 5.1), (4.1, 21.1), (14.1, 21.1), (14.1, 5.1)])
    line = np.array([(6.1, -9), (6.1, 99)])
    for shapes, inside in [
        (Shapes([star], shape_type="polygon"), points_in_poly(world, star)),
        (Shapes([box], shape_type="ellipse"), np.hypot(*((world - (9.1, 13.1)) / (5, 8)).T) < 1),
        (Shapes([line], shape_type="line", edge_width=3), np.abs(world[:, 0] - 6.1) < 1.5),
    ]:
        np.testing.assert_array_equal(placed(image, shapes).ravel(), inside)


def test_marks_on_one_plane_stay_there_unless_wanted_on_every_plane():
    image, expected = Image(np.zeros((3, 8, 8))), np.zeros((3, 8, 8), np.uint8)
    expected[1, 2:5, 3:7] = 1
    box = [(1, 1.5, 2.5), (1, 1.5, 6.5), (1, 4.5, 6.5), (1, 4.5, 2.5)]
    for mask in (Shapes([np.array(box)]), Labels(expected)):
        np.testing.assert_array_equal(placed(image, mask), expected)
        np.testing.assert_array_equal(placed(image, mask, every_plane=True), expected[[1, 1, 1]])


def test_a_lazy_result_keeps_the_mask_that_it_was_made_with(cells):
    labels = Labels(np.tri(*cells.shape, dtype=np.uint8))
    expected = ssr.upscale(cells, mask=labels.data)
    result = ssr.upscale_layer(Image(cells), mask=labels, lazy=True)
    labels.data[:] = 0
    np.testing.assert_allclose(result.data[0][:], expected, atol=1)


def test_a_huge_multiscale_layer_is_added_without_recovering_a_tile(viewer, monkeypatch, qtbot):
    monkeypatch.setattr(Restoration, "_write", lambda *_: pytest.fail("a tile was recovered"))
    levels = [da.zeros((100_000 >> k,) * 2, dtype="u2", chunks=1024) for k in range(0, 9, 2)]
    source = viewer.add_image(levels, contrast_limits=(0, 9))
    result = viewer.add_layer(ssr.upscale_layer(source, 4))
    qtbot.wait(20)
    assert [level.shape[0] for level in result.data][:4] == [400_000, 200_000, 100_000, 25_000]
    viewer.dims.ndisplay = 3


@pytest.mark.parametrize(
    ("layer", "options", "cause"),
    [
        (lambda: Labels(np.eye(4, dtype=int)), dict, "Image layer"),
        (lambda: Image(np.eye(4, dtype=bool)), dict, "integer or float"),
        (lambda: Image(np.eye(4)), lambda: {"mask": Points()}, "Labels or Shapes"),
        (lambda: Image(np.eye(4)), lambda: {"mask": Labels(np.ones((2, 4, 4), int))}, "more axes"),
        (lambda: Image(np.eye(4)), lambda: {"region": np.s_[9:, :]}, "outside"),
        (lambda: Image(np.eye(4)), lambda: {"region": np.s_[1, :]}, "slices"),
    ],
)
def test_bad_input_names_its_cause(layer, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ssr.upscale_layer(layer(), **options())


@pytest.mark.parametrize("name", ["cells", "tissue", "camera"])
def test_a_sample_upscales_onto_its_truth(viewer, name):
    truth, sample = viewer.open_sample("napari-sparse-sr", name)
    result = ssr.upscale_layer(sample)
    assert sample.metadata["credit"]
    np.testing.assert_allclose(result.extent.world, truth.extent.world)
    bicubic = ssr.upscale(sample.data, mask=np.zeros(sample.data.shape[:2]))
    ours, plain = (np.std(x - truth.data.astype(float)) for x in (result.data, bicubic))
    assert ours < plain


def test_an_unnamed_layers_channels_have_their_own_noise_as_an_arrays_do():
    pixels = np.random.default_rng(0).normal(0, [[[4]], [[40]]], (2, 64, 64))
    result = ssr.upscale_layer(Image(pixels), 1, denoise=True).data
    np.testing.assert_array_equal(result, ssr.upscale(pixels, 1, denoise=True))
    assert result[1].std() < 8


def test_with_one_unit_for_all_axes_z_is_the_last_before_the_plane():
    layer = Image(np.ones((2, 6, 16, 16)), scale=(1, 0.8, 0.2, 0.2), units="um")
    assert ssr.upscale_layer(layer, "isotropic").data.shape == (2, 24, 16, 16)


def test_time_grows_only_by_name_and_an_unnamed_stack_is_called_z():
    movie = Image(np.ones((3, 16, 16)), name="a", axis_labels=tuple("tyx"))
    with pytest.raises(ValueError, match="add frames"):
        ssr.upscale_layer(movie, (2, 1, 1))
    assert ssr.upscale_layer(movie, (2, 1, 1), axes="tyx").name == "a t x2"
    assert ssr.upscale_layer(Image(movie.data, name="a"), (2, 2, 2)).name == "a zyx x2"
