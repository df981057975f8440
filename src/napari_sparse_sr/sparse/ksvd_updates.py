"""One dictionary update for `|Y - X D|^2 + gamma |D - D0|^2`, given the codes' support.

`Y` is `signals`, `X` is `codes`, `D` is `atoms` and `D0` is `original`. `gamma` is one number or
one for each atom, from zero to infinity. No update raises its objective.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_sparse_sr.runtime.jit import kernel
from napari_sparse_sr.runtime.threads import single_threaded_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_POWER_STEPS = 200
# An atom that turns square to its original would shrink to nothing, and its codes would explode.
_LEAST_LENGTH = 1e-3
_MOST_L1_SWEEPS = 50
_L1_SETTLED = 1e-5


def rank_one_update(
    signals: np.ndarray, codes: "csr_array", atoms: np.ndarray, original: np.ndarray, gamma: Any
) -> tuple[np.ndarray, "csr_array"]:
    """C-KSVD's update (Theorem 8): each atom in turn, together with its non-zero codes.

    At `gamma = 0` it is K-SVD's, with atoms of unit length. Unused atoms return to `original`.
    """
    atoms = np.array(atoms, signals.dtype, order="C")
    residual = np.ascontiguousarray(signals - codes @ atoms, signals.dtype)
    by_atom = codes.tocsc().astype(signals.dtype)
    users, starts = by_atom.indices.astype(np.intp), by_atom.indptr.astype(np.intp)
    anchors = np.array(original, signals.dtype, order="C")
    with single_threaded_blas():
        _sweep(residual, atoms, anchors, _each(gamma, atoms), starts, users, by_atom.data)
    return atoms, by_atom.tocsr()


def closed_form_update(
    signals: np.ndarray, codes: "csr_array", original: np.ndarray, gamma: Any
) -> np.ndarray:
    """The general strategy's update, `D0 + (X'X + gamma I)^-1 X' (Y - X D0)`, for fixed codes."""
    gram, pull, gammas, free = _normal_equations(signals, codes, original, gamma)
    # At gamma = 0, atoms that are only ever used together leave the system singular.
    ridge = gammas + 1e-10 * gram.diagonal()
    atoms = original.copy()
    with single_threaded_blas():
        atoms[free] += np.linalg.solve(gram + np.diag(ridge), pull)
    return atoms


def l1_update(
    signals: np.ndarray, codes: "csr_array", atoms: np.ndarray, original: np.ndarray, gamma: Any
) -> np.ndarray:
    """The update under `gamma |D - D0|_1` for fixed codes, by coordinate descent from `atoms`.

    Most of the correction is exactly zero, so that it is small to store.
    """
    gram, pull, gammas, free = _normal_equations(signals, codes, original, gamma)
    correction = (atoms[free] - original[free]).astype(float)
    with single_threaded_blas():
        _descend(gram, pull, gammas / 2, correction)
    updated = original.copy()
    updated[free] += correction
    return updated


def _each(gamma: Any, atoms: np.ndarray) -> np.ndarray:
    return np.array(np.broadcast_to(gamma, len(atoms)), float)


def _normal_equations(
    signals: np.ndarray, codes: "csr_array", original: np.ndarray, gamma: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`X'X`, `X' (Y - X D0)` and `gamma` for the atoms that can move, and which those are."""
    gammas, wide = _each(gamma, original), codes.astype(float)
    gram = (wide.T @ wide).toarray()
    pull = wide.T @ (signals - codes @ original)
    free = np.flatnonzero(np.isfinite(gammas) & (gram.diagonal() > 0))
    return np.ascontiguousarray(gram[np.ix_(free, free)]), pull[free], gammas[free], free


@kernel
def _sweep(
    residual: np.ndarray,
    atoms: np.ndarray,
    original: np.ndarray,
    gammas: np.ndarray,
    starts: np.ndarray,
    users: np.ndarray,
    values: np.ndarray,
) -> None:
    length, busiest = atoms.shape[1], 0
    for k in range(len(atoms)):
        busiest = max(busiest, starts[k + 1] - starts[k])
    room = np.empty((busiest, length), atoms.dtype)
    for k in range(len(atoms)):
        rows, codes = users[starts[k] : starts[k + 1]], values[starts[k] : starts[k + 1]]
        atom, anchor, errors = atoms[k], original[k], room[: len(rows)]
        for i in range(len(rows)):
            error, left, code = errors[i], residual[rows[i]], codes[i]
            for j in range(length):
                error[j] = left[j] + code * atom[j]
        if len(rows) == 0 or np.isinf(gammas[k]):
            for j in range(length):
                atom[j] = anchor[j]
        else:
            _turn_to_top_singular_vector(atom, errors, anchor, gammas[k])
            along = np.dot(atom, anchor)
            least = _LEAST_LENGTH * np.sqrt(np.dot(anchor, anchor))
            size = np.copysign(max(abs(along), least) if gammas[k] > 0 else 1.0, along)
            for j in range(length):
                atom[j] *= size
        square = np.dot(atom, atom)
        for i in range(len(rows)):
            error, left = errors[i], residual[rows[i]]
            code = codes[i] = np.dot(error, atom) / square if square > 0 else square
            for j in range(length):
                left[j] = error[j] - code * atom[j]


@kernel
def _turn_to_top_singular_vector(
    vector: np.ndarray, errors: np.ndarray, anchor: np.ndarray, gamma: float
) -> None:
    """Power iteration on `gamma d0 d0' + E'E`. From the present atom, every step is a descent."""
    settled = 8 * np.finfo(vector.dtype).eps
    image = np.empty(len(vector))
    for _ in range(_MOST_POWER_STEPS):
        pulled, held = np.dot(np.dot(errors, vector), errors), np.dot(anchor, vector)
        square = change = 0.0
        for j in range(len(vector)):
            image[j] = pulled[j] / (1 + gamma) + gamma / (1 + gamma) * held * anchor[j]
            square += image[j] ** 2
        if square == 0:
            return
        for j in range(len(vector)):
            value = image[j] / np.sqrt(square)
            change += (value - vector[j]) ** 2
            vector[j] = value
        if change < settled:
            return


@kernel
def _descend(
    gram: np.ndarray, pull: np.ndarray, thresholds: np.ndarray, correction: np.ndarray
) -> None:
    for _ in range(_MOST_L1_SWEEPS):
        change = largest = 0.0
        for k in range(len(gram)):
            explained = np.dot(gram[k], correction)
            for j in range(correction.shape[1]):
                wanted = pull[k, j] - explained[j] + gram[k, k] * correction[k, j]
                value = np.copysign(max(abs(wanted) - thresholds[k], 0.0), wanted) / gram[k, k]
                change = max(change, abs(value - correction[k, j]))
                largest = max(largest, abs(value))
                correction[k, j] = value
        if change <= _L1_SETTLED * largest:
            return
