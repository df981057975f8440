import operator

import dask.array as da
import numpy as np
import pytest
import tifffile
from napari.settings import get_settings

import napari_sparse_sr as ssr
from napari_sparse_sr.pipeline.tile_jobs import Restoration


@pytest.fixture
def widget(open_widget):
    return open_widget("Upscale")


def test_it_gives_what_the_function_gives(viewer, widget, press, cells, tmp_path):
    ssr.load_model("clean").save(tmp_path / "mine.npz")
    viewer.add_image(cells, name="<b>=cells")
    widget.scale.value, widget.model.value = 3, tmp_path / "mine.npz"
    widget.threshold.value, widget.dtype.value = "20", "float32"
    assert "Done" in press(widget, widget.run_button)
    expected = ssr.upscale(cells, 3, model=tmp_path / "mine.npz", threshold=20, dtype="float32")
    np.testing.assert_array_equal(viewer.layers["<b>=cells x3"].data, expected)
    assert widget.images.chosen == [viewer.layers[0]]


@pytest.mark.parametrize(
    ("controls", "options", "name"),
    [
        ({"scale": 1, "denoise": True, "strength": 0.5}, {"scale": 1, "denoise": 0.5}, "denoised"),
        ({"scales.depth": 3}, {"scale": (3, 2, 2)}, "z x3 yx x2"),
        ({"scales.isotropic": True}, {"scale": (2.5, 1, 1)}, "isotropic"),
        ({"model": "bicubic"}, {"model": "bicubic"}, "x2"),
        ({"optics.kind": "of this width", "optics.blur": "0.8"}, {"deblur": 0.8}, "sharpened x2"),
    ],
)
def test_each_option_reaches_the_function_and_the_name(
    viewer, widget, press, cells, controls, options, name
):
    stack = np.stack([cells[plane : plane + 40, :48] for plane in range(9)])
    source = viewer.add_image(stack, name="a", scale=(0.5, 0.2, 0.2), units="um")
    for control, value in controls.items():
        operator.attrgetter(control)(widget).value = value
    press(widget, widget.run_button)
    result = viewer.layers[f"a {name}"]
    np.testing.assert_array_equal(result.data, ssr.upscale(stack, **options))
    corners = (layer.data_to_world((-0.5, -0.5, -0.5)) for layer in (result, source))
    np.testing.assert_allclose(*corners)
    assert not source.visible  # or the 3-D view would show both


def test_each_channel_is_sharpened_for_its_own_wavelength(
    viewer, widget, open_widget, press, cells
):
    for wavelength in (0.45, 0.65):
        known = {"sparse_sr_optics": {"na": 1.4, "wavelength": wavelength}}
        viewer.add_image(cells, scale=(0.1, 0.1), units="um", metadata=known)
    viewer.layers.select_all()
    widget.scale.value, widget.optics.kind.value, widget.optics.na.value = (
        1,
        "from my objective",
        "1.2",
    )
    press(widget, widget.run_button)
    for result, wavelength in zip(widget.results, (0.45, 0.65), strict=True):
        expected = ssr.upscale(cells, 1, deblur=ssr.Optics(1.2, wavelength, 0.1))
        np.testing.assert_array_equal(result.data, expected)
    history = open_widget("History")
    history.images.value, history.target.value = widget.results[:1], widget.images.chosen[1]
    press(history, history.run_button)
    np.testing.assert_array_equal(history.results[0].data, expected)


def test_the_advice_is_one_sentence_and_its_button_follows_it(viewer, widget, press, qtbot, cells):
    noisy = np.random.default_rng(0).poisson(cells / 100).astype(np.uint16)
    viewer.add_image(noisy, name="dim")
    qtbot.waitUntil(lambda: widget.advice.button.visible)
    assert widget.advice.sentence.value == "Noise limits this image: remove noise."
    press(widget, widget.advice.button)
    np.testing.assert_array_equal(viewer.layers["dim denoised"].data, ssr.denoise(noisy))
    viewer.add_image(np.eye(8, dtype=bool))
    assert (widget.advice.sentence.value, widget.advice.button.visible) == ("", False)


def test_it_leads_to_customize(viewer, widget, open_widget, cells):
    customize, layer = open_widget("Customize dictionary"), viewer.add_image(cells)
    widget.model.value = "clean"
    widget.customize_button.native.click()
    assert (customize.original.value, customize.examples.low_res.chosen) == ("clean", [layer])


def test_a_folder_is_processed_with_a_line_for_each_file(widget, press, cells, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        tifffile.imwrite(tmp_path / "in" / f"{name}.tif", cells)
    (tmp_path / "in" / "b.tif").write_bytes(b"II*")
    batch, widget.scale.value = widget.batch, 3
    assert "choose both" in press(widget, batch.button)
    batch.source.value, batch.target.value = str(tmp_path / "in"), str(tmp_path / "out")
    assert press(widget, batch.button) == "2 written, 0 there already, 1 failed."
    lines = batch.lines.native.toPlainText().splitlines()
    assert [f"{name}.tif" in line for name, line in zip("abc", lines, strict=True)] == [True] * 3
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "out" / "c.tif"), ssr.upscale(cells, 3)
    )
    assert press(widget, batch.button) == "0 written, 2 there already, 1 failed."


def test_the_plane_can_be_other_axes(viewer, widget, press, cells):
    viewer.add_image(np.stack([cells] * 70, axis=-1), scale=(1, 1, 4))
    widget.axes.value, widget.model.value = (0, 1), "bicubic"
    press(widget, widget.run_button)
    assert viewer.layers[-1].data.shape == (192, 224, 70)
    assert viewer.layers[-1].scale.tolist() == [0.5, 0.5, 4]


