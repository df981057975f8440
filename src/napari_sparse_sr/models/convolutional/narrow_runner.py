"""Running a convolutional model in 16-bit integers, for results that are rounded anyway."""

from typing import TYPE_CHECKING

import numpy as np

from napari_sparse_sr.models.convolutional.kernels import narrow
from napari_sparse_sr.models.convolutional.kernels.features import (
    difference_taps,
    features_of,
    shifted,
)
from napari_sparse_sr.models.convolutional.model import ConvolutionalModel
from napari_sparse_sr.models.convolutional.quantised import PINWHEEL, probe, quantised
from napari_sparse_sr.models.convolutional.runner import VectorRunner, whole
from napari_sparse_sr.runtime.integers import AVAILABLE
from napari_sparse_sr.runtime.threads import scratch
from napari_sparse_sr.runtime.vectors import LANES

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise

# The mean and the largest error on the probe, in counts. A model beyond the first pair keeps to
# float32. One well within the second trades its spare precision for room for more contrast.
_MOST_ERRORS, _SMALL_ERRORS = (0.11, 1.0), (0.05, 0.6)
_MOST_ROOM = 8
# A 3x3 filter's first tap is one up and to the left of its centre.
_INPUTS = tuple((down, y - 1, x - 1) for down, y, x in PINWHEEL)


class NarrowRunner(VectorRunner):
    """Integers for as long as they hold the tile's contrast, and float32 for the rest of it."""

    def __init__(self, model: ConvolutionalModel, weights: narrow.Weights) -> None:
        super().__init__(model)
        self._integers = weights

    def for_integers(self) -> "NarrowRunner":
        return self

    def detail(
        self,
        tile: np.ndarray,
        origin: tuple[int, int],
        mask: np.ndarray | None = None,
        noise: "Noise | None" = None,
    ) -> np.ndarray:
        y, x = origin[0] % 2, origin[1] % 2
        if y or x:  # with Winograd's squares on one grid, all tiles round alike
            tile = np.pad(tile, ((y, 0), (x, 0)), "edge")
        return super().detail(tile, (0, 0))[y * self._scales[0] :, x * self._scales[1] :]

    def _recover(self, features: np.ndarray, top: int, left: int, detail: np.ndarray) -> None:
        done = self.recover_narrowly(shifted(features, top, left), detail)
        if len(rest := detail[done * self._scales[0] :]):
            super()._recover(features, top + done, left, rest)

    def recover_narrowly(self, features: np.ndarray, detail: np.ndarray) -> int:
        """Fill `detail` until something saturates, and say for how many input rows it was done."""
        atoms, stages, (down, across) = self._atoms, self._stages, self._scales
        columns = detail.shape[1] // across
        strip = whole((columns + 2 * stages + 2) / LANES, narrow.CHUNK)
        shapes = (
            (stages + 2, atoms // 2, whole(strip + 2, LANES), 2),
            (stages + 2, whole(strip + stages, LANES), 3),
            (atoms // 2, 4, 8),
            (4, narrow.BLOCK, narrow.CHUNK),
            (2 * down, whole(strip * across, LANES)),
        )
        places = np.add.outer(np.arange(strip + 2 * stages), strip * np.arange(LANES))
        arrays = [scratch(f"narrow {n}", (*one, LANES), np.int32) for n, one in enumerate(shapes)]
        line = scratch("narrow line", ((2 * strip * across + stages + LANES) * LANES,), np.int32)
        wanted = -(places < columns + 2 * stages).astype(np.int32)
        buffers = narrow.Buffers._make([*arrays, line, wanted])
        inputs = difference_taps(features.shape, _INPUTS)
        return narrow.recover(
            features, inputs, self._integers, buffers, strip, self._scales, detail
        )


def narrow_runner(model: ConvolutionalModel) -> NarrowRunner | None:
    """The model's runner in integers, if it has one that agrees with the reference."""
    found = quantised(model) if AVAILABLE else None
    if found is None:
        return None
    weights, expected = found
    runner, detail = NarrowRunner(model, weights), np.empty(expected.shape, np.float32)
    if runner.recover_narrowly(features_of(probe(model.reach)), detail) * model.scales[1] < len(
        detail
    ):
        return None
    errors = np.abs(detail - expected)
    measured = np.array([errors.mean(), errors.max()])
    if not (measured < _MOST_ERRORS).all():
        return None
    room = 1
    while room < _MOST_ROOM and (2 * room * measured < _SMALL_ERRORS).all():
        room *= 2
    return NarrowRunner(
        model, weights._replace(gain=weights.gain / room, units=weights.units * room)
    )
