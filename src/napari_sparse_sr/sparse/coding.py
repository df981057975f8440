"""What the solvers share: checking a problem, coding batches on threads, and Cholesky steps."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_sparse_sr.runtime.bits import magnitude_rank
from napari_sparse_sr.runtime.jit import inlined, kernel
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.runtime.threads import map_threads, scratch, single_threaded_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The solvers keep the Gram matrix, which takes 2 GB in float64 at this size.
MOST_ATOMS = 16384
_BATCH = 256


class Codes(NamedTuple):
    """A batch of codes: row `i` has `values[i, :counts[i]]` at `indices[i, :counts[i]]`."""

    indices: np.ndarray
    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def room(cls, rows: int, most: int, dtype: Any = np.float32) -> "Codes":
        """Work buffers of this thread for `rows` codes of at most `most` non-zeros."""
        return cls(
            scratch("code indices", (rows, most), np.int32),
            scratch("code values", (rows, most), dtype),
            scratch("code counts", (rows,), np.int32),
        )


#: `solve(signals, correlations, gram, codes)` fills `codes`; it may overwrite `correlations`.
BatchSolver = Callable[[np.ndarray, np.ndarray, np.ndarray, Codes], object]


def checked_problem(signals: Any, dictionary: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as finite C-contiguous matrices: float32 if both are, and float64 otherwise."""
    signals, atoms = _matrix("signals", signals), _matrix("dictionary", dictionary)
    if not (1 <= len(atoms) <= MOST_ATOMS and atoms.shape[1]):
        raise ValueError(f"The dictionary has shape {atoms.shape}; give 1 to {MOST_ATOMS} atoms.")
    if signals.shape[1] != atoms.shape[1]:
        raise ValueError(
            f"The signals have {signals.shape[1]} values but the atoms have {atoms.shape[1]}; "
            "give both as rows of the same length."
        )
    dtype = np.float32 if signals.dtype == atoms.dtype == np.float32 else np.float64
    for name, array in (("signals", signals), ("dictionary", atoms)):
        # Beyond this, sums of squares overflow.
        limit = float(np.finfo(dtype).max / atoms.shape[1]) ** 0.5
        if array.size and not -limit < float(array.min()) <= float(array.max()) < limit:
            raise ValueError(
                f"The {name} must be finite and below {limit:.0e}; remove or rescale such values."
            )
    return np.ascontiguousarray(signals, dtype), np.ascontiguousarray(atoms, dtype)


def _matrix(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The {name} must be a dense array of real numbers, not {array.dtype}.")
    if array.ndim not in (1, 2):
        raise ValueError(f"The {name} must be rows of a matrix; reshape it from {array.shape}.")
    return np.atleast_2d(array)


def code_in_batches(
    signals: np.ndarray,
    atoms: np.ndarray,
    solve: BatchSolver,
    most: int,
    progress: Progress | None = None,
) -> "csr_array":
    """The codes, with at most `most` non-zeros each, of a problem from `checked_problem`."""

    def code(batch: np.ndarray) -> Codes:
        correlations = scratch("correlations", (len(batch), len(atoms)), atoms.dtype)
        codes = Codes.room(len(batch), most, atoms.dtype)
        solve(batch, np.matmul(batch, atoms.T, out=correlations), gram, codes)
        return codes

    with single_threaded_blas():
        gram = atoms @ atoms.T
        return collect_codes(code, signals, len(atoms), progress)


def collect_codes(
    code: Callable[[np.ndarray], Codes],
    signals: np.ndarray,
    atoms: int,
    progress: Progress | None = None,
) -> "csr_array":
    """`code(batch)` for batches of `signals`, on all threads, as one array `atoms` wide."""
    from scipy.sparse import csr_array

    def packed(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _packed(code(signals[start : start + _BATCH]))

    batches = map_threads(packed, range(0, len(signals) or 1, _BATCH), progress, "Coding")
    values, indices, counts = (np.concatenate(part) for part in zip(*batches, strict=True))
    starts = np.zeros(len(counts) + 1, np.int32 if len(values) < 2**31 else np.int64)
    np.cumsum(counts, out=starts[1:])
    return csr_array((values, indices, starts), shape=(len(signals), atoms))


@kernel
def _packed(codes: Codes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The non-zero values, their indices in rising order, and how many each row has."""
    room = 0
    for count in codes.counts:
        room += count
    values, indices = np.empty(room, codes.values.dtype), np.empty(room, np.int32)
    counts, end = np.empty(len(codes.counts), np.int32), 0
    for row in range(len(counts)):
        start = end
        for i in range(codes.counts[row]):
            value, index, at = codes.values[row, i], codes.indices[row, i], end
            if value != 0:
                while at > start and indices[at - 1] > index:
                    values[at], indices[at] = values[at - 1], indices[at - 1]
                    at -= 1
                values[at], indices[at] = value, index
                end += 1
        counts[row] = end - start
    return values[:end], indices[:end], counts


@inlined
def first_largest(values: np.ndarray) -> int:
    """The first index of the largest magnitude."""
    top = magnitude_rank(values[0])
    for k in range(len(values)):
        top = max(top, magnitude_rank(values[k]))
    first = last = np.int32(len(values) - 1)
    for k in range(len(values)):
        first = min(first, np.int32(k) if magnitude_rank(values[k]) == top else last)
    return int(first)


# `factor` is the float64 lower Cholesky factor of the active atoms' Gram matrix. Its diagonal is
# kept inverted, so that solving needs no division.


@inlined
def extend_cholesky(
    factor: np.ndarray, gram: np.ndarray, active: np.ndarray, count: int, atom: int
) -> bool:
    """Add `atom` as `active[count]`, unless it lies in the span of those before it."""
    row, products = factor[count], gram[atom]
    remainder = np.float64(products[atom])
    for i in range(count):
        value = np.float64(products[active[i]])
        for j in range(i):
            value -= factor[i, j] * row[j]
        row[i] = value * factor[i, i]
        remainder -= row[i] * row[i]
    if not remainder > 16 * np.finfo(gram.dtype).eps * products[atom]:
        return False
    row[count] = 1 / np.sqrt(remainder)
    active[count] = atom
    return True


@inlined
def solve_lower(factor: np.ndarray, count: int, values: np.ndarray) -> None:
    """Replace `values[:count]` by the solution of `factor @ x = values`."""
    for i in range(count):
        value = values[i]
        for j in range(i):
            value -= factor[i, j] * values[j]
        values[i] = value * factor[i, i]


@inlined
def solve_upper(factor: np.ndarray, count: int, values: np.ndarray) -> None:
    """Replace `values[:count]` by the solution of `factor.T @ x = values`."""
    for i in range(count - 1, -1, -1):
        value = values[i] * factor[i, i]
        values[i] = value
        for j in range(i):
            values[j] -= factor[i, j] * value