def test_channels_keep_their_order_and_are_not_shown_twice(viewer, widget, press, cells):
    widget.images.value = viewer.add_image(np.stack([cells] * 2), channel_axis=0, name=["a", "b"])
    press(widget, widget.run_button)
    assert [layer.name for layer in viewer.layers] == ["a", "a x2", "b", "b x2"]
    assert not viewer.layers["b"].visible


def test_a_new_result_is_not_hidden_by_or_added_to_an_earlier_one(viewer, widget, press, cells):
    viewer.add_image(cells, name="a", blending="additive")
    for widget.scale.value in (2, 1.5):
        press(widget, widget.run_button)
    shown = [(layer.name, layer.visible) for layer in viewer.layers]
    assert shown == [("a", False), ("a x2", False), ("a x1.5", True)]
    assert viewer.layers.selection == {viewer.layers[-1]}


def test_the_status_recalls_a_mask_and_its_planes(viewer, widget, press, cells):
    stack = viewer.add_image(np.stack([cells] * 2)).data
    widget.mask_layer.value = viewer.add_labels(stack > 300, name="roi")
    assert "mask 'roi', on the planes where it is drawn." in press(widget, widget.run_button)
    widget.every_plane.value = True
    assert press(widget, widget.run_button).endswith("Only within the mask 'roi'.")


def test_a_made_mask_follows_the_slider_and_keeps_what_is_painted(viewer, widget, press, cells):
    viewer.add_image(cells, scale=(0.3, 0.3), translate=(5, 7))
    press(widget, widget.mask_maker.make_button)
    mask = widget.mask_layer.value
    assert mask.data.mean() == pytest.approx(widget.mask_maker.cover.value / 100, abs=0.01)
    corner = np.argwhere(mask.data == 0)[0]
    mask.brush_size = 1
    mask.paint(corner, 1)
    widget.mask_maker.cover.value = 10
    assert mask.data[tuple(corner)] == 1
    assert widget.mask_maker.share.value.startswith("10% selected")
    press(widget, widget.run_button)
    np.testing.assert_array_equal(viewer.layers[1].data, ssr.upscale(cells, mask=mask.data))


def test_a_made_mask_covers_every_channel_and_skips_their_noise(viewer, widget, press):
    channels = np.random.default_rng(0).normal(100, 5, (2, 64, 64))
    channels[0, 10:16, 10:16] = channels[1, 40:46, 40:46] = 300
    widget.images.value = viewer.add_image(channels, channel_axis=0)
    press(widget, widget.mask_maker.make_button)
    mask = widget.mask_layer.value.data
    assert mask[10:16, 10:16].all()
    assert mask[40:46, 40:46].all()
    mask[:26, :26] = mask[30:56, 30:56] = 0  # the two squares, and 10 pixels around them
    assert not mask.any()


def test_a_mask_for_a_huge_stack_reads_one_coarse_plane(viewer, widget, press, cells):
    def unread(block):
        raise AssertionError("the finest level was read")

    shape = (2, 96_000, 112_000)
    finest = da.zeros(shape, dtype="u2", chunks=(1, 8000, 8000)).map_blocks(unread, meta=cells[:0])
    levels = [finest, np.stack([cells, cells])]
    image = viewer.add_image(levels, scale=(1, 0.1, 0.1), contrast_limits=(0, 3000), visible=False)
    press(widget, widget.mask_maker.make_button)
    mask = widget.mask_layer.value
    assert mask.editable
    assert mask.data.shape == cells.shape
    np.testing.assert_allclose(
        mask.data_to_world((95.5, 111.5)), image.data_to_world((0, 95_999.5, 111_999.5))[1:]
    )


def test_an_empty_mask_is_pointed_out(viewer, widget, press, cells):
    viewer.add_image(cells)
    widget.mask_layer.value = viewer.add_shapes()
    assert "is empty" in press(widget, widget.run_button)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_lazy_result_recovers_only_what_is_in_view(
    window, widget, press, qtbot, cells, monkeypatch, is_async
):
    monkeypatch.setattr(get_settings().experimental, "async_", is_async)
    pixels = np.tile(cells, (2, 40, 40))
    window.add_image([pixels, pixels[:, ::4, ::4]], scale=(1, 0.2, 0.2))
    assert "as you browse" in press(widget, widget.run_button)
    result, written, write = window.layers[-1], [], Restoration._write
    monkeypatch.setattr(
        Restoration, "_write", lambda *args: (written.append(args[2].size), write(*args))
    )
    assert widget.zoom_hint.visible
    widget.zoom_button.native.click()
    qtbot.waitUntil(lambda: not widget.zoom_hint.visible and result.loaded, timeout=30_000)
    assert 0 < sum(written) <= np.prod(np.add(window.canvas.size, 2 * 256))
    centre = np.array(window.scene.camera.center) * (0, 1, 1)
    index = tuple(np.round(result.world_to_data(centre)).astype(int))
    assert result.get_value(centre, world=True) == (0, result.data[0][index])


def test_axis_labels_that_are_given_later_are_followed(viewer, open_widget, press):
    layer = viewer.add_image(np.ones((5, 6, 16, 16), np.float32))
    widget = open_widget("Upscale")
    assert widget.scales.depth.label == "Scale in axis 1"
    layer.axis_labels = tuple("ztyx")
    widget.scales.set((2, 1, 1))
    press(widget, widget.run_button)
    assert widget.results[0].data.shape == (10, 6, 16, 16)
