"""The jobs on one tile: a chain's result where it is wanted, and the selection alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_sparse_sr.arrays.pixels import value_limits
from napari_sparse_sr.arrays.rounding import round_unbiased
from napari_sparse_sr.arrays.windows import Window, grown, within
from napari_sparse_sr.imaging.counts import COUNTS_HALO, round_towards, sparse_counts
from napari_sparse_sr.imaging.resample import BICUBIC_HALO, covering
from napari_sparse_sr.imaging.selection import SELECTION_HALO, cover, local_deviation
from napari_sparse_sr.pipeline.chain import Chain
from napari_sparse_sr.pipeline.job import Job
from napari_sparse_sr.pipeline.steps import Block, Channel, Resample
from napari_sparse_sr.pipeline.tiles import Tile
from napari_sparse_sr.runtime.jit import kernel

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise

COLOUR_MODES = ("channels", "luminance")
#: Smaller planes are quick anyway, so their integers come from the exact result.
LEAST_NARROW = 256 * 256
_LUMA = (0.299, 0.587, 0.114)
_SELECTION_HALOS = (0, SELECTION_HALO, SELECTION_HALO)
# The input, and the most output pixels, in a volume's tile: for narrow halos, and for wide ones.
_DEEP_TILE, _WIDE_TILE = ((64, 128, 128), 6 << 20), ((64, 192, 192), 10 << 20)
_NARROW_HALO = 32
# A halo of this many planes costs little to read again for each plane.
_FEW_PLANES = 6


@dataclass(frozen=True, kw_only=True)
class Selection(Job):
    """Where the local standard deviation of any colour reaches `threshold`."""

    threshold: float

    @property
    def halos(self) -> tuple[int, ...]:
        return _SELECTION_HALOS

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.layout.grid, 1) if self.layout.rgb else self.layout.grid

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"operation": "selection_mask", "threshold": self.threshold}

    def _write(self, tile: Tile, target: np.ndarray) -> None:
        target[..., 0] = deviations(self, tile) >= self.threshold * tile.factor


@dataclass(frozen=True, kw_only=True)
class Restoration(Job):
    """`where(mask and selection, chain, bicubic)`, in the output's type."""

    chain: Chain
    threshold: float = 0.0
    colour: str = "channels"
    #: One for all, or one for each channel or colour, if a step needs it.
    noises: tuple["Noise", ...] = ()
    #: What the caller asked for, as JSON data.
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def _plain(self) -> Chain:
        return Chain((Resample(self.scales),))

    @cached_property
    def halos(self) -> tuple[int, ...]:  # type: ignore[override]
        halos = map(max, self.chain.halos, self._plain.halos, _SELECTION_HALOS)
        # Interpolated alpha shows a little of the pixels around the visible ones.
        return tuple(halo + BICUBIC_HALO * (self.cutout and halo > 0) for halo in halos)

    @property
    def tile_shape(self) -> tuple[int, ...]:
        if self.scales[0] == 1 and self.halos[0] <= _FEW_PLANES:
            return 1, *self.chain.tile_shape
        deep, most = _WIDE_TILE if max(self.halos[1:]) > _NARROW_HALO else _DEEP_TILE
        sides = list(deep)
        while math.prod(sides) * math.prod(self.scales) > most:
            weighed = [3 * sides[0], *sides[1:]]
            sides[weighed.index(max(weighed))] //= 2
        return tuple(sides)

    def provenance(self) -> dict[str, Any]:
        """The models, their checksums and the settings, as JSON data for layers and files."""
        record = super().provenance() | {
            "software": f"napari-sparse-sr {version('napari-sparse-sr')}",
            "models": [
                {"name": one.name, "kind": one.kind, "scale": _listed(one.scale)}
                | {"checksum": one.checksum}
                | one.parts()[0]
                for one in self.chain.models
            ],
            "scale": _listed(self.scale),
            "colour": self.colour,
            "threshold": self.threshold,
            "input_dtype": self.source_dtype.name,
        }
        if self.noises:
            record["noise"] = [noise.as_json() for noise in self.noises]
        for step in self.chain.steps:
            record |= step.record()
        return record | dict(self.settings)

    def _write(self, tile: Tile, target: np.ndarray) -> None:
        mask, window = tile.mask, grown(tile.inputs, self.halos)
        if self.threshold > 0 and (mask is None or mask.any()):
            textured = deviations(self, tile) >= self.threshold * tile.factor
            mask = textured if mask is None else mask & textured
        if mask is not None and mask.all():
            mask = None
        shared = None
        if self.layout.rgb and self.colour == "luminance":
            luma = tile.pixels[0] + sum(
                weight * (channel - tile.pixels[0])
                for weight, channel in zip(_LUMA[1:], tile.pixels[1:3], strict=True)
            )
            block, channel = Block(luma, window), self._channel(tile, 0)
            shared = self._recovered(block, tile, mask, channel).copy()
            shared -= self._plain.apply(block, tile.outputs, channel, "result")
        for colour, pixels in enumerate(tile.pixels):
            block, is_alpha = Block(pixels, window), colour >= self.layout.colours
            channel = self._channel(tile, 0 if is_alpha else colour)
            if is_alpha or shared is not None:
                result = self._plain.apply(block, tile.outputs, channel, "result")
                result += 0 if is_alpha else shared
            else:
                result = self._recovered(block, tile, mask, channel)
            if (sparse := self._sparse(block, tile)) is not None:
                # Lone photons hold no detail, but in colour these may be a photograph's shadows.
                plain = result
                if not self.layout.rgb:
                    plain = self._plain.apply(block, tile.outputs, channel, "found")
                round_towards(plain, block.crop(tile.inputs), sparse, *self._covering(tile), result)
            self._convert(result, tile, colour)
            target[..., colour] = result
        if self.cutout and tile.gaps is not None:
            self._restore_hidden(tile, target)

    def _channel(self, tile: Tile, colour: int) -> Channel:
        index = colour if self.layout.channel is None else tile.place[self.layout.channel]
        if not self.noises:
            is_large = math.prod(self.layout.plane) >= LEAST_NARROW
            rounded = is_large and self.dtype.kind != "f" and tile.factor == 1
            return Channel(index, None, tile.factor, rounded=rounded)
        place = [tile.place[axis] for axis in self.layout.unlike] or [colour]
        # Fewer noises than places are for the last of the axes, or for all.
        noise = self.noises[
            np.ravel_multi_index(place, self.layout.unlike_shape) % len(self.noises)
        ]
        return Channel(index, noise if tile.factor == 1 else noise.scaled(tile.factor), tile.factor)

    def _sparse(self, block: Block, tile: Tile) -> np.ndarray | None:
        """The inputs among sparse photon counts, if there are any and they are to be rounded."""
        if (
            "f" in (self.source_dtype.kind, self.dtype.kind)
            or self.noises
            or block.pixels.min() > 0
        ):
            return None
        around = block.crop(grown(tile.inputs, (0, COUNTS_HALO, COUNTS_HALO)))
        sparse = sparse_counts(around, self.depth is not None)
        return sparse if sparse.any() else None

    def _covering(self, tile: Tile) -> list[np.ndarray]:
        """For each output plane, row and column, the tile's input that it lies in."""
        axes = zip(tile.outputs, tile.inputs, self.scales, self.lengths, strict=True)
        return [covering(out, scale, length) - inputs.start for out, inputs, scale, length in axes]

    def _recovered(
        self, block: Block, tile: Tile, mask: np.ndarray | None, channel: Channel
    ) -> np.ndarray:
        if mask is None:
            return self.chain.apply(block, tile.outputs, channel, "result")
        result = self._plain.apply(block, tile.outputs, channel, "result")
        if not (marked := np.flatnonzero(mask.any(axis=(1, 2)))).size:
            return result
        covers, planes = self._covering(tile), slice(marked[0], marked[-1] + 1)
        for rows, columns in cover(np.logical_or.reduce(mask), max(self.halos[1:])):
            box = (planes, rows, columns)
            spans = tuple(
                slice(*np.searchsorted(own, (part.start, part.stop)))
                for own, part in zip(covers, box, strict=True)
            )
            outputs: Window = tuple(own[at] for own, at in zip(tile.outputs, spans, strict=True))
            found = self.chain.apply(block, outputs, channel._replace(wanted=mask[box]), "found")
            picks = [own[at] for own, at in zip(covers, spans, strict=True)]
            _choose(found, mask, *picks, result, *(at.start for at in spans))
        return result

    def _convert(self, result: np.ndarray, tile: Tile, colour: int) -> None:
        """Make `result` hold exactly the values that the output is to have."""
        is_integer = self.dtype.kind != "f"
        lowest, highest = value_limits(self.dtype, result.dtype)
        # Without their noise, faint counts are fractions that would all round the same way.
        is_smooth = is_integer and bool(self.noises)
        if is_integer or tile.factor != 1 or self.dtype.itemsize < result.itemsize:
            bounds = np.array([1 / tile.factor, lowest, highest], result.dtype)
            _rescale(result.ravel(), *bounds, is_integer and not is_smooth)
        if is_smooth:
            plane, row, column = (indices.start for indices in tile.outputs)
            # A channel is rounded as it would be by itself.
            plane += sum(at for axis, at in tile.place.items() if axis != self.layout.channel)
            round_unbiased(result, (plane, row, column))
        if tile.gaps is None or not tile.gaps.missing[colour].any():
            return
        covers = np.ix_(*self._covering(tile))
        marked = tile.gaps.missing[colour][covers]
        marks = tile.gaps.pixels[colour][covers][marked]
        if is_integer and np.isnan(marks).any():
            raise ValueError(
                f"The image has NaN, which {self.dtype} can't hold; use a float dtype."
            )
        fitted = marks.clip(lowest, highest)
        result[marked] = fitted if is_integer else np.where(np.isinf(marks), marks, fitted)

    def _restore_hidden(self, tile: Tile, target: np.ndarray) -> None:
        """Give pixels that stay transparent their own colours back."""
        assert tile.gaps is not None
        before = np.moveaxis(tile.gaps.pixels, 0, -1)[np.ix_(*self._covering(tile))]
        hidden = (before[..., 3] == 0) & (target[..., 3] == 0)
        target[hidden] = before[hidden].clip(*value_limits(self.dtype, before.dtype))


