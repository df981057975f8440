import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_sparse_sr.sparse import omp


def problem(seed=0, count=12, length=16, atoms=37):
    random = np.random.default_rng(seed)
    lengths = 10 ** random.uniform(-2, 2, (atoms, 1))
    return random.normal(size=(count, length)), random.normal(size=(atoms, length)) * lengths


def errors(signals, codes, atoms):
    return ((signals - codes.astype(float) @ atoms) ** 2).sum(axis=1)


def forward_selection(signal, atoms, steps):
    def fit(support):
        code = np.zeros(len(atoms))
        code[support] = np.linalg.lstsq(atoms[support].T, signal)[0]
        return code

    chosen = []
    for _ in range(steps):
        others = [k for k in range(len(atoms)) if k not in chosen]
        chosen.append(min(others, key=lambda k: np.linalg.norm(signal - fit([*chosen, k]) @ atoms)))
    return fit(chosen)


@pytest.mark.parametrize(("dtype", "precision"), [(np.float32, 1e-3), (np.float64, 1e-9)])
def test_each_step_adds_the_atom_that_leaves_the_least_error(dtype, precision):
    signals, atoms = problem()
    codes = omp(signals.astype(dtype), atoms.astype(dtype), 5)
    expected = [forward_selection(signal, atoms, 5) for signal in signals]
    assert codes.dtype == dtype
    np.testing.assert_allclose(codes.toarray(), expected, rtol=precision)


def test_stops_at_the_first_code_within_the_tolerance():
    signals, atoms = problem()
    codes = omp(signals, atoms, tolerance=3.0)
    assert (errors(signals, codes, atoms) <= 3).all()
    for signal, count in zip(signals, np.diff(codes.indptr), strict=True):
        assert errors(signal, omp(signal, atoms, count - 1), atoms) > 3
    assert omp(signals, atoms, 2, 3.0).nnz == 2 * len(signals)
    assert omp(signals, atoms, tolerance=1e3).nnz == 0


def test_an_exactly_sparse_signal_gets_no_further_atoms():
    _, atoms = problem()
    assert omp(3 * atoms[4] / np.linalg.norm(atoms[4]), atoms, 6).indices.tolist() == [4]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from([np.float32, np.float64]))
def test_degenerate_dictionaries_give_the_projection_on_their_span(seed, rank, dtype):
    random = np.random.default_rng(seed)
    span = np.linalg.qr(random.normal(size=(9, 9)))[0][:rank]
    atoms = random.normal(size=(20, rank)) @ span
    atoms = np.vstack([np.zeros(9), atoms, atoms[:5], -2 * atoms[:5]]).astype(dtype)
    signals = np.vstack([np.zeros(9), random.normal(size=(6, 9))]).astype(dtype)
    codes = omp(signals, atoms, 100)
    assert codes[[0]].nnz == 0
    assert np.diff(codes.indptr).max() <= rank + 1
    np.testing.assert_allclose(codes @ atoms, signals @ span.T @ span, atol=5e-3)


@pytest.mark.parametrize("factor", [1e-25, 1e15])
def test_codes_follow_the_units_of_the_signals(factor):
    signals, atoms = (array.astype(np.float32) for array in problem())
    scaled = omp(signals * np.float32(factor), atoms, 4).toarray()
    np.testing.assert_allclose(scaled / factor, omp(signals, atoms, 4).toarray(), rtol=1e-3)


def test_batches_keep_their_order_and_may_be_empty():
    signals, atoms = problem(count=1300)
    np.testing.assert_allclose(
        omp(signals, atoms, 3).toarray()[1200:], omp(signals[1200:], atoms, 3).toarray()
    )
    assert omp(signals[:0], atoms, 3).shape == (0, len(atoms))


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({}, "when to stop"), ({"nonzeros": 0}, "nonzeros"), ({"tolerance": -1}, "tolerance")],
)
def test_bad_limits_are_refused(limits, cause):
    with pytest.raises(ValueError, match=cause):
        omp(*problem(), **limits)
