"""Sparse coding and dictionary updates. Signals and atoms are rows; nothing here knows images."""

from napari_sparse_sr.sparse.classifier import Classifier
from napari_sparse_sr.sparse.ksvd import customize_dictionary, ksvd, rank_gammas
from napari_sparse_sr.sparse.lasso import lasso
from napari_sparse_sr.sparse.learning import learn_dictionary
from napari_sparse_sr.sparse.omp import omp

__all__ = [
    "Classifier",
    "customize_dictionary",
    "ksvd",
    "lasso",
    "learn_dictionary",
    "omp",
    "rank_gammas",
]
