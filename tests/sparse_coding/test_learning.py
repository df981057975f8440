import numpy as np
import pytest
from scipy import sparse

from napari_sparse_sr.sparse import lasso, learn_dictionary
from napari_sparse_sr.sparse.bilevel import Coupling
from napari_sparse_sr.sparse.learning import fit_atoms, unit_rows


def planted(random, count=3000):
    atoms = unit_rows(random.normal(size=(24, 16)))
    codes = random.normal(size=(count, 24)) * (random.random((count, 24)) < 0.1)
    return (codes @ atoms).astype(np.float32), atoms


def test_learning_finds_planted_atoms():
    signals, atoms = planted(np.random.default_rng(0))
    learned = learn_dictionary(signals, 32, 0.1, steps=60)
    assert np.linalg.norm(learned, axis=1).max() < 1 + 1e-6
    assert np.abs(atoms @ learned.T).max(axis=1).min() > 0.95


def test_learning_needs_a_signal_for_each_atom():
    with pytest.raises(ValueError, match="too few"):
        learn_dictionary(np.eye(8)[:, :3], 4, 0.1)


def test_fitted_atoms_meet_the_conditions_of_the_constrained_minimum():
    random = np.random.default_rng(1)
    codes = random.normal(size=(400, 40)) * (random.random((400, 40)) < 0.2)
    codes[:, 7] = 0
    truth = random.normal(size=(40, 9)) * random.uniform(0.1, 0.6, (40, 1))
    signals, start = (codes @ truth).astype(np.float32), unit_rows(random.normal(size=(40, 9)))
    atoms = fit_atoms(sparse.csr_array(codes.astype(np.float32)), signals, start)
    lengths = np.linalg.norm(atoms, axis=1)
    on_sphere = lengths > 1 - 1e-5
    assert 5 < on_sphere.sum() < 35
    assert lengths.max() < 1 + 1e-6
    # What pulls an atom is zero inside the ball, and points straight out on its surface.
    pull = codes.T @ (signals - codes @ atoms)
    outward = np.maximum(np.sum(pull * atoms, axis=1), 0) * on_sphere
    np.testing.assert_allclose(pull, outward[:, None] * atoms, atol=0.01)
    np.testing.assert_allclose(atoms[7], start[7], atol=1e-7)


def coupling(gamma, count, dtype):
    random = np.random.default_rng(2)
    signals = unit_rows(random.normal(size=(count, 10)))
    targets = np.tanh(3 * signals @ random.normal(size=(10, 6))) / 3
    low, high = (unit_rows(random.normal(size=(20, length))).astype(dtype) for length in (10, 6))
    arrays = (signals, targets, random.uniform(0.5, 2, count))
    return Coupling(*(array.astype(dtype) for array in arrays), 0.1, gamma), low, high


def loss(problem, low, high):
    codes = lasso(problem.signals, low, problem.penalty)
    errors = problem.gamma * np.sum((codes @ high - problem.targets) ** 2, axis=1)
    errors += (1 - problem.gamma) * np.sum((codes @ low - problem.signals) ** 2, axis=1)
    return np.mean(problem.weights**2 * errors) / 2


@pytest.mark.parametrize("gamma", [0.3, 0.9, 1.0])
def test_implicit_gradient_matches_finite_differences(gamma):
    problem, low, high = coupling(gamma, 12, np.float64)
    expected = np.zeros_like(low)
    for index in np.ndindex(low.shape):
        nudge = np.zeros_like(low)
        nudge[index] = 1e-7
        expected[index] = (
            loss(problem, low + nudge, high) - loss(problem, low - nudge, high)
        ) / 2e-7
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(problem.gradient(low, high, np.arange(12)), expected, atol=1e-6)


@pytest.mark.parametrize("fixed_high", [False, True])
def test_descent_lowers_the_loss_within_the_unit_ball(fixed_high):
    problem, low, high = coupling(0.9, 1000, np.float32)
    *_, (done, total, new_low, new_high) = problem.descend(
        low, high, 3, fixed_high, np.random.default_rng(0)
    )
    assert done == total
    assert loss(problem, new_low, new_high) < 0.6 * loss(problem, low, new_high)
    assert max(np.linalg.norm(atoms, axis=1).max() for atoms in (new_low, new_high)) < 1 + 1e-6
    assert np.array_equal(new_high, high) == fixed_high
