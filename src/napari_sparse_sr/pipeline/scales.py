"""From the `scale` and `axes` that users give to a factor for planes, rows and columns."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from napari_sparse_sr.arrays.axes import Layout, axis_numbers, layout_of
from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.arrays.names import named_axes
from napari_sparse_sr.arrays.units import micrometres
from napari_sparse_sr.models.base import MOST_SCALE
from napari_sparse_sr.runtime.checks import number

ISOTROPIC = "isotropic"
# A ratio of steps this close to a whole number is one, written with too few digits.
_ROUNDING = 2e-3


class Geometry(NamedTuple):
    """The image's layout, the stacking axis that is enlarged, if any, and the three factors."""

    layout: Layout
    depth: int | None
    scales: tuple[float, ...]


def checked_factor(factor: Any) -> float:
    """One axis's enlargement."""
    if not 1 <= number("scale", factor, -math.inf) <= MOST_SCALE:
        raise ValueError(f"scale must be at least 1 and at most {MOST_SCALE}, not {factor}.")
    return float(factor)


def geometry_of(image: Any, scale: Any, rgb: bool | None, axes: Any) -> Geometry:
    """Check the arguments of `upscale` that say which axes grow, and by how much."""
    given = None if axes is None else axis_numbers(image, axes, (2, 3))
    layout = layout_of(image, rgb, given and given[-2:])
    if isinstance(scale, str) and scale == ISOTROPIC:
        factors = _isotropic(image, given)
    elif isinstance(scale, tuple | list | np.ndarray) and np.ndim(scale) == 1:
        factors = dict(zip(_last_axes(image, layout, given, len(scale)), scale, strict=True))
    else:
        factors = dict.fromkeys(given or layout.axes, scale)
    factors = {axis: checked_factor(factor) for axis, factor in factors.items()}
    deep = [axis for axis, factor in factors.items() if factor > 1 and axis not in layout.axes]
    if len(deep) > 1:
        raise ValueError("Only one axis beside the plane can be enlarged; give the others 1.")
    depth = deep[0] if deep else None
    if depth is not None:
        if not given and depth == layout.channel == len(layout.shape) - 1:
            raise ValueError(
                f"The last axis of {layout.shape} is taken for channels; "
                "if it is not, say which axes are meant, as in axes=(0, 1, 2)."
            )
        layout = with_depth(image, layout, depth)
        letter = (named_axes(image) or "q" * len(layout.shape))[depth]
        if letter == "t" and not given:
            raise ValueError(
                f"The factor {factors[depth]:g} would add frames in time; "
                "if that is meant, name the axes, as in axes='tyx'."
            )
        if letter in (_calibrated(image).uneven if letter != "q" else ""):
            raise ValueError(
                f"The planes along {letter} are unevenly spaced or partly missing; "
                "enlarge only the plane, or export an even run of them from the microscope."
            )
    in_plane = (factors.get(axis, 1.0) for axis in layout.axes)
    return Geometry(layout, depth, (1.0 if depth is None else factors[depth], *in_plane))


def with_depth(image: Any, layout: Layout, depth: int) -> Layout:
    """`layout`, if the planes along `depth` may be mixed; that axis is then not one of channels."""
    letters = named_axes(image) or "q" * len(layout.shape)
    if depth in layout.axes or depth >= len(layout.grid) or letters[depth] == "c":
        raise ValueError(
            f"Axis {depth} is in the plane or holds channels; choose one that stacks planes."
        )
    return replace(layout, unlike=tuple(axis for axis in layout.unlike if axis != depth))


def _last_axes(image: Any, layout: Layout, given: Any, count: int) -> list[int]:
    """The axes that a tuple of `count` factors is for."""
    every = list(range(len(layout.grid)))
    # A short unnamed axis before the plane may be Z, so it is counted.
    is_sure = set(named_axes(image) or "") & set("cs") or layout.channel == every[-1]
    others = [axis for axis in every if not (is_sure and axis == layout.channel)]
    if given and count == len(given):
        return list(given)
    if not given and 2 <= count <= len(others):
        return others[-count:]
    if count == len(every):
        return every
    most = len(given or others)
    wanted = most if given or most == 2 else f"2 to {most}"
    raise ValueError(f"scale has {count} factors; give one number, or {wanted} factors.")


def _calibrated(image: Any) -> Image:
    return image if isinstance(image, Image) else Image(image)


def _isotropic(image: Any, given: Any) -> dict[int, float]:
    """The factors that bring every step in space down to the finest."""
    described = _calibrated(image)
    axes = given or [axis for axis, letter in enumerate(described.axes) if letter in "zyx"]
    if not given and "z" not in described.axes and "q" in described.axes:
        axes = [described.axes.rindex("q"), *axes]
    own = [(abs(described.scale[axis]), described.units[axis]) for axis in axes]
    steps = [micrometres(step, unit) for step, unit in own]
    if not any(unit for _, unit in own) and any(step != 1 for step, _ in own):
        steps = [step for step, _ in own]
    known = [step for step in steps if step is not None]
    if len(known) < len(steps):
        raise ValueError(
            "The image does not give its step along every axis in space; "
            "calibrate it, or give the factors, as in scale=(4, 1, 1)."
        )
    ratios = [step / min(known) for step in known]
    ratios = [round(r) if abs(r / round(r) - 1) < _ROUNDING else r for r in ratios]
    if max(ratios) > MOST_SCALE:
        raise ValueError(
            f"The coarsest step is {max(ratios):.3g} times the finest, and at most {MOST_SCALE} "
            f"can be made up; give the factors, as in scale=({MOST_SCALE}, 1, 1)."
        )
    return dict(zip(axes, ratios, strict=True))
