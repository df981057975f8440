"""The Upscale widget."""

from magicgui import widgets
from napari.components import ViewerModel
from napari.layers import Image

from napari_sparse_sr.models.base import MOST_SCALE
from napari_sparse_sr.models.library import load_model
from napari_sparse_sr.pipeline.upscale import plan
from napari_sparse_sr.plugin.widgets.fields import (
    Choice,
    Fold,
    ModelChoice,
    Note,
    Number,
    column,
    form,
    is_dictionary,
    row,
)
from napari_sparse_sr.plugin.widgets.processing import Planner, ProcessingPanel

_SOLVERS = [("the model's own", None), ("LISTA", "lista"), ("exact lasso", "lasso"), ("OMP", "omp")]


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
        self.own_models: dict[Image, ModelChoice] = {}
        self.each_model = widgets.CheckBox(
            text="A model for each image", tooltip="For channels that need different models."
        )
        self.each_model.changed.connect(self.show_images)
        self._own_fields = column()
        self.solver = Choice("Solver", "How a dictionary model finds its codes.", _SOLVERS)
        self.overlap = Number(
            "Overlap", "Pixels shared by neighbouring patches. Less is faster.", "the model's own"
        )
        self.model.choice.changed.connect(self._show_model_options)
        more = form(
            self.axes, self.threshold, self.dtype, self.luminance, self.solver, self.overlap
        )
        self._show_model_options()
        self.arrange(
            [
                form(self.images, self.scale, self.model, self.each_model),
                self._own_fields,
                form(self.mask_layer, self.every_plane),
                self.mask_maker,
                Fold("More options", "Axes, output type, and ways to save time.", more),
            ]
        )

    def _show_model_options(self) -> None:
        self.solver.visible = self.overlap.visible = is_dictionary(self.model.value)

    def show_images(self) -> None:
        super().show_images()
        chosen = self.images.chosen
        self.each_model.visible = len(chosen) > 1
        self.luminance.visible = any(layer.rgb for layer in chosen)
        before = {layer: field.value for layer, field in self.own_models.items()}
        self.own_models = {}
        self._own_fields.clear()
        for layer in chosen if self.each_model.value and len(chosen) > 1 else []:
            field = self.own_models[layer] = ModelChoice("", "The model for this image alone.")
            field.value = before.get(layer, self.model.value)
            caption = Note()
            self._own_fields.append(row(caption, field))
            self._own_fields[-1].native.layout().setStretch(0, 2)
            self._own_fields[-1].native.layout().setStretch(1, 5)
            caption.say(layer.name)
        self._own_fields.visible = bool(self.own_models)

    def planner(self, layer: Image) -> Planner:
        scale, model = self.scale.value, self.own_models.get(layer, self.model).value
        asked = {"solver": self.solver.value, "overlap": self.overlap.number}
        changes = {name: value for name, value in asked.items() if value is not None}
        if changes and is_dictionary(self.model.value) and is_dictionary(model):
            model = load_model(model).with_options(**changes)
        options = {
            "model": model,
            "axes": self.axes.value,
            "threshold": self.threshold.number or 0.0,
            "dtype": self.dtype.value,
            "colour": "luminance" if self.luminance.value else "channels",
        }
        return lambda source, _: plan(source.pixels, scale, rgb=source.rgb, **options)
