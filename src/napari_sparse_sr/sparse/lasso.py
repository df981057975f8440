"""The exact lasso, by a dual active-set method (Goldfarb and Idnani's, on the Gram matrix).

The atom that most violates the optimality conditions grows while the active atoms give way so as
to stay optimal, and one whose coefficient reaches zero leaves. The objective falls at every step.
An atom in the span of the active ones simply replaces one of them, so no set is ever singular.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_sparse_sr.runtime.checks import number
from napari_sparse_sr.runtime.jit import inlined, kernel
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.sparse.coding import (
    Codes,
    checked_problem,
    code_in_batches,
    first_largest,
    solve_lower,
    solve_upper,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def lasso(
    signals: Any, dictionary: Any, penalty: float, *, progress: Progress | None = None
) -> "csr_array":
    """For each signal `y`, the code `z` that minimises `1/2 |y - z D|^2 + penalty |z|_1`.

    Parameters
    ----------
    signals : array, `(count, length)`
        One signal in each row.
    dictionary : array, `(atoms, length)`
        `D`. Atoms may have any length, and may be zero, repeated or dependent.
    penalty : float
        The paper's lambda.
    progress : callable, optional
        Receives an `Update` now and then, and may raise `Cancelled`.

    Returns
    -------
    scipy.sparse.csr_array, `(count, atoms)`
        Exact up to rounding: float32 if both arrays are, which is faster, and otherwise float64.
        At a penalty near zero, atoms that are dependent to within the square root of that
        precision can end the search early.

    Examples
    --------
    >>> lasso([[3.0, 0.5]], np.eye(2), 1.0).toarray()
    array([[2., 0.]])
    """
    signals, atoms = checked_problem(signals, dictionary)
    penalty = number("penalty", penalty)

    def solve(batch: np.ndarray, correlations: np.ndarray, gram: np.ndarray, codes: Codes) -> None:
        lasso_batch(correlations, gram, penalty, codes)

    return code_in_batches(signals, atoms, solve, min(atoms.shape), progress)


@kernel
def lasso_batch(correlations: np.ndarray, gram: np.ndarray, penalty: float, codes: Codes) -> None:
    """Fill `codes`, which need room for the dictionary's rank, from `signals @ atoms.T`."""
    most = codes.indices.shape[1]
    factor = np.empty((most + 1, most + 1))
    values, signs, shift = np.empty(most), np.empty(most), np.empty(most)
    left, lengths = np.empty(len(gram), gram.dtype), np.empty(len(gram))
    for k in range(len(gram)):
        lengths[k] = np.sqrt(gram[k, k])
    rounding = 2 * np.finfo(gram.dtype).eps
    for row in range(len(correlations)):
        start, active, count = correlations[row], codes.indices[row], 0
        largest = 0.0
        for step in range(50 * most + 100):  # only rounding could make it cycle
            _residual_correlations(start, gram, active, values, count, left)
            level, bulk = penalty, 0.0  # what the active atoms have, and the size of its terms
            for i in range(count):
                level = max(level, abs(left[active[i]]))
                bulk += abs(values[i]) * lengths[active[i]]
                left[active[i]] = 0
            atom = first_largest(left)
            correlation = np.float64(left[atom])
            if step == 0:
                largest = abs(correlation)
            if not abs(correlation) > level + rounding * (largest + bulk * lengths[atom]):
                break
            count, go_on = _enter(
                atom,
                correlation,
                penalty,
                gram,
                lengths,
                factor,
                active,
                values,
                signs,
                count,
                shift,
            )
            if not go_on:
                break
        for i in range(count):
            codes.values[row, i] = values[i] if values[i] * signs[i] > 0 else 0
        codes.counts[row] = count


@inlined
def _residual_correlations(
    start: np.ndarray,
    gram: np.ndarray,
    active: np.ndarray,
    values: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """`start - code @ gram`, afresh so that no error builds up, and four atoms at a time."""
    real = gram.dtype.type
    for k in range(len(out)):
        out[k] = start[k]
    for i in range(0, count - 3, 4):
        a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
        p, q, r, s = real(values[i]), real(values[i + 1]), real(values[i + 2]), real(values[i + 3])
        for k in range(len(out)):
            out[k] = out[k] - p * gram[a, k] - q * gram[b, k] - r * gram[c, k] - s * gram[d, k]
    for i in range(count - count % 4, count):
        a, p = active[i], real(values[i])
        for k in range(len(out)):
            out[k] -= p * gram[a, k]


@inlined
def _enter(
    atom: int,
    correlation: float,
    penalty: float,
    gram: np.ndarray,
    lengths: np.ndarray,
    factor: np.ndarray,
    active: np.ndarray,
    values: np.ndarray,
    signs: np.ndarray,
    count: int,
    shift: np.ndarray,
) -> tuple[int, bool]:
    """Grow `atom` until its correlation falls to `penalty`: the new count, and whether to go on."""
    excess, sign = abs(correlation) - penalty, np.sign(correlation)
    square, grown = np.float64(gram[atom, atom]), 0.0
    while True:
        for i in range(count):
            shift[i] = gram[atom, active[i]]
        solve_lower(factor, count, shift)
        outside = square  # the part of the atom that the active ones don't span
        for i in range(count):
            factor[count, i] = shift[i]
            outside -= shift[i] * shift[i]
        solve_upper(factor, count, shift)
        bulk = lengths[atom]
        for i in range(count):
            shift[i] *= sign
            bulk += abs(shift[i]) * lengths[active[i]]
        noise = np.finfo(gram.dtype).eps * bulk**2
        in_span, outside = outside <= noise or count == len(values), max(outside, noise)

        step, leaving = excess / outside, -1
        for i in range(count):
            if shift[i] * signs[i] > 0 and values[i] * signs[i] < step * abs(shift[i]):
                step, leaving = max(values[i] / shift[i], 0.0), i  # a tie can leave -1e-16
        if leaving < 0 and in_span and grown == 0:
            return count, False  # the excess is rounding error, and so are all smaller ones
        for i in range(count):
            values[i] -= step * shift[i]
        grown += step
        if leaving < 0:
            factor[count, count] = 1 / np.sqrt(outside)
            active[count], values[count], signs[count] = atom, sign * grown, sign
            return count + 1, True
        excess = max(excess - step * outside, 0.0)
        count -= 1
        for i in range(leaving, count):
            active[i], values[i], signs[i] = active[i + 1], values[i + 1], signs[i + 1]
        _shrink_cholesky(factor, leaving, count)


@inlined
def _shrink_cholesky(factor: np.ndarray, leaving: int, count: int) -> None:
    """Delete row `leaving`, so that `count` remain, and rotate `factor` back into a triangle."""
    for i in range(leaving, count):
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for i in range(leaving, count):
        a, b = factor[i, i], 1 / factor[i, i + 1]
        factor[i, i] = inverse = 1 / np.sqrt(a * a + b * b)
        cosine, sine = a * inverse, b * inverse
        for j in range(i + 1, count):
            u, v = factor[j, i], factor[j, i + 1]
            factor[j, i], factor[j, i + 1] = cosine * u + sine * v, cosine * v - sine * u
