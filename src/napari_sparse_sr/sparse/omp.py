"""Order-recursive orthogonal matching pursuit, on the Gram matrix."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_sparse_sr.runtime.checks import number, whole_number
from napari_sparse_sr.runtime.jit import inlined, kernel
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.sparse.coding import (
    Codes,
    checked_problem,
    code_in_batches,
    first_largest,
    solve_upper,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# In units of the float type's precision: an atom with less of its squared length outside the span
# of the chosen ones counts as inside it, and a smaller step than this is rounding error.
_IN_SPAN = 128
_LEAST_STEP = 32


def omp(
    signals: Any,
    dictionary: Any,
    nonzeros: int | None = None,
    tolerance: float | None = None,
    *,
    progress: Progress | None = None,
) -> "csr_array":
    """Greedy codes `z` for `min |y - z D|^2` with few non-zeros.

    Each step adds the atom that leaves the least error once all chosen atoms are fitted again.
    Atoms may have any length; zero, duplicate and dependent ones are passed over.

    Parameters
    ----------
    signals : array, `(count, length)`
    dictionary : array, `(atoms, length)`
    nonzeros : int, optional
        The most atoms for a signal.
    tolerance : float, optional
        Stop once the squared error `|y - z D|^2` is at most this. Give either limit or both.
    progress : callable, optional
        Receives an `Update` now and then, and may raise `Cancelled`.

    Returns
    -------
    scipy.sparse.csr_array, `(count, atoms)`
        float32 if both inputs are, which is twice as fast, and float64 otherwise.

    Examples
    --------
    >>> omp([[3.0, 0.0, 1.0]], np.eye(3), nonzeros=1).toarray()
    array([[3., 0., 0.]])
    """
    signals, atoms = checked_problem(signals, dictionary)
    if nonzeros is None and tolerance is None:
        raise ValueError("OMP needs to know when to stop; give nonzeros, tolerance or both.")
    most = min(atoms.shape)
    if nonzeros is not None:
        most = min(most, whole_number("nonzeros", nonzeros))
    tolerance = 0.0 if tolerance is None else number("tolerance", tolerance)
    solve = functools.partial(omp_batch, tolerance=tolerance)
    return code_in_batches(signals, atoms, solve, most, progress)


def omp_batch(
    signals: np.ndarray,
    correlations: np.ndarray,
    gram: np.ndarray,
    codes: Codes,
    tolerance: float = 0.0,
) -> None:
    """Fill `codes`, whose width limits the non-zeros, on this thread; `correlations` is used up.

    `correlations` may have spare columns beyond the atoms.
    """
    _pursue(signals, correlations, gram, float(tolerance), *codes)


@kernel
def _pursue(
    signals: np.ndarray,
    correlations: np.ndarray,
    gram: np.ndarray,
    tolerance: float,
    indices: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    atoms, most, real = len(gram), indices.shape[1], gram.dtype.type
    precision = np.finfo(gram.dtype).eps
    lengths = np.empty(atoms, gram.dtype)
    for j in range(atoms):
        lengths[j] = gram[j, j]
    floors = lengths * real(_IN_SPAN * precision)
    outside = np.empty_like(lengths)  # each atom's squared length outside the chosen atoms' span
    scores = np.empty_like(lengths)
    basis = np.empty((most, atoms), gram.dtype)  # each atom along that span's orthonormal axes
    factor, weights = np.empty((most, most)), np.empty(most)

    for i in range(len(signals)):
        energy, count, products = _energy(signals[i]), 0, correlations[i]
        counts[i] = 0
        if energy <= max(tolerance, np.finfo(gram.dtype).tiny ** 2):
            continue
        # At unit length no square overflows, and the limits are relative.
        norm, error = np.sqrt(energy), 1.0
        shrink = real(1 / norm)
        for j in range(atoms):
            products[j] *= shrink
            outside[j] = lengths[j]
            scores[j] = _gain(products[j], lengths[j], floors[j])
        while True:
            best = first_largest(scores)
            if scores[best] <= (_LEAST_STEP * precision) ** 2:
                break
            inverse = 1 / np.sqrt(np.float64(outside[best]))
            for s in range(count):
                factor[count, s] = basis[s, best]
            factor[count, count], weights[count] = inverse, products[best] * inverse
            indices[i, count] = best
            error -= weights[count] ** 2
            count += 1
            if count == most or error * energy <= tolerance:
                break
            axis = _orthogonalise(basis, count - 1, gram[best], best)
            stretch, step = real(inverse), real(weights[count - 1])
            outside[best] = 0
            for j in range(atoms):
                along = axis[j] * stretch
                product, rest = products[j] - step * along, outside[j] - along * along
                axis[j], products[j], outside[j] = along, product, rest
                scores[j] = _gain(product, rest, floors[j])
        solve_upper(factor, count, weights)
        for s in range(count):
            values[i, s] = weights[s] * norm
        counts[i] = count


@inlined
def _energy(signal: np.ndarray) -> float:
    even = odd = 0.0
    for j in range(len(signal) // 2):
        even += np.float64(signal[2 * j]) ** 2
        odd += np.float64(signal[2 * j + 1]) ** 2
    return even + odd + len(signal) % 2 * np.float64(signal[-1]) ** 2


@inlined
def _gain(product: float, outside: float, floor: float) -> float:
    """How far the squared error falls if this atom is added."""
    gain = product * product / outside
    return gain if outside > floor else floor - floor


@inlined
def _orthogonalise(basis: np.ndarray, count: int, products: np.ndarray, atom: int) -> np.ndarray:
    """Make `basis[count]` the `products` of `atom`, less its part along the earlier axes."""
    axis = basis[count]
    if count % 2:
        first, a = basis[count - 1], basis[count - 1, atom]
        for j in range(len(axis)):
            axis[j] = products[j] - a * first[j]
    else:
        for j in range(len(axis)):
            axis[j] = products[j]
    for s in range(0, count - 1, 2):
        first, second, a, b = basis[s], basis[s + 1], basis[s, atom], basis[s + 1, atom]
        for j in range(len(axis)):
            axis[j] = axis[j] - a * first[j] - b * second[j]
    return axis
