"""Running a convolutional model on the vector kernels."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from napari_sparse_sr.imaging.selection import cover
from napari_sparse_sr.models.base import Runner
from napari_sparse_sr.models.convolutional.differences import with_rivals
from napari_sparse_sr.models.convolutional.kernels.features import (
    difference_taps,
    features_of,
    shifted,
    structure_gate,
)
from napari_sparse_sr.models.convolutional.kernels.filters import BAND, pack, transformed_size
from napari_sparse_sr.models.convolutional.kernels.forward import recover, ring_length
from napari_sparse_sr.models.convolutional.kernels.restraint import fade, raise_to_floor, take_back
from napari_sparse_sr.models.convolutional.model import ConvolutionalModel
from napari_sparse_sr.runtime.threads import scratch, thread_count
from napari_sparse_sr.runtime.vectors import WIDTH

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise

_MOST_WIDTH = 576


def packed_weights(weights: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    """A model's arrays, in the layouts that the kernels take."""
    synthesis = padded_synthesis(weights["synthesis"])
    packed = weights["analysis"].T, pack(weights["inhibition"]), pack(synthesis)
    return *map(np.ascontiguousarray, packed), with_rivals(weights["thresholds"])


def padded_synthesis(synthesis: np.ndarray) -> np.ndarray:
    """`synthesis` with zero filters added to make their number a multiple of four."""
    zeros = np.zeros((-len(synthesis) % 4, *synthesis.shape[1:]), np.float32)
    return np.concatenate([synthesis, zeros])


class VectorRunner(Runner):
    """The model in float32, streamed through the processor's vector registers."""

    def __init__(self, model: ConvolutionalModel) -> None:
        self._atoms, self._stages, self._margins = model.atoms, model.stages, model.margins
        self._scales, self._weights = model.scales[1:], packed_weights(model.parts()[1])
        self._model = model

    @property
    def tile_shape(self) -> tuple[int, int]:
        # Rows are streamed, so a wide tile costs little cache and has little rim.
        subpixels = math.prod(self._scales)
        height = 256 if subpixels <= 4 and thread_count() <= 4 else 128
        return height, (1056 if subpixels <= 16 else 288) - 2 * (
            self._stages + self._margins[1] + 1
        )

    def detail(
        self,
        tile: np.ndarray,
        origin: tuple[int, int],
        mask: np.ndarray | None = None,
        noise: "Noise | None" = None,
    ) -> np.ndarray:
        halo, rim, (down, across) = self._model.reach, self._stages, self._scales
        rows, columns = (length - 2 * halo for length in tile.shape)
        features = features_of(tile)
        boxes = [(slice(0, rows), slice(0, columns))]
        if self._model.skips:
            gate = structure_gate(features)
            boxes = cover(gate[rim : rim + rows, rim : rim + columns] > 0, rim + 4)
        detail = scratch("detail", (rows * down, columns * across))
        is_whole = boxes == [(slice(0, rows), slice(0, columns))]
        light = scratch("light", (2, rows, columns))
        if not is_whole:
            detail[...] = light[...] = 0
        for tall, wide in boxes:
            y, x = tall.start & -2, wide.start & -2
            place = detail[y * down : tall.stop * down, x * across : wide.stop * across]
            part = detail if is_whole else scratch("part of the detail", place.shape)
            self._recover(features, y, x, part)
            if self._model.skips:
                fade(gate, rim + y, rim + x, self._scales, part)
            if self._model.floor:
                raise_to_floor(tile, halo + y, halo + x, self._scales, part, light, (y, x))
            if not is_whole:
                place[...] = part
        if self._model.floor and boxes:
            take_back(light, self._margins, self._scales, detail)
        top, left = self._margins
        return detail[top * down : (rows - top) * down, left * across : (columns - left) * across]

    def for_integers(self) -> Runner:
        return self._narrow

    @cached_property
    def _narrow(self) -> Runner:
        from napari_sparse_sr.models.convolutional.narrow_runner import narrow_runner

        return narrow_runner(self._model) or self

    def _recover(self, features: np.ndarray, top: int, left: int, detail: np.ndarray) -> None:
        """Fill `detail` from the features at `(top, left)` on, in cache-sized columns."""
        atoms, stages, across = self._atoms, self._stages, self._scales[1]
        columns, subpixels = detail.shape[1] // across, self._weights[2].shape[-1]
        count = math.ceil(columns / (_MOST_WIDTH - 2 * stages))
        step = whole(columns / count + 2 * stages, WIDTH) - 2 * stages
        for x in range(0, columns, step):
            width = whole(min(step, columns - x) + 2 * stages, WIDTH)
            codes = scratch("codes", (ring_length(stages), atoms, width))
            transformed = scratch("transformed", (transformed_size(atoms, width),))
            codes[...] = transformed[...] = 0
            products = scratch("products", (6 * max(atoms, subpixels) * WIDTH,))
            buffers = codes, transformed, products, scratch("subpixels", (BAND, subpixels, width))
            own, span = shifted(features, top, left + x), (x, min(step, columns - x))
            recover(
                own,
                difference_taps(features.shape),
                self._weights,
                buffers,
                self._scales,
                span,
                detail,
            )


def whole(length: float, unit: int) -> int:
    """`length` rounded up to a multiple of `unit`."""
    return math.ceil(length / unit) * unit
