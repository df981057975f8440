"""From an opened file to its methods text, and to the same pixels without napari."""

import shlex

import numpy as np
import pytest
import tifffile
from qtpy.QtWidgets import QApplication

import napari_sparse_sr as ssr
from napari_sparse_sr.cli import main


@pytest.fixture
def noisy_stack(cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    light = [[cells[z : z + 64, 30 * c : 30 * c + 72] / 80 for c in range(2)] for z in range(9)]
    pixels = np.random.default_rng(0).poisson(light).astype(np.uint16)
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 0.5}
    path = tmp_path / "raw data" / "it's.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, pixels, imagej=True, resolution=(5, 5), metadata=metadata)
    return path


def copied(widget, form):
    widget.form.value = form
    widget.copy_button.native.click()
    return QApplication.clipboard().text()


def test_advice_is_followed_exported_described_and_repeated_without_napari(
    viewer, open_widget, press, qtbot, noisy_stack, answer, tmp_path
):
    viewer.open(noisy_stack, plugin="napari-sparse-sr")
    history, upscale = open_widget("History"), open_widget("Upscale")
    qtbot.waitUntil(lambda: upscale.advice.button.visible)
    assert upscale.advice.button.text == "Remove noise and make isotropic"
    press(upscale, upscale.advice.button)
    answer(tmp_path / "figure.ome.tif")
    press(upscale, upscale.save_button)
    press(upscale, upscale.offer.write_button)
    saved = ssr.read_image(tmp_path / "figure.ome.tif")
    assert (saved.axes, saved.shape) == ("czyx", (2, 23, 64, 72))

    upscale.history_button.native.click()
    assert "2.5-fold along z to isotropic voxels" in copied(history, "methods")
    written = tmp_path / "it_s_denoised_isotropic.ome.tif"
    for repeat in (
        lambda: exec(copied(history, "python"), {}),
        lambda: main(shlex.split(copied(history, "command"))[1:]),
    ):
        repeat()
        again = ssr.read_image(written)
        order = [again.axes.index(letter) for letter in saved.axes]
        np.testing.assert_array_equal(again.transposed(order), saved)
        written.unlink()


def test_a_chain_is_repeated_on_another_layer_with_its_own_noise(viewer, open_widget, press, cells):
    history = open_widget("History")
    viewer.add_image(cells)
    assert "No result is chosen" in history.text.native.toPlainText()
    other = viewer.add_image(cells[::-1] * 3, name="other")
    denoise = open_widget("Denoise")
    denoise.images.value, denoise.strength.value = [viewer.layers[0]], 0.5
    press(denoise, denoise.run_button)
    viewer.add_layer(ssr.upscale_layer(denoise.results[0], 3, model="clean"))
    history.target.value = other
    press(history, history.run_button)
    expected = ssr.upscale(ssr.denoise(other.data, strength=0.5), 3, model="clean")
    np.testing.assert_allclose(viewer.layers["other denoised x3"].data, expected, atol=0.01)


def test_a_layer_that_is_part_of_its_file_has_to_be_saved_first(
    viewer, open_widget, press, noisy_stack
):
    layer, _ = viewer.open(noisy_stack, plugin="napari", channel_axis=1)
    history, upscale = open_widget("History"), open_widget("Upscale")
    upscale.images.value = [layer]
    press(upscale, upscale.run_button)
    history.images.value = upscale.results
    assert "First save" in copied(history, "python")


def test_the_script_for_an_unnamed_stack_runs_once_that_is_saved(
    viewer, open_widget, press, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    layer = viewer.add_image(np.random.default_rng(0).normal(9, 1, (3, 40, 40)), name="a")
    history, denoise = open_widget("History"), open_widget("Denoise")
    denoise.along.value = 0
    press(denoise, denoise.run_button)
    history.images.value = denoise.results
    layer.save("a.ome.tif", plugin="napari-sparse-sr")
    exec(copied(history, "python"), {})
    repeated = tifffile.imread("a_denoised.ome.tif")
    np.testing.assert_allclose(repeated, denoise.results[0].data, atol=1e-4)
