import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.linear_model import Lasso, Ridge

from napari_sparse_sr import Cancelled
from napari_sparse_sr.sparse import customize_dictionary, ksvd, omp, rank_gammas
from napari_sparse_sr.sparse.ksvd import STRATEGIES
from napari_sparse_sr.sparse.ksvd_updates import closed_form_update, l1_update, rank_one_update
from napari_sparse_sr.sparse.learning import unit_rows


def planted(seed=0, count=200, noise=0.02, distance=0.08):
    """Signals made of three of 24 true atoms, those atoms, and a dictionary near them."""
    random = np.random.default_rng(seed)
    truth = unit_rows(random.normal(size=(24, 16)))
    near = unit_rows(truth + distance * random.normal(size=truth.shape))
    support = random.random((count, 24)).argsort(axis=1) < 3
    signals = (support * random.normal(size=support.shape)) @ truth
    return signals + noise * random.normal(size=signals.shape), truth, near


def objective(signals, codes, atoms, original, gamma, power=2):
    penalty = gamma * (np.abs(atoms - original) ** power).sum(axis=1)
    return ((signals - codes @ atoms) ** 2).sum() + penalty.sum()


def sweep_by_svd(signals, codes, original, gamma):
    atoms, codes = original.copy(), codes.toarray()
    for k, anchor in enumerate(original):
        users = np.flatnonzero(codes[:, k])
        codes[:, k] = 0
        errors = (signals - codes @ atoms)[users]
        top = np.linalg.svd(np.vstack([np.sqrt(gamma) * anchor, errors]))[2][0]
        size = top @ anchor if gamma else 1
        atoms[k], codes[users, k] = size * top, errors @ top / size
    return atoms, codes


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 80), st.sampled_from([0, 1e-6, 0.3, 30, 1e12]))
def test_the_objective_never_rises_in_an_update(seed, count, level):
    signals, atoms, original = planted(seed, count, noise=0.3, distance=1.0)
    gamma = level * np.random.default_rng(seed).uniform(0, 2, len(atoms))
    codes = omp(signals, atoms, 3)
    for _ in range(3):
        before = objective(signals, codes, atoms, original, gamma) * (1 + 1e-6) + 1e-9
        closed = closed_form_update(signals, codes, original, gamma)
        assert objective(signals, codes, closed, original, gamma) <= before
        sparse = l1_update(signals, codes, atoms, original, gamma)
        before_l1 = objective(signals, codes, atoms, original, gamma, 1) + 1e-9
        assert objective(signals, codes, sparse, original, gamma, 1) <= before_l1
        atoms, codes = rank_one_update(signals, codes, atoms, original, gamma)
        assert objective(signals, codes, atoms, original, gamma) <= before


@pytest.mark.parametrize(("dtype", "precision"), [(np.float32, 5e-3), (np.float64, 1e-6)])
def test_gamma_zero_gives_the_reconstruction_of_ksvd(dtype, precision):
    signals, _, original = (array.astype(dtype) for array in planted())
    codes = omp(signals, original, 3)
    atoms, updated = rank_one_update(signals, codes, original, original, 0.0)
    expected_atoms, expected_codes = sweep_by_svd(signals, codes, original, 0.0)
    np.testing.assert_allclose(updated @ atoms, expected_codes @ expected_atoms, atol=precision)
    customized = customize_dictionary(signals, original, 0, 3, iterations=1)
    np.testing.assert_allclose(customized, ksvd(signals, original, 3, iterations=1), atol=precision)


def test_the_rank_one_update_is_the_svd_of_the_stacked_matrix():
    signals, _, original = planted()
    codes = omp(signals, original, 3)
    atoms, updated = rank_one_update(signals, codes, original, original, 5.0)
    expected_atoms, expected_codes = sweep_by_svd(signals, codes, original, 5.0)
    np.testing.assert_allclose(atoms, expected_atoms, atol=1e-6)
    np.testing.assert_allclose(updated.toarray(), expected_codes, atol=1e-6)


