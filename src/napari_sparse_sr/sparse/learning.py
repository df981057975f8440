"""Standard sparse coding: learning a dictionary under an L1 penalty (Eq. 1), and its update."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_sparse_sr.runtime.checks import number, whole_number
from napari_sparse_sr.runtime.jit import kernel
from napari_sparse_sr.runtime.progress import Progress, report
from napari_sparse_sr.runtime.threads import single_threaded_blas
from napari_sparse_sr.sparse.coding import MOST_ATOMS, checked_problem
from napari_sparse_sr.sparse.lasso import lasso

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BATCH = 1024
# Batch `t` of `n` counts `(t / n) ** _FORGETTING`, because its codes came from older atoms.
_FORGETTING = 8


def learn_dictionary(
    signals: Any,
    atoms: int,
    penalty: float,
    *,
    steps: int = 200,
    seed: Any = 0,
    progress: Progress | None = None,
) -> np.ndarray:
    """The atoms `D`, at most one long, that minimise the sum of `1/2 |y - z D|^2 + penalty |z|_1`.

    Parameters
    ----------
    signals : array, `(count, length)`
        One signal `y` in each row.
    atoms : int
        How many atoms to learn.
    penalty : float
        The paper's lambda.
    steps : int
        How often to code a batch of 1024 signals and update the atoms.
    seed : int or numpy.random.Generator
        Decides the starting atoms and the batches.
    progress : callable, optional
        Receives an `Update` at each step, and may raise `Cancelled`.

    Returns
    -------
    array, `(atoms, length)`
    """
    signals = np.atleast_2d(signals)
    signals, _ = checked_problem(signals, np.ones((1, signals.shape[-1]), np.float32))
    atoms, steps = whole_number("atoms", atoms, 1, MOST_ATOMS), whole_number("steps", steps)
    penalty, random = number("penalty", penalty), np.random.default_rng(seed)
    usable = np.flatnonzero(np.einsum("ij,ij->i", signals, signals) > 0)
    if len(usable) < atoms:
        raise ValueError(
            f"{len(usable)} non-zero signals are too few for {atoms} atoms; give more."
        )

    def drawn(count: int) -> np.ndarray:
        return unit_rows(signals[random.choice(usable, count, replace=False)])

    dictionary = drawn(atoms)
    usage, pull = np.zeros((atoms, atoms), signals.dtype), np.zeros_like(dictionary)
    for step, rows in zip(range(steps), batches(len(signals), _BATCH, random), strict=False):
        report(progress, "Learning a dictionary", step, steps)
        kept = (step / (step + 1)) ** _FORGETTING
        usage *= kept
        pull *= kept
        batch = signals[rows]
        add_moments(lasso(batch, dictionary, penalty), batch, usage, pull)
        update_atoms(dictionary, usage, pull)
        if step % 16 == 15 and step < steps // 2:
            idle = usage.diagonal() == 0
            dictionary[idle] = drawn(idle.sum())
    return dictionary


def fit_atoms(codes: "csr_array", signals: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The atoms, at most one long, that minimise `|signals - codes @ atoms|^2` (Eq. 11).

    The search begins at `start`, where atoms that no code uses stay.
    """
    atoms = np.array(start, signals.dtype)
    usage, pull = np.zeros((len(atoms), len(atoms)), atoms.dtype), np.zeros_like(atoms)
    add_moments(codes, signals, usage, pull)
    for _ in range(200):
        before = atoms.copy()
        update_atoms(atoms, usage, pull)
        if np.abs(atoms - before).max() <= 1e-5 * np.abs(atoms).max():
            break
    return atoms


def batches(count: int, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches of at most `size` indices below `count`, reshuffled after each pass."""
    while True:
        yield from np.array_split(random.permutation(count), -(-count // size))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """`rows` scaled to length one; zero rows stay zero."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def into_unit_ball(rows: np.ndarray) -> np.ndarray:
    """`rows`, with those longer than one shortened to one."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def add_moments(
    codes: "csr_array", signals: np.ndarray, usage: np.ndarray, pull: np.ndarray
) -> None:
    """Add `codes.T @ codes` to `usage`, and `codes.T @ signals` to `pull`."""
    _add_moments(codes.indptr, codes.indices, codes.data, signals, usage, pull)


@kernel
def _add_moments(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    signals: np.ndarray,
    usage: np.ndarray,
    pull: np.ndarray,
) -> None:
    for row in range(len(signals)):
        for i in range(starts[row], starts[row + 1]):
            atom, value = indices[i], values[i]
            for j in range(starts[row], starts[row + 1]):
                usage[atom, indices[j]] += value * values[j]
            for k in range(signals.shape[1]):
                pull[atom, k] += value * signals[row, k]


def update_atoms(atoms: np.ndarray, usage: np.ndarray, pull: np.ndarray) -> None:
    """Move each atom in turn to its best place within the unit ball, given the others."""
    # BLAS finds what all the other atoms leave, so the kernel need only track a block's changes.
    with single_threaded_blas():
        for start in range(0, len(atoms), 32):
            block = slice(start, start + 32)
            _update_block(atoms, usage, pull[block] - usage[block] @ atoms, start)


@kernel
def _update_block(atoms: np.ndarray, usage: np.ndarray, left: np.ndarray, start: int) -> None:
    for i in range(len(left)):
        atom, change = atoms[start + i], left[i]
        if not usage[start + i, start + i] > 0:
            continue
        share, square = 1 / np.float64(usage[start + i, start + i]), 0.0
        for k in range(len(atom)):
            square += (atom[k] + change[k] * share) ** 2
        shrink = 1 / max(np.sqrt(square), 1.0)
        for k in range(len(atom)):
            moved = (atom[k] + change[k] * share) * shrink
            change[k], atom[k] = moved - atom[k], moved
        for j in range(i + 1, len(left)):
            overlap = usage[start + i, start + j]
            for k in range(len(atom)):
                left[j, k] -= overlap * change[k]
