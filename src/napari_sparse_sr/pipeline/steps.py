"""The steps that a chain is made of. Each turns a block of one channel into a window of another.

Blocks and windows have three axes, planes, rows and columns, and lie on the whole image's grid.
A window may reach beyond the image, which is mirrored there.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from napari_sparse_sr.arrays.windows import Window, grown, within
from napari_sparse_sr.imaging.resample import (
    BICUBIC_HALO,
    apply_taps,
    between_planes,
    taps,
)
from napari_sparse_sr.imaging.selection import SELECTION_HALO, local_deviation
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.runtime.threads import scratch

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise

#: The axes of a block that a model sees as its rows and columns, once for each time that it runs.
Views = tuple[tuple[int, int], ...]
IN_PLANE: Views = ((1, 2),)
TRANSPOSED: Views = ((2, 1),)
ACROSS_PLANES: Views = ((0, 2), (0, 1))

# Slices along a block's last axis are gathered a cache line at a time.
_BATCH = 16


class Block(NamedTuple):
    """Finite, C-contiguous float pixels, and the window that they fill."""

    pixels: np.ndarray
    window: Window

    def view(self, window: Window) -> np.ndarray:
        """The pixels in `window`."""
        pixels = self.pixels[within(window, self.window)]
        assert pixels.shape == tuple(map(len, window))  # kernels check no bounds
        return pixels

    def crop(self, window: Window) -> np.ndarray:
        """The pixels in `window`, C-contiguous."""
        return np.ascontiguousarray(self.view(window))


class Channel(NamedTuple):
    """What a step may want to know about a block."""

    index: int  # type: ignore[assignment]
    #: The noise of the input, in the block's units, if any step needs it.
    noise: "Noise | None"
    #: What the image's values were multiplied by.
    factor: float
    #: For a chain of one step: the inputs whose outputs will be used.
    wanted: np.ndarray | None = None
    #: Whether the step's result will be rounded to whole counts as it is.
    rounded: bool = False


class Step(ABC):
    """A local operation. It holds no pixels, pickles, and is shared by threads."""

    needs_noise: ClassVar[bool] = False

    @property
    def scales(self) -> tuple[float, ...]:
        """Output pixels for each input pixel, along planes, rows and columns."""
        return 1, 1, 1

    @property
    @abstractmethod
    def halos(self) -> tuple[int, ...]:
        """How many planes, rows and columns beyond its own an output pixel depends on."""

    @property
    def tile_shape(self) -> tuple[int, int] | None:
        """The rows and columns of input that it likes to work on at once, if it cares."""
        return None

    def needs(self, outputs: Window) -> Window:
        """The input that `outputs` depend on."""
        return grown(covered(outputs, self.scales), self.halos)

    @abstractmethod
    def apply(self, block: Block, outputs: Window, out: np.ndarray, channel: Channel) -> None:
        """Fill `out` with `outputs`, from a block that holds at least what they need."""

    def record(self) -> dict[str, Any]:
        """Its settings as JSON data, for the result's provenance."""
        return {}


def covered(outputs: Window, scales: tuple[float, ...]) -> Window:
    """The inputs that the centres of `outputs` lie in."""
    return tuple(
        range(math.floor((own.start + 0.5) / scale), math.floor((own.stop - 0.5) / scale) + 1)
        for own, scale in zip(outputs, scales, strict=True)
    )


