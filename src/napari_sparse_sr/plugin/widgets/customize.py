"""The Customize dictionary widget."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image

from napari_sparse_sr.models.library import DEFAULT_MODEL, load_family
from napari_sparse_sr.pipeline.scales import ISOTROPIC, geometry_of
from napari_sparse_sr.plugin.layer_images import as_file_image
from napari_sparse_sr.plugin.snapshot import Snapshot
from napari_sparse_sr.plugin.widgets.example_picker import (
    ALONG_Z,
    DENOISE,
    ENLARGE,
    LOW_ONLY,
    PAIRS,
    REPEATS,
    SHARP,
    models_for,
)
from napari_sparse_sr.plugin.widgets.fields import Choice, ModelChoice, Number, is_dictionary
from napari_sparse_sr.plugin.widgets.learning import (
    LearningPanel,
    Trained,
    show_default,
    steps_field,
    summary_of,
)
from napari_sparse_sr.runtime.checks import whole_number
from napari_sparse_sr.training.customize import customization
from napari_sparse_sr.training.searches import default_steps
from napari_sparse_sr.training.volumes import starting_points, training_scale

_STRATEGIES = [("C-KSVD", "c-ksvd"), ("closed form", "closed-form"), ("sparse correction", "l1")]
_AXES = {"t": "time", "z": "Z"}
_DESCENDING = ("convolutional", "multigrid")
_SOURCES = {
    ENLARGE: (SHARP, PAIRS, LOW_ONLY),
    DENOISE: (LOW_ONLY, REPEATS, PAIRS, SHARP),
    ALONG_Z: (LOW_ONLY,),
}


class Customize(LearningPanel):
    """Adapt a model to the user's own images."""

    starts_from = "starting model"

    def __init__(self, napari_viewer: ViewerModel):
        advice = "Start here: it tunes a ready model in seconds. The Train widgets start from zero."
        super().__init__(napari_viewer, "Customize", "my microscope", advice, _SOURCES)
        picker = self.examples
        self.original = ModelChoice(
            "Start from",
            "The model to adapt. It stays as it is.",
            lambda: models_for(picker.goal.value),
        )
        self.repeats = Choice(
            "Repeats along",
            "The axis whose frames show the same field.",
            lambda _: self._stack_axes(),
        )
        self.strength = Number(
            "Stay close",
            "How strongly the model is held to the original (gamma). Zero sets it free.",
            "auto: by the amount of data",
        )
        self.steps = steps_field()
        self.strategy = Choice(
            "Update",
            "How the atoms move: one by one, all at once, or in only a few of their values.",
            _STRATEGIES,
        )
        self.follow_scale_of(self.original)
        picker.fields.append(self.repeats)
        self.arrange_training(
            [picker.goal, self.original], [self.strength, self.steps, self.strategy]
        )
        picker.goal.changed.connect(self._change_goal)
        picker.source.changed.connect(self._follow_image)
        picker.on_new_image.append(self._follow_image)
        self.original.choice.changed.connect(self._show_options)
        self._change_goal()

    def start_from(self, model: Any, layers: Sequence[Image]) -> None:
        """Get ready to adapt `model` to `layers`, as the microscope gave them."""
        picker = self.examples
        picker.goal.value = DENOISE if list(load_family(model)) == [1] else ENLARGE
        if model in models_for(picker.goal.value) or not isinstance(model, str):
            self.original.value = model
        picker.source.value = LOW_ONLY
        picker.low_res.value = list(layers)

    def _change_goal(self) -> None:
        goal = self.examples.goal.value
        self.original.value = next(iter(models_for(goal)), DEFAULT_MODEL)
        self.scale.visible, self.results.visible = goal != DENOISE, False
        self.scale.label, self.scale.value = "Scale in Z" if goal == ALONG_Z else "Scale", 2
        self._show_options()
        self._follow_image()

    def _show_options(self) -> None:
        self.strategy.visible = is_dictionary(self.original.value)
        self.strength.value, self.strategy.value = "", self.strategy.choices[0]
        with self.reporting():
            start = starting_points(self.original.value, self._model_scale())[1]
            self.steps.visible = start.kind in _DESCENDING
            show_default(self.steps, default_steps(start))

    def _follow_image(self) -> None:
        picker = self.examples
        self.repeats.reset_choices()
        self.repeats.value = self.repeats.choices[0]
        self.repeats.visible = picker.source.value == REPEATS
        if picker.goal.value == ALONG_Z and picker.targets():
            with contextlib.suppress(ValueError, TypeError):  # without a calibration the user says
                image = as_file_image(Snapshot.of_image(picker.targets()[0]))
                factor = geometry_of(image, ISOTROPIC, None, None).scales[0]
                self.scale.value = math.ceil(max(factor, self.scale.min))

    def _stack_axes(self) -> list[tuple[str, int]]:
        layers = self.examples.targets()
        letters = Snapshot.of(layers[0]).axes if layers else ""
        axes = sorted((one != "t", at, one) for at, one in enumerate(letters) if one not in "cyxs")
        named = [(_AXES.get(letter, f"axis {at}"), at) for _, at, letter in axes]
        return named or [("the first axis", 0)]

    def _model_scale(self) -> Any:
        return training_scale(self._scale()) if self.examples.goal.value == ALONG_Z else None

    def _scale(self) -> Any:
        scale = self.scale.value
        return {ENLARGE: scale, DENOISE: 1, ALONG_Z: (scale, 1, 1)}[self.examples.goal.value]

    def starting_model(self) -> Any:
        return self.original.value

    def trainer(self) -> Callable[..., Trained]:
        start, steps = self.original.value, self.steps.number
        settings = {
            "scale": self._scale(),
            "strength": "auto" if self.strength.number is None else self.strength.number,
            "steps": steps and whole_number("Steps", steps),
            "strategy": self.strategy.value if is_dictionary(start) else None,
            "repeats": self.repeats.value if self.examples.source.value == REPEATS else None,
        }

        def trained(images: Any, **options: Any) -> Trained:
            result = customization(start, images, **settings, **options)
            method = f"Method: {result.method}."
            if not result.improved:
                return Trained(None, f"{result.message} {method}", {"Original": result.original})
            shown = {"Before": result.original, "After": result.model}
            return Trained(result.model, f"{summary_of(result.model)} {method}", shown)

        return trained
