"""Convolutional LISTA: sparse recovery unrolled on the low-resolution grid."""

from napari_sparse_sr.models.convolutional.model import ConvolutionalModel

__all__ = ["ConvolutionalModel"]
