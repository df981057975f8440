"""A layer's pixels and placement, copied out so that any thread can use them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pint
from napari.layers import Image, Layer
from napari.utils.transforms import Affine, CompositeAffine

from napari_sparse_sr.arrays.names import assumed_axes, is_xarray, letters_for, named_axes
from napari_sparse_sr.arrays.pixels import as_image

#: The entry of a result's `metadata` that tells how it was made.
PROVENANCE = "sparse_sr"
#: The entry that lists the files behind a layer, which saving must never replace.
FILES = "sparse_sr_files"
#: The entry that says which of its file's channels a layer is, and how many there are.
CHANNEL = "sparse_sr_channel"
#: The entry with what the file says of the optics, as in `Image.optics`.
OPTICS = "sparse_sr_optics"
#: The entry that is true if the file's planes are unevenly spaced along Z.
UNEVEN = "sparse_sr_uneven"

_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_LOOK = (
    *("rgb", "colormap", "contrast_limits", "contrast_limits_range", "gamma", "blending"),
    *("opacity", "interpolation2d", "interpolation3d", "rendering", "projection_mode"),
)


def unwrapped(value: Any) -> Any:
    """`value` without napari's proxy, which would also wrap this package's own objects."""
    return getattr(value, "__wrapped__", value)


def unit_ratio(unit: Any, target: Any) -> float | None:
    """How many of `target` make one `unit`, if they measure the same thing."""
    return _ratio(str(unit), str(target))


@cache
def _ratio(unit: str, target: str) -> float | None:
    try:
        return float(pint.Quantity(1.0, unit).to(target).magnitude)
    except pint.DimensionalityError:
        return None


@dataclass(frozen=True)
class Snapshot:
    """The levels of a layer, finest first, and its attributes as napari's keyword arguments."""

    levels: list[Any]
    state: dict[str, Any]

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """The layer as it is now. Its pixels are shared, not copied."""
        return cls.from_data(*unwrapped(layer).as_layer_data_tuple()[:2])

    @classmethod
    def of_image(cls, layer: Any) -> Self:
        """The same for a layer that has to be an image."""
        if not isinstance(layer, Image):
            raise TypeError(f"This is a {type(layer).__name__}; choose a napari Image layer.")
        taken = cls.of(layer)
        levels = [as_image(level, f"The layer {layer.name!r}") for level in taken.levels]
        more = {"contrast_limits_range": layer.contrast_limits_range, "path": layer.source.path}
        return cls(levels, taken.state | more)

    @classmethod
    def from_data(cls, data: Any, state: dict[str, Any]) -> Self:
        """From the first two items of a layer data tuple."""
        levels = list(data) if state.get("multiscale") else [data]
        if not is_xarray(levels[0]):
            return cls(levels, dict(state))
        return cls([level.data for level in levels], state | {"dims": named_axes(levels[0])})

    @property
    def name(self) -> str:
        return self.state["name"]

    @property
    def pixels(self) -> Any:
        """The finest level."""
        return self.levels[0]

    @property
    def files(self) -> list[str]:
        """The files that the pixels come from."""
        paths = [*self.state["metadata"].get(FILES, ()), self.state.get("path")]
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def rgb(self) -> bool:
        return bool(self.state.get("rgb"))

    @property
    def ndim(self) -> int:
        """The number of axes apart from colour."""
        return len(self.state["scale"])

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape without the colour axis."""
        return tuple(self.pixels.shape[: self.ndim])

    @cached_property
    def axes(self) -> str:
        """A letter for each axis of the pixels, as in `Image`: by its label, or else its unit."""
        pixels, rgb = self.pixels, self.rgb
        assumed = assumed_axes(pixels.shape, pixels.dtype, None if rgb else False)
        unlabelled = self.state.get("dims") or named_axes(pixels) or assumed
        letters = letters_for(self.state["axis_labels"], self.grid)
        letters = letters or ("yx".rjust(self.ndim, "q") if rgb else unlabelled)
        named = list(letters.replace("s", "c"))
        units = list(enumerate(self.state["units"]))
        # One unit is often given for all axes. Z is then the last, and time the first.
        for letter, measure, axes in (("z", "m", units[::-1]), ("t", "s", units)):
            for axis, unit in axes:
                if named[axis] == "q" and letter not in named and unit_ratio(unit, measure):
                    named[axis] = letter
        # napari takes any four samples for RGBA. Only a file knows that they are.
        is_channels = unlabelled[-1] == "c" and pixels.shape[-1] == 4 and "c" not in named
        is_stated = self.state.get("metadata", {}).get(FILES)
        return "".join(named) + ("c" if is_channels and not is_stated else "s") * rgb

    @property
    def plane(self) -> tuple[int, int]:
        """Where `y` and `x` are, in ascending order."""
        first, second = sorted(map(self.axes.index, "yx"))
        return first, second

    @property
    def placement(self) -> dict[str, Any]:
        """The keyword arguments that put another layer on the same grid."""
        return {key: self.state[key] for key in _PLACEMENT}

    def to_world(self, units: Sequence[Any] | None = None) -> np.ndarray:
        """The affine matrix from pixel indices to the world, in `units` where these convert."""
        ratios = np.ones(self.ndim + 1)
        pairs = zip(self.state["units"][::-1], (units or ())[::-1], strict=False)
        for back, (own, target) in enumerate(pairs):
            ratios[self.ndim - 1 - back] = 1.0 if own == target else unit_ratio(own, target) or 1.0
        return ratios[:, None] * (np.asarray(self.state["affine"]) @ self._to_physical())

    def matrix_to(self, other: "Snapshot") -> np.ndarray:
        """The affine matrix from these indices to those of `other`, in the larger of their ranks.

        As in napari, the layer with fewer axes has the last ones of the world.
        """
        rank = max(self.ndim, other.ndim)
        own, others = np.eye(rank + 1), np.eye(rank + 1)
        own[rank - self.ndim :, rank - self.ndim :] = self.to_world()
        others[rank - other.ndim :, rank - other.ndim :] = other.to_world(self.state["units"])
        return np.linalg.solve(others, own)

    def shares_grid(self, other: "Snapshot") -> bool:
        """Whether the two have the same levels in the same place, as channels do."""
        own, others = ([level.shape for level in one.levels] for one in (self, other))
        return own == others and np.allclose(self.matrix_to(other), np.eye(self.ndim + 1))

    def pixel_size(self, axes: Sequence[int] = ()) -> float | None:
        """The side of a pixel in micrometres, or None if the layer has no unit of length."""
        axes = axes or self.plane
        if not all(unit_ratio(self.state["units"][axis], "um") for axis in axes):
            return None
        steps = np.linalg.norm(self.to_world(["um"] * self.ndim)[:-1, :-1], axis=0)
        return math.sqrt(math.prod(steps[axis] for axis in axes))

    def derived(
        self, levels: list[Any], name: str, zoom: Any = 1.0, start: Any = 0.0, **changes: Any
    ) -> Self:
        """Other pixels with this layer's look, lying over it.

        They are `zoom` times finer along each axis, and begin `start` of their own pixels in.
        """
        zoom, start = np.broadcast_to(zoom, self.ndim), np.broadcast_to(start, self.ndim)
        first_centre = (start + 0.5) / zoom - 0.5
        state = {key: self.state[key] for key in (*_PLACEMENT, *_LOOK) if key in self.state}
        state["scale"] = list(self.state["scale"] / zoom)
        state["translate"] = list((self._to_physical() @ [*first_centre, 1])[:-1])
        return replace(self, levels=levels, state=state | {"name": name} | changes)

    def part(self, region: Sequence[slice]) -> Self:
        """The pixels in `region`, read now, in their place."""
        pixels = np.asarray(self.pixels[tuple(region)])
        return self.derived([pixels], self.name, 1, [part.start for part in region])

    def last_plane(self) -> Self:
        """A stack of one plane as a 2-D layer, which napari shows over every plane."""
        flat = Affine(affine_matrix=self.to_world()[-3:, -3:])
        state = {key: getattr(flat, key) for key in ("scale", "translate", "rotate")}
        state["shear"] = flat.shear[:1]  # napari gives two zeros where it wants one
        state |= {key: self.state[key][-2:] for key in ("units", "axis_labels")}
        pixels = self.pixels[(0,) * (self.ndim - 2)]
        return replace(self, levels=[pixels], state=self.state | state | {"affine": np.eye(3)})

    def to_image(self) -> Image:
        """A new layer. Call this on the main thread."""
        state = dict(self.state, multiscale=len(self.levels) > 1)
        limits, full_range = state.get("contrast_limits"), state.pop("contrast_limits_range", None)
        layer = Image(self.levels if state["multiscale"] else self.pixels, **state)
        if limits is not None and full_range is not None:
            layer.contrast_limits_range, layer.contrast_limits = full_range, limits
        return layer

    def _to_physical(self) -> np.ndarray:
        parts = {key: self.state[key] for key in ("scale", "translate", "rotate", "shear")}
        return CompositeAffine(**parts, ndim=self.ndim).affine_matrix
