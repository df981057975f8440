"""A result's history, as Python and as commands, against the result itself."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from skimage import data

import napari_sparse_sr as ssr
from napari_sparse_sr.cli import main
from napari_sparse_sr.history.forms import FORMS
from napari_sparse_sr.history.record import histories


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    light = np.array(
        [[data.camera()[z + 99 * c :, 200:][:36, :40] for c in (1, 2, 3)] for z in range(5)]
    )
    pixels = np.random.default_rng(0).poisson(light / 4 + 1).astype(np.uint16)
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 0.25}
    tifffile.imwrite("in.tif", pixels, imagej=True, resolution=(10, 10), metadata=metadata)
    tifffile.imwrite("mask.tif", np.tri(36, 40, dtype=np.uint8))


def run(lines):
    for words in filter(None, (shlex.split(line, comments=True) for line in lines.splitlines())):
        assert main(words[words[0] == "sparse-sr" :]) == 0


def told(form, path="out.ome.tif"):
    return FORMS[form](histories([(ssr.read_image(path).provenance, ())]))


def planes(paths):
    """The pixels of some files, as the channels of one array."""
    images = [ssr.read_image(path) for path in paths]
    return np.array(
        [im.crop(c=c) if "c" in im.axes else im for im in images for c in range(im.channel_count)]
    )


@pytest.mark.parametrize(
    "commands",
    [
        "upscale in.tif out.ome.tif -s 1.5 -m clean --threshold 4 --dtype float32",
        "upscale in.tif out.ome.tif -s isotropic --denoise 0.6 --channels 0,2",
        "upscale in.tif out.ome.tif -s 2,3 --mask mask.tif --region 3:20,9:",
        "upscale in.tif out.ome.tif --axes zx --channels 1 --planes 1:4",
        "upscale in.tif out.ome.tif -m coupled --solver omp --overlap 1 --channels 1",
        "upscale in.tif out.ome.tif -m clean -m general --channels 1",
        "upscale in.tif out.ome.tif --channel-models clean bicubic general",
        "upscale in.tif out.ome.tif -s 1 --deblur 0.8 --noise 2,0.5",
        "upscale in.tif out.ome.tif -s 2 --deblur 0.8 --noise 2,0.5",
        "upscale in.tif out.ome.tif -s 1 --na 1.3 --wavelength 0.5 --modality confocal",
        "denoise in.tif out.ome.tif --dictionary dct --sigma 2 --sigma 3 --sigma 4,1 --dtype int16",
        "denoise in.tif out.ome.tif --dictionary dct --sigma 3 --customize --channels 1",
        "denoise in.tif one.ome.tif --strength 0.8\nupscale one.ome.tif out.ome.tif --channels 2",
    ],
)
def test_the_script_and_the_commands_give_the_same_pixels(commands):
    run(commands)
    script, expected = told("python"), planes(["out.ome.tif"])
    assert "missing here" not in script
    written = re.findall(r"write_image\('(.*)'", script)
    for repeat in (lambda: exec(script, {}), lambda: run(told("command"))):
        repeat()
        np.testing.assert_array_equal(planes(written), expected)
        for name in written:
            Path(name).unlink()


def test_defaults_are_left_out_and_channels_treated_alike_share_a_script():
    run("denoise in.tif one.ome.tif\nupscale one.ome.tif out.ome.tif -s 3,1,1")
    assert told("python").splitlines()[2:] == [
        "image = ssr.read_image('in.tif')",
        "image = ssr.denoise(image)",
        "image = ssr.upscale(image, (3, 1, 1))",
        "ssr.write_image('in_denoised_z_x3.ome.tif', image)",
    ]


def test_the_methods_name_the_noise_the_model_and_only_what_they_cite(capsys):
    run("upscale in.tif out.ome.tif -s 3 -m bicubic --denoise 0.5 --denoiser omp --noise 2.5")
    capsys.readouterr()
    run("history out.ome.tif --methods")
    paragraph, _, *references = capsys.readouterr().out.splitlines()
    for fact in ("deviation 2.5", "strength of 0.5", ssr.load_model("omp").checksum[:8], "3-fold"):
        assert fact in paragraph
    assert [line[:8] for line in references] == ["[1] Elad", "[2] Keys"]
    assert "patches [1]" in paragraph
    assert "bicubic interpolation [2]" in paragraph
    assert main(["history", "in.tif"]) == 1


def test_a_record_of_release_0_2_is_read_and_a_changed_model_pointed_out():
    common = {"software": "napari-sparse-sr 0.2.0", "axes": [1, 2], "rgb": False, "dtype": "uint16"}
    common |= {"colour": "channels", "threshold": 0.0, "masked": False}
    first = {"models": [{"name": "dct", "kind": "denoising", "checksum": "ab" * 32}], "sigma": 4.0}
    model = {"name": "general", "kind": "convolutional", "scale": 2, "checksum": "cd" * 32}
    earlier = common | first | {"scale": 1.0, "input": "cells"}
    record = common | {"models": [model], "scale": 2.0, "input_provenance": earlier}
    script = FORMS["python"](histories([(record, ())]))
    assert "ssr.denoise(image, 4.0, dictionary='dct', dtype='uint16')" in script
    assert "ssr.upscale(image, 2, dtype='uint16')" in script
    assert "# The model 'general' is missing here or has changed" in script


def test_names_in_a_record_stay_text():
    name = "a'\nimport os # $(b) \"c"
    result = ssr.upscale(replace(ssr.read_image("in.tif"), name=name, files=()))
    record = result.provenance | {"model": name, "mask": name, "masked": True}
    found = histories([(record, ())])
    assert "\nimport os" not in FORMS["python"](found)
    words = shlex.split(FORMS["command"](found), comments=True)
    assert words[:2] == ["sparse-sr", "upscale"]
    assert words[words.index("--model") + 1] == name
    with pytest.raises(ValueError, match="damaged"):
        histories([(record | {"scale": "__import__('os')"}, ())])
