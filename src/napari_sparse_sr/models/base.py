"""What the pipeline, the files and the widgets know about a model."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from napari_sparse_sr.models.archive import write_archive

MOST_SCALE = 8


class Recovery(ABC):
    """Turns a padded tile into the detail that bicubic interpolation misses."""

    #: Output pixels along each side of an input pixel; 1 for a denoiser.
    scale: int

    @property
    @abstractmethod
    def halo(self) -> int:
        """How many input pixels beyond its own an output pixel depends on."""

    @abstractmethod
    def detail(
        self, tile: np.ndarray, origin: tuple[int, int], mask: np.ndarray | None = None
    ) -> np.ndarray:
        """The result minus bicubic, over the tile without its halo.

        Parameters
        ----------
        tile : C-contiguous float32 or float64 array, `(height + 2 halo, width + 2 halo)`
            Finite pixels. Take differences before narrowing them to float32.
        origin : tuple of int
            Where the first pixel inside the halo lies in the whole plane; it may be negative.
        mask : bool array, `(height, width)`, optional
            Where the detail will be used. Elsewhere any finite value will do.

        Returns
        -------
        float32 array, `(scale height, scale width)`
            It may be a work buffer that this thread's next call overwrites.
        """

    @property
    def tile_shape(self) -> tuple[int, int]:
        """The tile, in input pixels, that makes an efficient and quickly finished unit of work."""
        return 128, 128

    def in_units(self, factor: float) -> Self:
        """The recovery for pixels multiplied by `factor`: itself, unless it has absolute limits."""
        return self


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model(Recovery):
    """An immutable upscaling model.

    Attributes
    ----------
    scale : int
        The enlargement of one pass.
    name : str
        The stock name or the file's stem; empty for a model that was not loaded.
    record : mapping
        How it was made, as JSON data.
    """

    kind: ClassVar[str]
    scale: int
    name: str = ""
    record: Mapping[str, Any] = field(default_factory=dict)

    @abstractmethod
    def parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON settings and the arrays that, with `scale`, decide the result."""

    @classmethod
    @abstractmethod
    def from_parts(
        cls, settings: dict[str, Any], arrays: dict[str, np.ndarray], **common: Any
    ) -> Self:
        """The inverse of `parts`; `common` holds `scale`, `name` and `record`."""

    @abstractmethod
    def atom_patches(self) -> np.ndarray:
        """The atoms as small pictures, `(atoms, height, width)`."""

    def with_options(self, **options: Any) -> Self:
        """A copy that runs with other options. Only dictionary models have any."""
        if options:
            raise ValueError(
                f"A {self.kind} model has no option {next(iter(options))!r}; "
                "use a dictionary model such as 'coupled'."
            )
        return self

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of everything that decides the result."""
        settings, arrays = self.parts()
        shapes = {name: array.shape for name, array in arrays.items()}
        header = json.dumps([self.kind, self.scale, settings, shapes], sort_keys=True)
        digest = hashlib.sha256(header.encode())
        for name in sorted(arrays):
            digest.update(arrays[name].astype("<f4").tobytes())
        return digest.hexdigest()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to exactly `path`, which is replaced only if `overwrite` is true."""
        settings, arrays = self.parts()
        header = {"kind": self.kind, "scale": self.scale, "settings": settings}
        header |= {"checksum": self.checksum, "record": dict(self.record)}
        write_archive(Path(path).expanduser(), header, arrays, overwrite)

    def __repr__(self) -> str:
        return f"<{self.kind} model {self.name or self.checksum[:8]!r}, x{self.scale}>"


def checked_weights(name: str, array: Any, shape: tuple[int | range, ...]) -> np.ndarray:
    """A finite, read-only float32 copy of `array`, whose lengths equal or lie within `shape`.

    Kernels check no bounds, so every array of a model passes through here.
    """
    array = np.asarray(array)
    allowed = [wanted if isinstance(wanted, range) else (wanted,) for wanted in shape]
    fits = array.ndim == len(shape) and all(map(lambda n, ok: n in ok, array.shape, allowed))
    if not fits or array.dtype.kind not in "iuf":
        raise ValueError(f"The model's {name} has the wrong shape or type, {array.shape}.")
    if not (np.abs(array) < 1e6).all():
        raise ValueError(f"The model's {name} has values that are not finite or absurdly large.")
    copy = np.array(array, np.float32, order="C")
    copy.flags.writeable = False
    return copy