def deviations(job: Job, tile: Tile) -> np.ndarray:
    """The largest local standard deviation among the colours, for each of the tile's inputs."""
    part = within(grown(tile.inputs, _SELECTION_HALOS), grown(tile.inputs, job.halos))
    each = [
        [local_deviation(np.ascontiguousarray(plane)) for plane in pixels[part]]
        for pixels in tile.pixels[: job.layout.colours]
    ]
    return np.max(each, axis=0) if len(each) > 1 else np.array(each[0])


def _listed(scale: Any) -> Any:
    return list(scale) if isinstance(scale, tuple) else scale


@kernel
def _choose(
    found: np.ndarray,
    mask: np.ndarray,
    planes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    result: np.ndarray,
    front: int,
    top: int,
    left: int,
) -> None:
    for z in range(len(planes)):
        for y in range(len(rows)):
            chosen, line = mask[planes[z], rows[y]], found[z, y]
            target = result[front + z, top + y, left:]
            for x in range(len(columns)):
                if chosen[np.uintp(columns[x])]:
                    target[x] = line[x]


@kernel
def _rescale(values: np.ndarray, factor: float, lowest: float, highest: float, whole: bool) -> None:
    for i in range(len(values)):
        value = min(max(values[i] * factor, lowest), highest)
        values[i] = np.rint(value) if whole else value
