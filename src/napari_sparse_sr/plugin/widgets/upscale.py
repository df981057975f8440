"""The Upscale widget."""

from magicgui import widgets
from napari.components import ViewerModel
from napari.layers import Image

from napari_sparse_sr.models.base import MOST_SCALE
from napari_sparse_sr.pipeline.upscale import plan
from napari_sparse_sr.plugin.widgets.fields import Fold, ModelChoice, Number, form
from napari_sparse_sr.plugin.widgets.processing import Planner, ProcessingPanel


class Upscale(ProcessingPanel):
    """Enlarge image layers."""

    def __init__(self, napari_viewer: ViewerModel):
        super().__init__(napari_viewer, "Upscale")
        self.scale = widgets.FloatSpinBox(
            value=2,
            min=1.01,
            max=MOST_SCALE,
            step=0.5,
            label="Scale",
            tooltip="How many output pixels go along the side of an input pixel.",
        )
        self.model = ModelChoice(
            "Model",
            "general suits real images with unknown blur and noise; clean and coupled suit sharp, "
            "noise-free ones. Models that you train or customize are listed too.",
        )
        self.threshold = Number(
            "Skip below",
            "Keep bicubic wherever the local standard deviation is lower, in the image's units.",
            "recover everything",
        )
        self.luminance = widgets.CheckBox(
            text="Sharpen brightness only",
            tooltip="Faster for RGB, but detail of one stain can leak into another.",
        )
        more = form(self.axes, self.threshold, self.dtype, self.luminance)
        self.arrange(
            [
                form(self.images, self.scale, self.model, self.mask, self.every_plane),
                self.mask_maker,
                Fold("More options", "Axes, output type, and ways to save time.", more),
            ]
        )

    def planner(self, layer: Image) -> Planner:
        scale = self.scale.value
        options = {
            "model": self.model.value,
            "axes": self.axes.value,
            "threshold": self.threshold.number or 0.0,
            "dtype": self.dtype.value,
            "colour": "luminance" if self.luminance.value else "channels",
        }
        return lambda source, _: plan(source.pixels, scale, rgb=source.rgb, **options)