@dataclass(frozen=True)
class Resample(Step):
    """Bicubic resampling, by the `method` of `imaging.resample.taps`."""

    factors: tuple[float, ...]
    method: str = "bicubic"

    @property
    def scales(self) -> tuple[float, ...]:
        return self.factors

    @cached_property
    def _resampled(self) -> tuple[bool, ...]:
        in_plane = self.factors[1:] != (1, 1)
        return self.factors[0] != 1, in_plane, in_plane

    @cached_property
    def halos(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(
            resampled * (BICUBIC_HALO if factor >= 1 else math.ceil(2.5 / factor) + 2)
            for resampled, factor in zip(self._resampled, self.factors, strict=True)
        )

    def needs(self, outputs: Window) -> Window:
        return tuple(
            taps(own, factor, self.method).span if resampled else own
            for own, factor, resampled in zip(outputs, self.factors, self._resampled, strict=True)
        )

    def apply(self, block: Block, outputs: Window, out: np.ndarray, channel: Channel) -> None:
        across, in_plane, _ = self._resampled
        if across:
            window = (outputs[0], *self.needs(outputs)[1:])
            deeper = scratch("planes", tuple(map(len, window)), out.dtype) if in_plane else out
            planes = taps(outputs[0], self.factors[0], self.method)
            between_planes(block.view((planes.span, *window[1:])), planes, deeper)
            block = Block(deeper, window)
        if in_plane:
            rows, columns = (taps(outputs[at], self.factors[at], self.method) for at in (1, 2))
            corner = (block.window[1].start, block.window[2].start)
            for plane, target in zip(block.view((outputs[0], *block.window[1:])), out, strict=True):
                apply_taps(plane, corner, rows, columns, target)
        elif not across:
            out[...] = block.view(outputs)


@dataclass(frozen=True)
class Enlarge(Step):
    """Bicubic, plus the mean over `views` of the detail that `model` finds in the slices.

    Bicubic alone is kept where the local standard deviation is below `threshold`.
    """

    model: Model
    views: Views = IN_PLANE
    threshold: float = 0.0

    def _by_axis(self, own: tuple[int, ...], least: int) -> tuple[int, ...]:
        values = [least] * 3
        for view in self.views:
            for axis, value in zip(view, own[1:], strict=True):
                values[axis] = max(values[axis], value)
        return tuple(values)

    @cached_property
    def scales(self) -> tuple[int, ...]:  # type: ignore[override]
        return self._by_axis(self.model.scales, 1)

    @cached_property
    def _plain(self) -> Resample:
        return Resample(self.scales)

    @cached_property
    def halos(self) -> tuple[int, ...]:  # type: ignore[override]
        least = tuple(max(halo, BICUBIC_HALO, SELECTION_HALO) for halo in self.model.halos)
        return tuple(map(max, self._by_axis(least, 0), self._plain.halos))

    @property
    def tile_shape(self) -> tuple[int, int] | None:
        return self.model.runner.tile_shape if self.views == IN_PLANE else None

    def apply(self, block: Block, outputs: Window, out: np.ndarray, channel: Channel) -> None:
        self._plain.apply(block, outputs, out, channel)
        inputs, (_, *scales) = covered(outputs, self.scales), self.model.scales
        for view in self.views:
            order = (3 - sum(view), *view)
            halos = tuple(self.halos[axis] * (axis in view) for axis in range(3))
            slices = block.view(grown(inputs, halos)).transpose(order)
            origin = (inputs[view[0]].start, inputs[view[1]].start)
            cut = tuple(
                slice(outputs[axis].start - at * scale, outputs[axis].stop - at * scale)
                for axis, at, scale in zip(view, origin, scales, strict=True)
            )
            margins, targets = (halos[view[0]], halos[view[1]]), out.transpose(order)
            if len(self.views) == 1:
                wanted = None if channel.wanted is None else channel.wanted.transpose(order)
                for at, (tile, target) in enumerate(zip(slices, targets, strict=True)):
                    mask = None if wanted is None else wanted[at].copy()
                    target += self._detail(tile, margins, origin, mask, channel)[cut]
                continue
            # A model errs a little to one side, which cancels if it sees one view upside down.
            turn = slice(None, None, 1 if view == self.views[0] else -1)
            if turn.step < 0:
                origin = (-inputs[view[0]].stop, origin[1])
            for start in range(0, len(slices), _BATCH):
                tiles = slices[start : start + _BATCH, turn].copy()
                target = targets[start:][:_BATCH]
                details = scratch("details", target.shape)
                for tile, detail in zip(tiles, details, strict=True):
                    found = self._detail(tile, margins, origin, None, channel)[turn]
                    np.multiply(found[cut], 1 / len(self.views), out=detail)
                target += details

    def _detail(
        self,
        tile: np.ndarray,
        margins: tuple[int, int],
        origin: tuple[int, int],
        mask: np.ndarray | None,
        channel: Channel,
    ) -> np.ndarray:
        def with_halo(rows: int, columns: int) -> np.ndarray:
            top, left = margins[0] - rows, margins[1] - columns
            return np.ascontiguousarray(tile[top : len(tile) - top, left : tile.shape[1] - left])

        runner, (_, rows, columns) = self.model.runner, self.model.scales
        runner = runner.for_integers() if channel.rounded else runner
        if self.threshold == 0:
            return runner.detail(with_halo(*self.model.halos[1:]), origin, mask)
        deviations = local_deviation(with_halo(SELECTION_HALO, SELECTION_HALO))
        mask = deviations >= self.threshold * channel.factor
        detail = runner.detail(with_halo(*self.model.halos[1:]), origin, mask)
        return detail * mask.repeat(rows, 0).repeat(columns, 1)