def test_an_atom_square_to_its_original_stays_finite():
    signals, atoms, original = np.array([[0, 9.0]]), np.array([[0, 1.0]]), np.array([[1.0, 0]])
    atoms, codes = rank_one_update(signals, csr_array([[9.0]]), atoms, original, 1.0)
    np.testing.assert_allclose(codes @ atoms, signals)


def test_fixed_code_updates_are_ridge_and_lasso_regressions():
    signals, _, original = planted()
    codes = omp(signals, original, 3)
    data = codes.toarray(), signals - codes @ original
    ridge = Ridge(2.0, fit_intercept=False).fit(*data).coef_.T
    np.testing.assert_allclose(closed_form_update(signals, codes, original, 2.0), original + ridge)
    lasso = Lasso(1.5 / len(signals), fit_intercept=False, tol=1e-10).fit(*data).coef_.T
    correction = l1_update(signals, codes, original, original, 3.0) - original
    np.testing.assert_allclose(correction, lasso, atol=1e-5)
    assert 0 < np.count_nonzero(correction) < correction.size / 2


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_infinite_gamma_changes_nothing(strategy):
    signals, _, original = planted()
    assert (customize_dictionary(signals, original, np.inf, 3, strategy=strategy) == original).all()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_atom_has_its_own_confidence(strategy):
    signals, _, original = planted()
    gamma = np.where(np.arange(24) % 2, np.inf, 0.1)
    atoms = customize_dictionary(signals, original, gamma, 3, strategy=strategy)
    assert ((atoms == original).all(axis=1) == np.isinf(gamma)).all()


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("count", [0, 5])
def test_no_signal_leaves_the_atoms_as_they_are(strategy, count):
    original = planted()[2]
    atoms = customize_dictionary(np.zeros((count, 16)), original, 1, 3, strategy=strategy)
    assert (atoms == original).all()


@pytest.mark.parametrize(("strategy", "gamma"), [("c-ksvd", 1), ("closed-form", 1), ("l1", 0.3)])
def test_few_signals_customize_better_than_they_train(strategy, gamma):
    signals, truth, original = planted(count=40, noise=0.08)
    customized = customize_dictionary(signals, original, gamma, 3, strategy=strategy)
    distances = [
        np.linalg.norm(d - truth) for d in (customized, original, ksvd(signals, original, 3))
    ]
    assert np.argmin(distances) == 0


def test_gamma_scales_with_the_square_of_the_signals():
    signals, _, original = (array.astype(np.float32) for array in planted())
    scaled = customize_dictionary(signals * 2**40, original, 2.0**80, 3)
    np.testing.assert_allclose(scaled, customize_dictionary(signals, original, 1, 3), atol=1e-5)


def test_ksvd_finds_planted_atoms_even_from_duplicates():
    signals, truth, _ = planted(count=1500)
    atoms = ksvd(signals, np.tile(signals[:12], (2, 1)), 3, iterations=40)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    assert (np.abs(truth @ atoms.T).max(axis=1) > 0.99).sum() >= 20


def test_the_sparsest_gamma_wins_unless_the_original_is_right():
    signals, truth, near = planted(count=460)
    trials = rank_gammas(signals[:60], signals[60:], near, 0.02)
    assert np.isfinite(trials[0].gamma)
    assert trials[0].nonzeros == omp(signals[60:], trials[0].atoms, tolerance=0.02).nnz / 400
    assert trials[0].nonzeros == min(trial.nonzeros for trial in trials)
    unrelated = planted(seed=1)[0]
    assert rank_gammas(unrelated, signals, truth, 0.02, [0.1, 1])[0].gamma == np.inf


@pytest.mark.parametrize("gamma", [-1, np.nan, [1, 2], "auto"])
def test_a_bad_gamma_is_refused(gamma):
    signals, _, original = planted()
    with pytest.raises(ValueError, match="gamma must be"):
        customize_dictionary(signals, original, gamma, 3)


def test_progress_cancels():
    def cancel(update):
        raise Cancelled

    signals, _, original = planted()
    with pytest.raises(Cancelled):
        rank_gammas(signals, signals, original, 0.1, progress=cancel)
