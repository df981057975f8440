from dataclasses import replace

import numpy as np
import pytest
from oracles import picture

from napari_sparse_sr.models.convolutional import ConvolutionalModel
from napari_sparse_sr.models.convolutional.differences import CONTEXT
from napari_sparse_sr.models.convolutional.reference import ReferenceRunner, subpixels
from napari_sparse_sr.training.convolutional.backward import loss_and_gradient


def random_model(atoms, stages, scale, weights=4):
    random = np.random.default_rng(atoms)
    return ConvolutionalModel(
        scale=scale,
        analysis=random.normal(0, 0.2, (atoms, 24)),
        inhibition=random.normal(0, 0.4 / atoms**0.5, (stages - 1, atoms, atoms, 3, 3)),
        synthesis=random.normal(0, 0.02, (np.broadcast_to(scale, 2).prod(), atoms, 3, 3)),
        thresholds=random.uniform(0, (0.1, 0.1, 0.1, 0.3)[:weights], (stages, atoms, weights)),
    )


@pytest.mark.parametrize(
    ("atoms", "stages", "scale"),
    [(16, 6, 2), (12, 3, 3), (4, 2, 4), (8, 3, (5, 1)), (8, 2, (1, 2)), (8, 2, 1)],
)
@pytest.mark.parametrize("weights", [3, 4])
def test_kernels_agree_with_the_reference(atoms, stages, scale, weights):
    model = random_model(atoms, stages, scale, weights)
    tile = np.random.default_rng(0).random((63, 95), np.float32)
    expected = ReferenceRunner(model).detail(tile, (0, 0))
    assert expected.std() > 0.01
    np.testing.assert_allclose(model.runner.detail(tile, (0, 0)), expected, atol=2e-6)


@pytest.mark.parametrize("scale", [2, 3, (4, 1)])
def test_the_floor_is_bicubic_or_the_darkest_pixel_nearby(scale):
    free = random_model(8, 2, scale)
    free = replace(free, synthesis=30 * free.synthesis)
    model, tile = replace(free, floor=True), picture(70, 90)
    expected = ReferenceRunner(model).detail(tile, (0, 0))
    inside = tile[tuple(slice(margin, -margin or None) for margin in model.margins)]
    assert (expected > ReferenceRunner(free).detail(inside, (0, 0))).mean() > 0.05
    np.testing.assert_allclose(model.runner.detail(tile, (0, 0)), expected, atol=1e-5)
    assert model.checksum != free.checksum


@pytest.mark.parametrize("scale", [2, (3, 1)])
def test_noise_is_skipped_and_structure_is_recovered_as_the_reference_does(scale, monkeypatch):
    model = replace(random_model(8, 3, scale), skips=True, floor=True)
    tile = np.random.default_rng(0).normal(0, 0.02, (170, 480)).astype("f4")
    tile[31:70, 41:80] += picture(39, 39)
    tile[110:150, 380:430] += picture(40, 50)
    expected, areas, recover = (
        ReferenceRunner(model).detail(tile, (0, 0)),
        [],
        model.runner._recover,
    )
    monkeypatch.setattr(
        model.runner, "_recover", lambda *a: (areas.append(a[-1].size), recover(*a))
    )
    np.testing.assert_allclose(model.runner.detail(tile, (0, 0)), expected, atol=2e-6)
    assert 0.05 < (expected != 0).mean() < sum(areas) / expected.size < 0.2


def test_a_wide_tile_agrees_with_the_reference():
    model, tile = random_model(4, 2, 2), picture(30, 850)
    expected = ReferenceRunner(model).detail(tile, (0, 0))
    np.testing.assert_allclose(model.runner.detail(tile, (0, 0)), expected, atol=2e-6)


@pytest.mark.parametrize(("atoms", "scale", "count"), [(12, 3, 3), (8, 2, 4)])
def test_gradients_match_finite_differences(atoms, scale, count):
    random = np.random.default_rng(1)
    model = random_model(atoms, 3, scale, count)
    weights = model.parts()[1]
    tiles = random.random((5, 8 + 2 * CONTEXT, 48 + 2 * CONTEXT), np.float32)
    targets = random.random((5, 8, scale**2, 48), np.float32) / 10
    targets[0, :3] = np.nan

    def loss(**changed):
        results = [subpixels(replace(model, **changed), tile).transpose(1, 0, 2) for tile in tiles]
        return np.nansum((results - targets) ** 2) / 2

    value, gradients = loss_and_gradient(weights, tiles, targets)
    assert value == pytest.approx(loss(), rel=1e-4)
    for name, array in weights.items():
        step = 1e-4 * random.normal(size=array.shape)
        difference = (loss(**{name: array + step}) - loss(**{name: array - step})) / 2
        terms = gradients[name] * step
        assert terms.sum() == pytest.approx(difference, abs=0.01 * np.linalg.norm(terms))
