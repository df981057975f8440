import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from napari_sparse_sr import Cancelled
from napari_sparse_sr.runtime.threads import serial
from napari_sparse_sr.sparse import lasso


def violation(signals, atoms, penalty, codes):
    """How far the codes are from the optimality conditions, relative to the correlations."""
    signals, atoms, codes = (np.asarray(a, float) for a in (signals, atoms, codes.toarray()))
    left = (signals - codes @ atoms) @ atoms.T
    errors = np.where(codes == 0, np.abs(left) - penalty, np.abs(left - penalty * np.sign(codes)))
    return errors.max() / max(np.abs(signals @ atoms.T).max(), 1e-300)


def problem(seed=0, count=40, atoms=60, length=20):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, length)), random.normal(size=(atoms, length)) / length**0.5


@pytest.mark.parametrize("penalty", [0.02, 0.5])
def test_codes_match_scikit_learn(penalty):
    signals, atoms = problem(count=8)
    oracle = Lasso(penalty / 20, fit_intercept=False, tol=1e-13, max_iter=10**6)
    expected = oracle.fit(atoms.T, signals.T).coef_
    np.testing.assert_allclose(lasso(signals, atoms, penalty).toarray(), expected, atol=1e-7)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    atoms=st.integers(1, 70),
    length=st.integers(1, 24),
    penalty=st.sampled_from([0, 1e-3, 0.1, 1, 100]),
    kind=st.sampled_from(["plain", "duplicates", "near duplicates", "low rank", "ties", "lengths"]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_codes_are_optimal_for_awkward_dictionaries(seed, atoms, length, penalty, kind, dtype):
    signals, dictionary = problem(seed, 12, atoms, length)
    random = np.random.default_rng(seed)
    if kind.endswith("duplicates"):
        near = 1e-5 * random.normal(size=dictionary.shape) * (kind != "duplicates")
        dictionary = np.vstack([dictionary, dictionary + near, -dictionary, 0 * dictionary])
    elif kind == "low rank":
        dictionary = dictionary[:, :3] @ random.normal(size=(min(length, 3), length))
    elif kind == "ties":
        signals, dictionary = signals.round(), np.sign(dictionary.round(1))
    elif kind == "lengths":
        dictionary *= 10 ** random.uniform(-1, 1, (atoms, 1))
    signals, dictionary = signals.astype(dtype), dictionary.astype(dtype)
    codes = lasso(signals, dictionary, penalty)
    assert codes.dtype == dtype
    assert codes.has_canonical_format
    assert violation(signals, dictionary, penalty, codes) < (1e-3 if dtype == np.float32 else 1e-8)


def test_zero_signals_and_no_signals_give_empty_codes():
    _, atoms = problem()
    assert lasso(np.zeros((3, 20)), atoms, 0.0).nnz == 0
    assert lasso(np.ones((3, 20)), 0 * atoms, 0.1).nnz == 0
    assert lasso(np.zeros((0, 20)), atoms, 0.1).shape == (0, 60)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_codes_scale_with_signals_and_penalty(unit):
    signals, atoms = (array.astype(np.float32) for array in problem())
    scaled = lasso(signals * np.float32(unit), atoms, 0.3 * unit).toarray() / unit
    np.testing.assert_allclose(scaled, lasso(signals, atoms, 0.3).toarray(), atol=1e-3)


def test_threads_do_not_change_the_codes():
    signals, atoms = problem(count=1500)
    with serial():
        alone = lasso(signals, atoms, 0.5)
    assert (alone != lasso(signals, atoms, 0.5)).nnz == 0


def test_progress_can_cancel():
    def cancel(update):
        raise Cancelled

    with pytest.raises(Cancelled):
        lasso(*problem(), 0.1, progress=cancel)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)), np.ones((4, 5)), 0.1), "same length"),
        (([[np.nan, 1]], np.eye(2), 0.1), "finite"),
        ((np.eye(2), [[np.inf, 1]], 0.1), "finite"),
        ((np.eye(2), np.eye(2), -1), "penalty"),
        ((np.ones((2, 2, 2)), np.eye(2), 0.1), "reshape"),
        ((np.eye(2), np.ones((0, 2)), 0.1), "atoms"),
        ((np.eye(2) * 1j, np.eye(2), 0.1), "real numbers"),
    ],
)
def test_bad_problems_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lasso(*arguments)
