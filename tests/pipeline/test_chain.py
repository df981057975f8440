import json
from dataclasses import replace

import numpy as np
import pytest
from oracles import keys_bicubic, picture

import napari_sparse_sr as ssr
from napari_sparse_sr.models.convolutional import ConvolutionalModel
from napari_sparse_sr.pipeline.passes import choose_passes


@pytest.mark.parametrize(
    ("scale", "expected"), [(None, [2]), (1.5, [2]), (2.5, [3]), (4, [4]), (5, [2, 3]), (8, [2, 4])]
)
def test_the_fewest_passes_that_just_reach_the_scale(scale, expected):
    assert [one.scale for one in choose_passes("general", scale)[0]] == expected


def test_each_pass_can_have_its_own_options_and_threshold():
    first = ssr.load_model("coupled")
    second, image = first.with_options(overlap=1), picture(50, 50)
    expected = ssr.upscale(
        ssr.upscale(image, model=first, threshold=0.1), model=second, threshold=0.05
    )
    result = ssr.upscale(image, model=[first, second], threshold=[0.1, 0.05])
    inside = slice(60, -60)  # two calls mirror the intermediate image, and one call the input
    np.testing.assert_allclose(result[inside, inside], expected[inside, inside], atol=1e-4)


def one_sided(factor):
    """A model for rows alone, made of a square one's weights."""
    settings, weights = ssr.load_model("clean", 4).parts()
    weights |= {"synthesis": weights["synthesis"][:factor]}
    return ConvolutionalModel.from_parts(settings, weights, scale=(factor, 1))


def test_z_is_the_mean_over_both_kinds_of_slice_with_one_upside_down():
    stack, model = picture(20 * 9, 19).reshape(9, 20, 19), one_sided(3)
    zx = np.stack([ssr.upscale(stack[:, y], (3, 1), model=model) for y in range(20)], axis=1)
    turned = [ssr.upscale(stack[::-1, :, x].T, (1, 3), model=model).T for x in range(19)]
    zy = np.stack(turned, axis=2)[::-1]
    result = ssr.upscale(stack, model=model)
    assert np.abs(zx - zy).max() > 0.01
    np.testing.assert_allclose(result, (zx + zy) / 2, atol=1e-5)


def test_factors_follow_the_axes_in_the_order_given():
    stack = picture(9 * 10, 11).reshape(9, 10, 11)
    expected = ssr.upscale(stack, (3, 2, 1.5))
    moved = ssr.upscale(stack.transpose(1, 2, 0), (3, 2, 1.5), axes=(2, 0, 1))
    np.testing.assert_array_equal(moved.transpose(2, 0, 1), expected)
    assert ssr.upscale(stack, (2, 3), axes=(2, 0), model="bicubic").shape == (27, 10, 22)
    hyperstack = ssr.Image(np.stack([stack, stack], axis=1), "zcyx")
    np.testing.assert_array_equal(ssr.upscale(hyperstack, (3, 2, 1.5))[:, 1], expected)


@pytest.mark.parametrize("scale", [2, 2.37, (1, 1.5, 3), (2.5, 1, 1), (8, 2, 2)])
def test_bicubic_is_keys(scale):
    stack = picture(5 * 10, 11).reshape(5, 10, 11)
    expected = keys_bicubic(stack, scale if isinstance(scale, tuple) else (1, scale, scale))
    np.testing.assert_allclose(ssr.upscale(stack, scale, model="bicubic"), expected, atol=1e-6)


def test_a_dictionary_model_says_that_it_interpolates_z(caplog):
    stack = picture(3 * 10, 11).reshape(3, 10, 11)
    result = ssr.upscale(stack, (2, 1, 1), model="coupled")
    np.testing.assert_allclose(result, keys_bicubic(stack, (2, 1, 1)), atol=1e-6)
    assert "interpolated" in caplog.text


def test_a_stock_model_gives_the_pixels_of_its_name():
    image, model = picture(12, 12), ssr.load_model("clean")
    np.testing.assert_array_equal(
        ssr.upscale(image, 3, model=model), ssr.upscale(image, 3, model="clean")
    )
    namesake = replace(model, synthesis=model.synthesis / 2)
    assert choose_passes(namesake, 3)[0] == (namesake, namesake)


@pytest.mark.parametrize(
    ("steps", "units", "shape"),
    [
        ((0.29, 65, 65), ("um", "nm", "nm"), (18, 10, 12)),
        ((0.3, 0.1, 0.10001), ("um",) * 3, (12, 10, 12)),
        ((-2, 2, 1), (), (8, 20, 12)),
        ((1, 1, 1), ("um",) * 3, (4, 10, 12)),
    ],
)
def test_isotropic_follows_the_calibration(steps, units, shape):
    stack = ssr.Image(np.ones((4, 10, 12)), "zyx", steps, units=units)
    assert np.asarray(ssr.upscale(stack, "isotropic", model="bicubic")).shape == shape


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"uneven": "z"}, "unevenly"),
        ({"units": (None, "um", "um")}, "calibrate it"),
        ({"scale": (9, 1, 1)}, "9 times"),
    ],
)
def test_isotropic_refuses_steps_that_it_cannot_trust_or_reach(fields, words):
    stack = ssr.Image(np.ones((4, 10, 12)), "zyx", (2, 1, 1), units=("um",) * 3)
    with pytest.raises(ValueError, match=words):
        ssr.upscale(replace(stack, **fields), "isotropic")


def test_a_chain_of_results_can_be_repeated_from_its_record():
    source = ssr.Image(picture(40, 40), name="raw")
    result = ssr.upscale(ssr.denoise(source, strength=0.5), (2, 3), model="clean")
    second = json.loads(json.dumps(result.provenance))
    first = second["input_provenance"]
    again = ssr.denoise(source, first["noise"], model=first["model"], strength=first["strength"])
    again = ssr.upscale(again, second["scale"], model=second["model"])
    np.testing.assert_array_equal(again, result)


def test_the_record_does_not_name_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    ssr.load_model("clean").save(tmp_path / "mine.npz")
    result = ssr.upscale(ssr.Image(picture(9, 9)), model=tmp_path / "mine.npz")
    assert result.provenance["model"] == "~/mine.npz"


def test_hidden_colours_do_not_bleed_into_a_cut_out():
    image = np.zeros((40, 70, 4), np.uint8)
    image[5:20, 5:20] = 200, 150, 100, 255
    result = ssr.upscale(image, rgb=True, tile=16)
    assert (result[result[..., 3] > 0][:, :3] == (200, 150, 100)).all()
    assert not result[:, 50:].any()


def test_progress_counts_tiles_and_cancels():
    updates = []
    ssr.upscale(picture(40, 40), tile=10, progress=updates.append)
    assert (updates[-1].done, updates[-1].total) == (16, 16)

    def cancel(update):
        if update.done >= 3:
            raise ssr.Cancelled

    with pytest.raises(ssr.Cancelled):
        ssr.upscale(picture(40, 40), tile=10, progress=cancel)
