"""Coupled dictionary training (Algorithm 1): gradient descent through the lasso."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from napari_sparse_sr.runtime.jit import kernel
from napari_sparse_sr.runtime.progress import Progress, report
from napari_sparse_sr.runtime.threads import map_threads, single_threaded_blas
from napari_sparse_sr.sparse.coding import Codes, extend_cholesky, solve_lower, solve_upper
from napari_sparse_sr.sparse.lasso import lasso, lasso_batch
from napari_sparse_sr.sparse.learning import batches, fit_atoms, into_unit_ball

COUPLING = "Coupling the dictionaries"
_BATCH, _CHUNK = 1024, 256
# An atom's share of the gradient falls with the number of atoms, so the step grows with it.
_FIRST_STEP_EACH = 0.12
_SLOWING = 9  # the step falls as 1 / t, to a tenth at the end
_LEAST_STEPS = 32


class Coupling(NamedTuple):
    """Minimise the mean over pairs of `weight^2 L`, where `z` is the lasso code of `y` in `Dy`:

    `L = (gamma |z Dx - x|^2 + (1 - gamma) |z Dy - y|^2) / 2` (Eq. 10).
    """

    #: `y`, `x` and the weights, one pair in each row.
    signals: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    penalty: float
    gamma: float

    def gradient(self, low: np.ndarray, high: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The gradient of the mean loss of `rows` with respect to `low`, `Dy` (Eq. 12 to 18)."""

        def of_chunk(start: int) -> np.ndarray:
            chunk, total = rows[start : start + _CHUNK], np.zeros_like(low)
            signals, codes = self.signals[chunk], Codes.room(len(chunk), min(low.shape), low.dtype)
            lasso_batch(signals @ low.T, gram, self.penalty, codes)
            pairs = (signals, self.targets[chunk], self.weights[chunk])
            _add_gradients(*pairs, low, high, gram, codes, self.gamma, total)
            return total

        with single_threaded_blas():
            gram = low @ low.T
            return np.sum(map_threads(of_chunk, range(0, len(rows), _CHUNK)), axis=0) / len(rows)

    def best_high_atoms(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The `Dx` within the unit ball that has the least loss with `low` (Eq. 11)."""
        return self.high_atoms_for(lasso(self.signals, low, self.penalty), high)

    def high_atoms_for(self, codes: csr_array, high: np.ndarray) -> np.ndarray:
        """The same for given `codes`, which it uses up."""
        codes.data *= self.weights.repeat(np.diff(codes.indptr))
        return fit_atoms(codes, self.targets * self.weights[:, None], high)

    def descend(
        self,
        low: np.ndarray,
        high: np.ndarray,
        epochs: int,
        fixed_high: bool,
        random: np.random.Generator,
        progress: Progress | None = None,
    ) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Steps done, steps in all, `Dy` and `Dx`, after each pass of projected descent."""
        draws = batches(len(self.signals), _BATCH, random)
        steps = max(-(-len(self.signals) // _BATCH), _LEAST_STEPS)
        for step in range(epochs * steps):
            report(progress, COUPLING, step, epochs * steps)
            rate = _FIRST_STEP_EACH * len(low) / (1 + _SLOWING * step / (epochs * steps))
            low = into_unit_ball(low - rate * self.gradient(low, high, next(draws)))
            if (step + 1) % steps == 0:
                high = high if fixed_high else self.best_high_atoms(low, high)
                yield step + 1, epochs * steps, low, high


@kernel
def _add_gradients(
    signals: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    gram: np.ndarray,
    codes: Codes,
    gamma: float,
    total: np.ndarray,
) -> None:
    """With `A`, `B` the active atoms of `low`, `high`, and `r = z A - y`: solve
    `A A' b = gamma B (z B - x) + (1 - gamma) A r`, and add `((1 - gamma) z - b)' r - z' (b A)`.
    """
    most, real = codes.indices.shape[1], low.dtype.type
    factor, b = np.empty((most, most)), np.empty(most)
    low_error, moved = np.empty_like(low[0]), np.empty_like(low[0])
    high_error = np.empty_like(high[0])
    for row in range(len(signals)):
        count, active, z = codes.counts[row], codes.indices[row], codes.values[row]
        independent = True
        for i in range(count):
            independent = independent and extend_cholesky(factor, gram, active, i, active[i])
        if not independent:  # the code has no derivative here
            continue
        _combine(z, active, count, low, low_error)
        _combine(z, active, count, high, high_error)
        for k in range(len(low_error)):
            low_error[k] -= signals[row, k]
        for k in range(len(high_error)):
            high_error[k] -= targets[row, k]
        for i in range(count):
            b[i] = gamma * np.dot(high[active[i]], high_error)
            b[i] += (1 - gamma) * np.dot(low[active[i]], low_error)
        solve_lower(factor, count, b)
        solve_upper(factor, count, b)
        _combine(b, active, count, low, moved)
        for i in range(count):
            p = real(weights[row] ** 2 * ((1 - gamma) * z[i] - b[i]))
            q, out = real(weights[row] ** 2 * z[i]), total[active[i]]
            for k in range(len(out)):
                out[k] += p * low_error[k] - q * moved[k]


@kernel
def _combine(
    values: np.ndarray, active: np.ndarray, count: int, atoms: np.ndarray, out: np.ndarray
) -> None:
    out[:] = 0
    for i in range(count):
        value, atom = atoms.dtype.type(values[i]), atoms[active[i]]
        for k in range(len(out)):
            out[k] += value * atom[k]
