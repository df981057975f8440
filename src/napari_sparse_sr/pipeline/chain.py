"""Steps applied in turn, each to no more than the next one needs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_sparse_sr.arrays.windows import Window
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.pipeline.denoise_step import Denoise
from napari_sparse_sr.pipeline.steps import Block, Channel, Enlarge, Step
from napari_sparse_sr.runtime.threads import scratch


@dataclass(frozen=True)
class Chain:
    """At least one step."""

    steps: tuple[Step, ...]

    @property
    def models(self) -> tuple[Model, ...]:
        """The models, in the order in which they run."""
        return tuple(step.model for step in self.steps if isinstance(step, Enlarge | Denoise))

    @property
    def passes(self) -> tuple[Model, ...]:
        """The models that enlarge."""
        return tuple(step.model for step in self.steps if isinstance(step, Enlarge))

    @cached_property
    def halos(self) -> tuple[int, ...]:
        """How many planes, rows and columns beyond its own an output pixel depends on."""
        margins: tuple[int, ...] = (0, 0, 0)
        for step in reversed(self.steps):
            axes = zip(margins, step.scales, step.halos, strict=True)
            margins = tuple(math.ceil(margin / scale) + halo for margin, scale, halo in axes)
        return margins

    @cached_property
    def tile_shape(self) -> tuple[int, ...]:
        """The rows and columns of input that suit the step with the widest halo."""
        liked, earlier = (0, (256, 256)), np.ones(2)
        for step in self.steps:
            if step.tile_shape and (max(step.halos) >= liked[0] or earlier.max() > 1):
                rows, columns = np.maximum(step.tile_shape // earlier, 64).astype(int).tolist()
                liked = max(step.halos), (rows, columns)
            earlier *= step.scales[1:]
        return liked[1]

    def apply(self, block: Block, outputs: Window, channel: Channel, buffer: str) -> np.ndarray:
        """The result in `outputs`, in the named work buffer."""
        windows = [outputs]
        for step in self.steps[:0:-1]:
            windows.insert(0, step.needs(windows[0]))
        if len(self.steps) > 1:
            channel = channel._replace(wanted=None)
        for at, (step, window) in enumerate(zip(self.steps, windows, strict=True)):
            is_last = at == len(windows) - 1
            name = buffer if is_last else f"step {at % 2}"
            out = scratch(name, tuple(map(len, window)), block.pixels.dtype)
            step.apply(block, window, out, channel if is_last else channel._replace(rounded=False))
            block = Block(out, window)
        return block.pixels
