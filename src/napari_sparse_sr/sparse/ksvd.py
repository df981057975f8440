"""K-SVD, and customizing a dictionary to new signals (Ye et al., 2016)."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_sparse_sr.runtime.checks import choice, whole_number
from napari_sparse_sr.runtime.progress import Progress, report
from napari_sparse_sr.sparse.coding import checked_problem
from napari_sparse_sr.sparse.ksvd_updates import closed_form_update, l1_update, rank_one_update
from napari_sparse_sr.sparse.learning import unit_rows
from napari_sparse_sr.sparse.omp import omp

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STRATEGIES = ("c-ksvd", "closed-form", "l1")
#: Values of gamma worth trying, for signals whose mean squared length is one; strongest first.
GAMMAS = (256.0, 64.0, 16.0, 4.0, 1.0, 0.25)

#: `coder(signals, atoms)` gives the signals' codes.
Coder = Callable[[np.ndarray, np.ndarray], "csr_array"]

_DUPLICATE = 0.99


def ksvd(
    signals: Any,
    dictionary: Any,
    nonzeros: int | None = None,
    tolerance: float | None = None,
    *,
    iterations: int = 10,
    progress: Progress | None = None,
) -> np.ndarray:
    """Learn unit atoms `D` for `min |Y - X D|^2` with sparse rows in `X`, from `dictionary`.

    Each iteration codes by `omp` with `nonzeros` and `tolerance`, and updates the atoms one by
    one. Between iterations, the worst coded signals replace unused and duplicate atoms.

    Returns
    -------
    array, `(atoms, length)`
    """
    signals, atoms = checked_problem(signals, dictionary)
    atoms, unit = unit_rows(atoms), typical_length(signals)
    scaled = signals / unit
    for done in range(whole_number("iterations", iterations)):
        report(progress, "K-SVD", done, iterations)
        codes = omp(signals, atoms, nonzeros, tolerance) / unit
        atoms, codes = rank_one_update(scaled, codes, atoms, atoms, 0.0)
        if done + 1 < iterations:
            _replace_idle_atoms(scaled, codes, atoms)
    return atoms


def customize_dictionary(
    signals: Any,
    dictionary: Any,
    gamma: Any,
    nonzeros: int | None = None,
    tolerance: float | None = None,
    *,
    strategy: str = "c-ksvd",
    iterations: int = 10,
    coder: Coder | None = None,
    progress: Progress | None = None,
) -> np.ndarray:
    """Atoms `D` near `dictionary` (`D0`) for `min |Y - X D|^2 + gamma |D - D0|^2`, `X` sparse.

    Parameters
    ----------
    signals : array, `(count, length)`
    dictionary : array, `(atoms, length)`
    gamma : float, or one for each atom
        The confidence in `dictionary`, in the signals' units squared. Zero learns freely, and
        infinity changes nothing.
    nonzeros, tolerance
        When `omp` stops.
    strategy : {"c-ksvd", "closed-form", "l1"}
        Update each atom with its codes (Algorithm 9), or all atoms for fixed codes (Section 5.1),
        or the latter under `gamma |D - D0|_1`, which leaves most values as they were.
    iterations : int
    coder : callable, optional
        `coder(signals, atoms)` gives the codes, in place of `omp`.
    progress : callable, optional

    Returns
    -------
    array, `(atoms, length)`
        The atoms are not of unit length.
    """
    signals, original = checked_problem(signals, dictionary)
    choice("strategy", strategy, STRATEGIES)
    atoms, unit = original, typical_length(signals)
    scaled, gammas = signals / unit, checked_gamma(gamma, len(original)) / unit**2
    for done in range(whole_number("iterations", iterations)):
        report(progress, "Customizing", done, iterations)
        codes = coder(signals, atoms) if coder else omp(signals, atoms, nonzeros, tolerance)
        if strategy == "c-ksvd":
            atoms, _ = rank_one_update(scaled, codes / unit, atoms, original, gammas)
        elif strategy == "closed-form":
            atoms = closed_form_update(scaled, codes / unit, original, gammas)
        else:
            atoms = l1_update(scaled, codes / unit, atoms, original, gammas)
    return atoms


class Trial(NamedTuple):
    """A dictionary customized at `gamma`, and the mean non-zeros that it needs."""

    gamma: float
    nonzeros: float
    atoms: np.ndarray


def rank_gammas(
    signals: Any,
    held_out: Any,
    dictionary: Any,
    tolerance: float,
    gammas: Sequence[float] | None = None,
    *,
    iterations: int = 10,
    progress: Progress | None = None,
) -> list[Trial]:
    """C-KSVD at several gammas, ranked by the non-zeros that code `held_out` within `tolerance`.

    The first trial is the paper's choice for denoising. The unchanged dictionary takes part, with
    an infinite gamma. By default `gammas` are `GAMMAS`, scaled to the signals.
    """
    signals, original = checked_problem(signals, dictionary)
    if gammas is None:
        gammas = [gamma * typical_length(signals) ** 2 for gamma in GAMMAS]

    def trial(gamma: float, atoms: np.ndarray) -> Trial:
        codes = omp(held_out, atoms, tolerance=tolerance)
        return Trial(gamma, codes.nnz / max(codes.shape[0], 1), atoms)

    def relay(_: object) -> None:
        report(progress, "Trying strengths", len(trials) - 1, len(gammas))

    trials = [trial(math.inf, original)]
    for gamma in gammas:
        atoms = customize_dictionary(
            signals, original, gamma, None, tolerance, iterations=iterations, progress=relay
        )
        trials.append(trial(gamma, atoms))
    return sorted(trials, key=lambda one: one.nonzeros)


def checked_gamma(gamma: Any, atoms: int, name: str = "gamma") -> np.ndarray:
    """One non-negative, perhaps infinite, float for each atom."""
    gammas = np.asarray(gamma)
    if gammas.dtype.kind not in "iuf" or gammas.shape not in ((), (atoms,)):
        raise ValueError(f"{name} must be a number, or one for each of the {atoms} atoms.")
    if not (gammas >= 0).all():
        raise ValueError(f"{name} must be zero or more; infinity keeps an atom as it is.")
    return np.broadcast_to(gammas, atoms).astype(float)


def typical_length(signals: np.ndarray) -> float:
    """The root mean square of the signals' lengths, or one if that is zero."""
    energy = np.einsum("ij,ij->i", signals, signals).sum(dtype=float)
    return math.sqrt(energy / len(signals)) if energy > 0 else 1.0


def _replace_idle_atoms(signals: np.ndarray, codes: "csr_array", atoms: np.ndarray) -> None:
    unused = np.bincount(codes.indices, minlength=len(atoms)) == 0
    duplicate = np.tril(np.abs(atoms @ atoms.T) > _DUPLICATE, -1).any(axis=1)
    idle = np.flatnonzero(unused | duplicate)
    if len(idle):
        errors = np.linalg.norm(signals - codes @ atoms, axis=1)
        worst = np.argsort(-errors, kind="stable")[: min(len(idle), np.count_nonzero(errors))]
        atoms[idle[: len(worst)]] = unit_rows(signals[worst])
