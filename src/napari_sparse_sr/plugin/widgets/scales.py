"""The controls for the enlargement: of the plane, across the planes, or to isotropic voxels."""

from typing import Any

from magicgui import widgets

from napari_sparse_sr.history.step import Step
from napari_sparse_sr.models.base import MOST_SCALE
from napari_sparse_sr.pipeline.scales import ISOTROPIC


class Scales:
    """Three fields for a form, which give `upscale`'s `scale` and `axes`."""

    def __init__(self, start: float):
        self.plane = _factor("Scale", start, "Output pixels along the side of an input pixel.")
        self.depth = _factor("Scale in Z", 1, "Output planes for each input plane.")
        self.isotropic = widgets.CheckBox(
            text="Make isotropic", tooltip="Add planes until they are as close as the pixels."
        )
        self.isotropic.changed.connect(self._show)
        self._letters, self._plane, self._typed = "", (0, 1), start

    @property
    def _depth_axis(self) -> int | None:
        """Z, or else the last unnamed axis. Time and channels are never interpolated."""
        free = [at for at in range(len(self._letters)) if at not in self._plane]
        found = [at for letter in "qz" for at in free if self._letters[at] == letter]
        return found[-1] if found else None

    def describe(self, letters: str, plane: tuple[int, int] | None) -> None:
        """Offer what an image with these axes and this `plane` can have."""
        self._letters, self._plane = letters, plane or (letters.find("y"), letters.find("x"))
        is_volume = self._depth_axis is not None
        self.depth.visible, self.isotropic.visible = is_volume, is_volume and plane is None
        is_guess = is_volume and "z" not in letters and letters.count("q") > 1
        self.depth.label = f"Scale in axis {self._depth_axis}" if is_guess else "Scale in Z"
        if not is_volume:
            self.depth.value = 1
        if not is_volume or plane is not None:
            self.isotropic.value = False

    def set(self, scale: Any) -> None:
        """Show one factor, three, or "isotropic"."""
        self.isotropic.value = scale == ISOTROPIC
        if scale != ISOTROPIC:
            self.depth.value, self.plane.value = (
                scale[:2] if isinstance(scale, tuple) else (1, scale)
            )

    def options(self, plane: Any) -> dict[str, Any]:
        """The options of a `Step`, given the `plane` as that names it."""
        side, depth = self.plane.value, self._depth_axis
        if self.isotropic.value:
            return {"scale": ISOTROPIC}
        if self.depth.value == 1:
            return {"scale": side, "axes": plane}
        if depth is None:
            raise ValueError("This image has no Z axis; choose a stack, or another model.")
        axes = Step.name_axes([depth, *self._plane], self._letters)
        return {"scale": (self.depth.value, side, side), "axes": axes}

    def _show(self) -> None:
        is_on = self.isotropic.value
        self.plane.enabled = self.depth.enabled = not is_on
        self.depth.native.setSpecialValueText("from the calibration" * is_on)
        if is_on:
            self._typed, self.plane.value, self.depth.value = self.plane.value, 1, 1
        else:
            self.plane.value = self._typed


def _factor(label: str, value: float, tooltip: str) -> widgets.FloatSpinBox:
    return widgets.FloatSpinBox(
        value=value, min=1, max=MOST_SCALE, step=0.5, label=label, tooltip=tooltip
    )
