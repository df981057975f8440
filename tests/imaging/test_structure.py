import numpy as np
import pytest
from scipy import ndimage

from napari_sparse_sr.imaging.structure import contrast_to_noise, starting_share, thresholds


def first_mask(image, longest=4096):
    contrast = contrast_to_noise(image, False, None, longest)
    levels = thresholds(contrast)
    return contrast > levels[starting_share(levels)]


@pytest.mark.parametrize("background", [0.5, 5, 200])
def test_faint_fibres_in_shot_noise_give_a_few_compact_regions(background):
    fibres = np.zeros((200, 200))
    fibres[48:51, 20:180] = fibres[100:180, 139:142] = 1
    light = background + 2.5 * np.sqrt(background + 1) * fibres
    mask = first_mask(np.random.default_rng(0).poisson(light).astype(np.uint16))
    assert mask[fibres > 0].mean() > 0.95
    assert mask[ndimage.distance_transform_edt(fibres == 0) > 10].mean() < 0.002
    assert ndimage.label(mask)[1] <= 4


def test_noise_alone_has_a_contrast_of_about_one_however_bright():
    light = np.linspace(20, 2000, 256) * np.ones((256, 1))
    contrast = contrast_to_noise(np.random.default_rng(0).poisson(light), False, None, 4096)
    for part in (contrast[:, 20:60], contrast[:, -60:-20]):
        assert part.mean() == pytest.approx(1.05, abs=0.2)


def test_a_fine_lattice_is_found_but_not_flat_parts_or_gaps():
    image = np.full((90, 90), 7.0)
    image[:30:2] = 9
    image[70, 70] = np.nan
    mask = first_mask(image)
    assert mask[:28].all()
    assert not mask[60:].any()


def test_a_long_plane_is_binned():
    image = np.random.default_rng(0).normal(0, 1, (64, 301))
    image[20:40, 200:210] += 20
    mask = first_mask(image, longest=110)
    assert mask.shape == (64, 101)
    assert mask[30, 68]
    assert not mask[:, :50].any()


def test_each_plane_of_a_short_stack_is_judged_by_its_own_noise():
    stack = np.random.default_rng(0).normal(0, np.array([1, 5, 30])[:, None, None], (3, 96, 96))
    medians = np.median(contrast_to_noise(stack, False, (1, 2), 512), axis=(1, 2))
    assert medians == pytest.approx([1] * 3, abs=0.25)
