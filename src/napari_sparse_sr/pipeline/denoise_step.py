"""The step that removes noise, and the neighbouring planes that it shows to its model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from napari_sparse_sr.arrays.windows import Window
from napari_sparse_sr.imaging.resample import mirrored
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.models.library import sibling
from napari_sparse_sr.pipeline.steps import Block, Channel, Step


@dataclass(frozen=True)
class Denoise(Step):
    """The input, plus `strength` times the change that `model` makes.

    `length` is how many planes the volume has.
    """

    needs_noise: ClassVar[bool] = True
    model: Model
    strength: float = 1.0
    length: int = 1

    @property
    def halos(self) -> tuple[int, ...]:
        planes, rows, columns = self.model.halos
        return 2 * planes, rows, columns  # at the stack's ends, all neighbours lie on one side

    @property
    def tile_shape(self) -> tuple[int, int]:
        return self.model.runner.tile_shape

    def apply(self, block: Block, outputs: Window, out: np.ndarray, channel: Channel) -> None:
        out[...] = block.view(outputs)
        if channel.noise is None or channel.noise.is_zero or self.strength == 0:
            return
        reach, first = self.model.halos[0], block.window[0].start
        planes = block.view((block.window[0], *self.needs(outputs)[1:]))
        origin = (outputs[1].start, outputs[2].start)
        done: dict[int, np.ndarray] = {}
        twins = mirrored(outputs[0], self.length)
        for at, (centre, target) in enumerate(zip(outputs[0], out, strict=True)):
            if done.setdefault(twins[at], target) is not target:  # the mirror image of a plane
                target[...] = done[twins[at]]
                continue
            model, tile = self.model, planes[centre - first]
            if reach:
                near = max(centre - 2 * reach, 0), min(centre + 2 * reach + 1, self.length)
                model, tile = self._with_neighbours(
                    planes[near[0] - first : near[1] - first], centre - near[0]
                )
            mask = None if channel.wanted is None else channel.wanted[at].copy()
            detail = model.runner.detail(np.ascontiguousarray(tile), origin, mask, channel.noise)
            target += detail if self.strength == 1 else self.strength * detail

    def _with_neighbours(self, planes: np.ndarray, centre: int) -> tuple[Model, np.ndarray]:
        """The model and its planes. A frame saved twice has the same noise, so it counts once."""
        is_new = [at == 0 or not _is_copy(planes[at - 1], planes[at]) for at in range(len(planes))]
        distinct = np.flatnonzero(is_new)
        if len(distinct) == 1 and (alone := sibling(self.model, 1)):
            return alone, planes[centre]
        chosen = neighbours(sum(is_new[1 : centre + 1]), len(distinct), self.model.halos[0])
        return self.model, planes[distinct[chosen]]


def _is_copy(first: np.ndarray, second: np.ndarray) -> bool:
    """One row settles most cases. Flat planes are alike by chance, and only in some tiles."""
    row = len(first) // 2
    is_same = np.array_equal(first[row], second[row]) and np.array_equal(first, second)
    return is_same and bool(np.ptp(first))


def neighbours(centre: int, length: int, reach: int) -> list[int]:
    """The `2 reach + 1` planes around `centre`, of `length` in all.

    The nearest unused planes stand in for those beyond the ends. A mirrored plane would not do,
    because its noise is the same as its twin's.
    """
    around = range(centre - reach, centre + reach + 1)
    near = range(max(centre - 2 * reach, 0), min(centre + 2 * reach + 1, length))
    others = sorted(set(near) - {centre}, key=lambda at: (at in around, abs(at - centre), at))
    beyond = sorted((at for at in around if at not in near), key=lambda at: abs(at - centre))
    stand_in = {at: (others or [centre])[k % (len(others) or 1)] for k, at in enumerate(beyond)}
    return [stand_in.get(at, at) for at in around]
