"""The convolutional model, as plain data."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from napari_sparse_sr.models.base import Model, Runner, checked_weights
from napari_sparse_sr.models.convolutional.differences import (
    CONTEXT,
    DIFFERENCES,
    MEASURES,
    RETURN_REACH,
    atoms_as_pixels,
)

ATOM_COUNTS = range(4, 129, 4)
STAGE_COUNTS = range(2, 41)
WEIGHTS = ("analysis", "inhibition", "synthesis", "thresholds")
_SWITCHES = ("floor", "skips")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ConvolutionalModel(Model):
    """`z_1 = h(We * Y)`, `z_t = h(S_t * z_(t-1))`, `detail = shuffle(Dx * z_T)`.

    Attributes
    ----------
    analysis : `(atoms, 24)`
        `We`: zero-mean 5x5 atoms, as weights on differences between neighbouring pixels.
    inhibition : `(stages - 1, atoms, atoms, 3, 3)`
        `S_t`: how neighbouring codes reinforce and inhibit each other.
    synthesis : `(sub-pixels, atoms, 3, 3)`
        `Dx`: the high-resolution atoms, by sub-pixel, row after row.
    thresholds : `(stages, atoms, 3 or 4)`
        The threshold of `h`, as weights on the three local measures of contrast. A fourth is on
        the size of the rival's response: atoms 0 and 1 are rivals, as are 2 and 3, and so on.
    floor : bool
        Whether the result is kept from dipping below both bicubic and the darkest of the 17x17
        input pixels around it. The light that this adds is taken from the peaks nearby.
    skips : bool
        Whether the detail fades out, and is not computed, where nothing stands above the noise.
    """

    kind: ClassVar[str] = "convolutional"
    analysis: np.ndarray
    inhibition: np.ndarray
    synthesis: np.ndarray
    thresholds: np.ndarray
    floor: bool = False
    skips: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(getattr(self, name), bool) for name in _SWITCHES):
            raise ValueError("The model's floor and skips must be true or false.")
        shape = (STAGE_COUNTS, ATOM_COUNTS, range(MEASURES, MEASURES + 2))
        stages, atoms, _ = checked_weights("thresholds", self.thresholds, shape).shape
        shapes = (
            (atoms, DIFFERENCES),
            (stages - 1, atoms, atoms, 3, 3),
            (math.prod(self.scales), atoms, 3, 3),
            shape,
        )
        for name, wanted in zip(WEIGHTS, shapes, strict=True):
            object.__setattr__(self, name, checked_weights(name, getattr(self, name), wanted))

    @property
    def atoms(self) -> int:
        """How many codes each input pixel has."""
        return len(self.analysis)

    @property
    def stages(self) -> int:
        """How many times the codes are shrunk."""
        return len(self.thresholds)

    @property
    def halos(self) -> tuple[int, int, int]:
        return 0, self.reach + self.margins[0], self.reach + self.margins[1]

    @property
    def reach(self) -> int:
        """How many pixels around it a pixel's detail depends on."""
        return CONTEXT + self.stages

    @property
    def margins(self) -> tuple[int, int]:
        """For how many rows and columns around a tile the detail is needed too."""
        rows, columns = (RETURN_REACH * (self.floor and one > 1) for one in self.scales[1:])
        return rows, columns

    @property
    def is_first_format(self) -> bool:
        is_plain = self.scale in range(2, 9) and self.thresholds.shape[2] == MEASURES
        return is_plain and not self.parts()[0]

    def parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {name: True for name in _SWITCHES if getattr(self, name)}
        return settings, {name: getattr(self, name) for name in WEIGHTS}

    @classmethod
    def from_parts(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], **common: Any
    ) -> Self:
        fields: dict[str, Any] = {**settings, **arrays}
        return cls(**fields, **common)

    def atom_patches(self) -> np.ndarray:
        return atoms_as_pixels(self.analysis)

    def make_runner(self) -> Runner:
        from napari_sparse_sr.models.convolutional.runner import VectorRunner

        return VectorRunner(self)
