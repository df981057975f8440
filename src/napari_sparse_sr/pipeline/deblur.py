"""From the `deblur` that users give to the steps that remove it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from napari_sparse_sr.arrays.axes import Layout
from napari_sparse_sr.arrays.names import named_axes
from napari_sparse_sr.imaging.beads import bead_psf
from napari_sparse_sr.imaging.optics import Optics, spacing_of
from napari_sparse_sr.imaging.resample import scaled_length
from napari_sparse_sr.models.library import for_deblurred
from napari_sparse_sr.pipeline.deblur_filters import Blur
from napari_sparse_sr.pipeline.deblur_steps import Contain, Deblur, Narrow
from napari_sparse_sr.pipeline.steps import Enlarge, Step
from napari_sparse_sr.runtime.checks import number

# A sigma below this changes no frequency by more than a part in twenty.
_LEAST_SIGMA = 0.1


def blur_depth(deblur: Any, image: Any, layout: Layout) -> int | None:
    """The stacking axis that the blur reaches along, if it does."""
    letters = named_axes(image) or "q" * len(layout.shape)
    stacking = [axis for axis in range(len(layout.grid)) if axis not in layout.axes]
    suited = [axis for axis in stacking if letters[axis] in "zq"]
    axis = next((axis for axis in suited if letters[axis] == "z"), suited[-1] if suited else None)
    if each := _optics(deblur, image):
        # Planes further apart than the PSF is long share no light.
        overlap = any(one.z_step and one.fwhm[0] > one.z_step for one in each)
        is_deep = overlap and axis is not None and layout.shape[axis] > 1
        return _unless_channels(axis, letters, layout) if is_deep else None
    is_deep = math.prod(np.shape(deblur)[:-2]) > 1 if _is_psf(deblur) else _sigmas(deblur)[0] > 0
    if is_deep and axis is None:
        raise ValueError(
            "The blur reaches along Z, but the image is no Z stack; give that of a plane."
        )
    return _unless_channels(axis, letters, layout) if is_deep else None


def _unless_channels(axis: Any, letters: str, layout: Layout) -> int:
    """Fiji puts channels after Z, and mixing them would move light from one stain to another."""
    longest = max(layout.shape[at] for at in range(axis + 1) if letters[at] in "zq")
    if letters[axis] == "q" and axis in layout.unlike and layout.shape[axis] < longest:
        raise ValueError(
            f"Axis {axis} of {layout.shape} could be Z or channels; "
            "name the axes, as in ssr.Image(array, 'zcyx') or with a layer's axis labels."
        )
    return int(axis)


def with_deblurring(
    enlarging: list[Step],
    deblur: Any,
    image: Any,
    layout: Layout,
    depth: int | None,
    scales: tuple[float, ...],
    is_type_kept: bool,
) -> list[Step]:
    """`enlarging`, with the steps that remove the blur from a denoised image."""
    blurs, stated = _blurs(deblur, image, layout, depth)
    if not any(blurs[0].widths):
        return enlarging
    length = 1 if depth is None else layout.shape[depth]
    steps: list[Step] = [Deblur(blurs, length, stated), *enlarging]
    if blurs[0].widths[0]:
        after = max((at for at, step in enumerate(steps) if step.scales[0] != 1), default=0)
        axial = tuple(blur.along_z(scales[0]) for blur in blurs)
        steps.insert(after + 1, Narrow(axial, scaled_length(length, scales[0])))
    elif enlarging and isinstance(first := enlarging[0], Enlarge):
        steps[1] = replace(first, model=for_deblurred(first.model))
    if is_type_kept and image.dtype.kind != "f":
        steps.append(Contain(blurs, scaled_length(length, scales[0]), scales, image.dtype))
    return steps


def _blurs(
    deblur: Any, image: Any, layout: Layout, depth: int | None
) -> tuple[tuple[Blur, ...], Any]:
    """One blur for all channels or one for each, and `deblur` as JSON data."""
    letters = named_axes(image) or "q" * len(layout.shape)
    if each := _optics(deblur, image):
        if len(each) not in (1, count := layout.channel_count):
            raise ValueError(f"The image has {count} channels; give one Optics, or one for each.")
        if any(letters[axis] not in "yxq" for axis in layout.axes):
            raise ValueError("Optics describe the plane of y and x; give sigmas for another one.")
        is_volume = depth is not None and letters[depth] in "zq" and layout.shape[depth] > 1
        stated = [one.as_json() for one in each]
        blurs = tuple(Blur.optical(one, is_volume) for one in each)
        return blurs, {"optics": stated if len(each) > 1 else stated[0]}
    if _is_psf(deblur):
        blur = Blur.measured(bead_psf(deblur), _steps_of(deblur, image))
        return (blur,), {"psf": blur.checksum}
    return (Blur.gaussian(_sigmas(deblur)),), np.asarray(deblur, float).tolist()


def _optics(deblur: Any, image: Any) -> list[Optics]:
    """The optics in `deblur`, if any, with the image's spacing where they state none."""
    given = deblur if isinstance(deblur, list | tuple) else [deblur]
    if not all(isinstance(one, Optics) for one in given):
        return []
    spacing = spacing_of(image)
    return [
        replace(one, **{key: step for key, step in spacing.items() if getattr(one, key) is None})
        for one in given
    ]


def _is_psf(deblur: Any) -> bool:
    return not isinstance(deblur, str | Mapping) and np.ndim(deblur) >= 2


def _steps_of(beads: Any, image: Any) -> tuple[float, ...]:
    """The planes, rows and columns of `image` to one of `beads`, where both are calibrated."""
    own, wanted = spacing_of(beads), spacing_of(image)
    pairs = ((own.get(key), wanted.get(key)) for key in ("z_step", "pixel_size", "pixel_size"))
    return tuple(step / other if step and other else 1.0 for step, other in pairs)


def _sigmas(deblur: Any) -> tuple[float, ...]:
    """The sigmas along planes, rows and columns."""
    if isinstance(deblur, str | Mapping | bool) or (np.ndim(deblur) and len(deblur) not in (2, 3)):
        raise ValueError(
            "deblur must be a sigma, one for each of two or three axes, a PSF or an Optics, "
            f"not {deblur!r}."
        )
    each = list(deblur) if np.ndim(deblur) else [deblur] * 2
    sigmas = [number("deblur", sigma) for sigma in [0, *each][-3:]]
    return tuple(sigma if sigma >= _LEAST_SIGMA else 0.0 for sigma in sigmas)
