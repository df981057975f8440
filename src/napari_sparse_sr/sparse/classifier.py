"""A label-consistent K-SVD classifier (Jiang, Lin and Davis), which C-KSVD can improve later."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from napari_sparse_sr.runtime.checks import number, whole_number
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.sparse.coding import checked_problem
from napari_sparse_sr.sparse.ksvd import customize_dictionary
from napari_sparse_sr.sparse.learning import unit_rows
from napari_sparse_sr.sparse.omp import omp


@dataclass(frozen=True, eq=False)
class Classifier:
    """LC-KSVD: `[Y, sqrt(a) Q, sqrt(b) H] ~ X [D, sqrt(a) A, sqrt(b) W]` with sparse `X`.

    `Y` holds the signals at unit length, `Q` marks the atoms of each signal's class, and `H` the
    class itself. A signal's class is the largest value of `x W`, for its code `x` over `D`.

    Attributes
    ----------
    stack : array
        `[D, sqrt(a) A, sqrt(b) W]`, one row for each atom.
    classes : array
        The labels, sorted. Each owns an equal run of atoms.
    nonzeros : int
    consistency, discrimination : float
        The weights `a` and `b`.

    Examples
    --------
    >>> classifier = Classifier.train([[1, 0.1], [0.1, 1]], ["wide", "tall"], nonzeros=1)
    >>> classifier.predict([[0.3, 2.0]]).tolist()
    ['tall']
    """

    stack: np.ndarray
    classes: np.ndarray
    nonzeros: int
    consistency: float
    discrimination: float

    @classmethod
    def train(
        cls,
        signals: Any,
        labels: Any,
        *,
        atoms_per_class: int = 2,
        nonzeros: int = 10,
        consistency: float = 0.1,
        discrimination: float = 0.1,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from `signals`, one in each row, and a label for each."""
        signals, labels = _labelled(signals, labels)
        each = whole_number("atoms_per_class", atoms_per_class)
        untrained = cls(
            np.empty((len(np.unique(labels)) * each, 0)),
            np.unique(labels),
            whole_number("nonzeros", nonzeros),
            number("consistency", consistency),
            number("discrimination", discrimination, 1e-6),
        )
        random = np.random.default_rng(seed)
        members = (random.permutation(np.flatnonzero(labels == one)) for one in untrained.classes)
        first = np.concatenate([np.resize(rows, each) for rows in members])
        start = unit_rows(untrained.stacked(signals[first], labels[first]))
        # Atoms that start equal could never part.
        start += random.normal(0, 0.01 / math.sqrt(start.shape[1]), start.shape)
        return replace(untrained, stack=start).enhanced(signals, labels, 0.0, progress=progress)

    def enhanced(
        self, signals: Any, labels: Any, gamma: Any = 1.0, *, progress: Progress | None = None
    ) -> Self:
        """The classifier after C-KSVD on new samples, which may lack some of the classes.

        `gamma` is the confidence in the present atoms, about the samples that each has seen. One
        number holds for the classes among `labels`, and the other classes' atoms stay as they
        are. An array gives each atom its own.
        """
        rows = self.stacked(signals, labels)
        if np.ndim(gamma) == 0:
            shown = np.isin(self.classes, labels).repeat(len(self.stack) // len(self.classes))
            gamma = np.where(shown, gamma, np.inf)
        stack = customize_dictionary(rows, self.stack, gamma, self.nonzeros, progress=progress)
        return replace(self, stack=stack)

    def predict(self, signals: Any) -> np.ndarray:
        """The label of each signal."""
        atoms = self.stack[:, : -len(self.stack) - len(self.classes)]
        codes = omp(signals, atoms, self.nonzeros)
        return self.classes[(codes @ self.stack[:, -len(self.classes) :]).argmax(axis=1)]

    def stacked(self, signals: Any, labels: Any) -> np.ndarray:
        """`[Y, sqrt(a) Q, sqrt(b) H]`, the rows that `stack` is to code."""
        signals, labels = _labelled(signals, labels)
        if not np.isin(labels, self.classes).all():
            raise ValueError("Some labels are new to this classifier; train one with all classes.")
        members = (labels[:, None] == self.classes).astype(signals.dtype)
        own_atoms = unit_rows(members.repeat(len(self.stack) // len(self.classes), axis=1))
        weighted = math.sqrt(self.consistency) * own_atoms, math.sqrt(self.discrimination) * members
        return np.hstack([unit_rows(signals), *weighted])


def _labelled(signals: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    labels = np.asarray(labels)
    if labels.size == 0 or labels.shape != np.shape(signals)[:1] or np.ndim(signals) != 2:
        raise ValueError("Give the signals as rows, at least one, and one label for each.")
    return checked_problem(signals, signals[:1])[0], labels
