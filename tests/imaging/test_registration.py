import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from napari_sparse_sr import Degradation, Placement
from napari_sparse_sr.arrays.axes import Layout
from napari_sparse_sr.imaging.registration import MismatchError, register_pair, usable_pixels
from napari_sparse_sr.training.data.regions import registered_planes


def scene(shape, step=1.0, corner=(0, 0), seed=0):
    """A sum of waves, evaluated at pixels `step` wide whose outer corner is at `corner`."""
    random = np.random.default_rng(seed)
    y, x = ((np.arange(n) + 0.5) * step + at for n, at in zip(shape, corner, strict=True))
    down, across = random.normal(0, 0.35, (2, 150))
    phases = np.exp(2j * np.pi * random.random(150))
    return 100 + (np.exp(1j * np.outer(y, down)) * phases @ np.exp(1j * np.outer(across, x))).real


@pytest.mark.parametrize(
    "degradation", [Degradation(), Degradation("point"), Degradation("bin", blur=2, noise=1)]
)
@pytest.mark.parametrize("scale", [2, 3])
def test_an_aligned_pair_comes_through_unchanged(degradation, scale):
    high = scene((151, 140), 0.5).astype(np.float32)
    low = degradation.apply(high, scale)
    pair = register_pair(high, low, scale)
    np.testing.assert_array_equal(pair.low, low)
    np.testing.assert_array_equal(pair.high, high[: scale * len(low), : scale * low.shape[1]])
    assert pair[2:] == ((0, 0), (1,), (0,), (0, 0))


@pytest.mark.parametrize("stated_ratio", [2.37, 2.42])
def test_a_drifted_field_at_another_gain_lands_on_the_overview(stated_ratio):
    overview = scene((200, 180))
    high = 0.25 * scene((170, 150), 1 / 2.37, (60.3, 41.6)) + 7
    pair = register_pair(high, overview, 2, Placement(stated_ratio, (64, 36)))
    np.testing.assert_array_equal(pair.low, overview[61:132, 42:104])
    np.testing.assert_allclose(pair.high, scene((142, 124), 0.5, (61, 42)), atol=1.0)
    assert pair.origin == (61, 42)
    assert pair.gain[0] == pytest.approx(4, rel=0.02)
    if stated_ratio == 2.37:
        assert pair.shift == pytest.approx((-3.7, 5.6), abs=0.03)


def test_blur_in_the_overview_is_not_taken_for_a_lower_gain():
    high = scene((200, 200), 0.5)
    pair = register_pair(high, 3 * Degradation("bin", blur=2).apply(high, 2), 2)
    assert pair.gain[0] == pytest.approx(3, rel=0.03)


def test_only_the_neighbourhood_of_the_field_is_read():
    overview, read = scene((640, 640)), []

    def spy(block):
        read.append(block.size)
        return block

    lazy = da.from_array(overview, 64).map_blocks(spy, meta=np.empty((0, 0)))
    high = scene((100, 100), 0.5, (300, 400))
    pair = register_pair(da.from_array(high), lazy, 2, Placement(2, (301, 398)))
    np.testing.assert_array_equal(pair.high, high)
    assert sum(read) < overview.size / 10


def test_a_masked_pair_of_huge_stacks_is_read_only_where_it_overlaps():
    high = da.ones((1, 100_000, 100_000), chunks=2000)
    high[0, :200, :200] = scene((200, 200), 0.5)
    mask, low = da.ones(high.shape, dtype=bool, chunks=2000), scene((64, 64))[None]
    mask[:, :40] = False
    planes = (high, low, Layout.of(high.shape), [(0, 0, 0)], mask, 2, Placement(2))
    ((truth, _),) = registered_planes(0, *planes)
    assert np.isnan(truth[:40]).all()
    np.testing.assert_allclose(truth[50:], scene((128, 128), 0.5)[50:])


def test_a_field_may_hang_over_the_edge():
    high = scene((160, 160), 0.5, (-20, 30))
    pair = register_pair(high, scene((90, 90)), 2, Placement(2, (-19, 31)))
    np.testing.assert_array_equal(pair.high, high[40:, :120])


def test_colours_share_the_shift_and_have_their_own_gains():
    high = np.dstack([scene((120, 120), 0.5, (1.25, 0), seed) for seed in range(3)])
    low = np.dstack([scene((60, 60), seed=seed) for seed in range(3)]) * [1, 1.3, 1.6]
    pair = register_pair(high, low, 2)
    assert pair.shift == pytest.approx((1.25, 0), abs=0.03)
    assert pair.gain == pytest.approx((1, 1.3, 1.6), rel=0.03)


def test_saturated_and_missing_pixels_become_nan():
    high, low = np.minimum(scene((160, 160), 0.5), 118), scene((80, 80))
    high[50, 60], low[10, 10] = np.inf, np.nan
    pair = register_pair(high, low, 2)
    np.testing.assert_array_equal(pair.high, np.where(high >= 118, np.nan, high))
    np.testing.assert_array_equal(pair.low, low)


def test_saturation_is_a_pile_up_at_the_highest_value():
    counts = np.random.default_rng(0).normal(3000, 500, (100, 100)).astype(np.uint16)
    assert not np.isnan(usable_pixels(counts)).any()
    assert (np.isnan(usable_pixels(counts.clip(0, 4095))) == (counts >= 4095)).all()
    assert not np.isnan(usable_pixels(np.full((9, 9), 255, np.uint8))).any()


HIGH = scene((200, 200), 0.5)


@pytest.mark.parametrize(
    ("low", "placement", "cause"),
    [
        (scene((100, 100), seed=1), None, "same structures"),
        (-scene((100, 100)), None, "same structures"),
        (ndimage.rotate(scene((100, 100)), 2, reshape=False, mode="reflect"), None, "rotated"),
        (np.ones((100, 100)), None, "flat"),
        (np.full((100, 100), np.nan), None, "not finite"),
        (scene((100, 70)), None, "same field"),
        (scene((160, 160)), None, "times finer"),
        (scene((100, 100)), Placement(2, (500, 0)), "share less"),
        (np.ones((100, 100, 3)), None, "same channels"),
    ],
)
def test_what_does_not_match_is_refused(low, placement, cause):
    with pytest.raises(MismatchError, match=cause):
        register_pair(HIGH, low, 2, placement)


def test_a_placement_follows_from_the_map_between_pixel_centres():
    matrix = np.array([[0.5, 0, 9.75], [0, 0.25, -0.375], [0, 0, 1]])
    assert Placement.from_matrix(matrix) == Placement((2, 4), (10, 0))
    for turned in (matrix[[1, 0, 2]], matrix * [-1, 1, 1]):
        with pytest.raises(MismatchError, match="rotated"):
            Placement.from_matrix(turned)


@pytest.mark.parametrize("scale", [1, 2])
def test_a_truth_out_of_focus_is_refused(scale):
    sharp = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(192, 192)), 1)
    low = Degradation("point", noise=0.01).apply(sharp, scale)
    register_pair(sharp, low, scale)
    with pytest.raises(ValueError, match="blurrier"):
        register_pair(ndimage.gaussian_filter(sharp, 2.5), low, scale)
