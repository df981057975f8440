"""Section 6.3: improving a weak classifier of all 40 people from new samples alone."""

from dataclasses import replace

import numpy as np

from benchmarks.tables import print_table
from napari_sparse_sr import Degradation
from napari_sparse_sr.sparse import Classifier, ksvd

BINNING, REPEATS, SCORED_EACH = 6, 10, 3


def accuracies(features: np.ndarray, first: int, new: int, classes: int, seed: int) -> np.ndarray:
    """Percent right for each method and person; people below `classes` have new samples."""
    random = np.random.default_rng(seed)
    features = np.array([random.permutation(own) for own in random.permutation(features)])
    features -= features[:, :first].mean(axis=(0, 1))

    def labelled(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.vstack(part), np.arange(len(part)).repeat(part.shape[1])

    old, fresh = labelled(features[:, :first]), labelled(features[:classes, first : first + new])
    initial = Classifier.train(*old, atoms_per_class=1)
    classifiers = [
        initial,
        replace(initial, stack=ksvd(initial.stacked(*fresh), initial.stack, initial.nonzeros)),
        initial.enhanced(*fresh, np.full(len(initial.stack), first)),
        initial.enhanced(*fresh, first),
    ]
    signals, labels = labelled(features[:, -SCORED_EACH:])
    hits = np.array([one.predict(signals) == labels for one in classifiers])
    return 100 * hits.reshape(len(classifiers), len(features), -1).mean(axis=2)


def run(faces: np.ndarray) -> None:
    small = Degradation("bin").apply(faces, BINNING).reshape(*faces.shape[:2], -1)
    features = small - small.mean(axis=2, keepdims=True)

    def mean(first: int, new: int, classes: int = len(faces)) -> np.ndarray:
        return np.mean(
            [accuracies(features, first, new, classes, k) for k in range(REPEATS)], axis=0
        )

    methods = ["Initial", "LC-KSVD", "C-KSVD"]
    sizes = [(first, new) for first in (1, 2, 3) for new in (1, 2, 4)]
    print("\nEnhancing, percent right")
    rows = ([*size, *mean(*size).mean(axis=1)[:3]] for size in sizes)
    print_table(["First images each", "New images each", *methods], rows)
    half = mean(2, 4, len(faces) // 2)
    groups = {"With new images": half[:, :20], "Without": half[:, 20:], "All": half}
    print("\nEnhancing from half of the people (2 first and 4 new images each), percent right")
    rows = ([name, *group.mean(axis=1)] for name, group in groups.items())
    print_table(["People", *methods, "C-KSVD, others' atoms held"], rows)
