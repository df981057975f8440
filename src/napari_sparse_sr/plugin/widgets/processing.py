"""What Upscale and Denoise share: images and a mask in; a preview, layers or files out."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from magicgui import widgets
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes

from napari_sparse_sr.history.step import Step
from napari_sparse_sr.plugin import view
from napari_sparse_sr.plugin.layers import LayerJob
from napari_sparse_sr.plugin.mask_layers import contrast_map, fits_a_mask, is_blank, mask_for
from napari_sparse_sr.plugin.snapshot import Snapshot
from napari_sparse_sr.plugin.widgets.batch import Batch
from napari_sparse_sr.plugin.widgets.export import Export
from napari_sparse_sr.plugin.widgets.fields import Choice, layer_choice, row
from napari_sparse_sr.plugin.widgets.mask_maker import MaskMaker
from napari_sparse_sr.plugin.widgets.preview import Preview
from napari_sparse_sr.plugin.widgets.results import ResultPanel
from napari_sparse_sr.runtime.progress import Progress, Update


class ProcessingPanel(ResultPanel):
    """A widget whose controls describe one step, to be taken with each chosen image."""

    def __init__(self, napari_viewer: ViewerModel, verb: str, types: Sequence[tuple[str, Any]]):
        super().__init__(napari_viewer, f"The layers to {verb.lower()}.")
        self.mask_layer = layer_choice(
            self.viewer,
            (Labels, Shapes),
            "Mask",
            "Work only where this Labels or Shapes layer is set.",
        )
        self.every_plane = widgets.CheckBox(
            text="Same mask on every plane",
            tooltip="Use what is marked on any plane of a stack for all of its planes.",
        )
        #: A letter for each axis of the chosen images, if they agree.
        self.letters = ""
        self.axes = Choice("Plane", "The two axes that form each 2-D image.", self._planes)
        self.dtype = Choice(
            "Output type", "Float keeps fractions of a count, and needs more memory.", types
        )
        make = self.action("Make mask", "Add a Labels layer over the structures.", self._make_mask)
        self.mask_maker = MaskMaker(make, self.listen)
        self.preview = Preview(self, self.images, self.jobs)
        self.run_button = self.action(verb, f"{verb} the whole of each chosen image.", self.run)
        self.export = Export(self, self.images, self.jobs, self.offer)
        self.batch = Batch(self, self._step_for_files)
        self._described: list[Image] = []
        self._first_values: list[tuple[Any, Any]] = []
        self.forget_with_layer(self.axes, self.dtype, self.every_plane, self.export.region)

    def step(self, layer: Image | None) -> Step:
        """Gather the settings for `layer`, or for files."""
        raise NotImplementedError

    def forget_with_layer(self, *controls: Any) -> None:
        """These describe the chosen images, and get their present values back for other ones."""
        self._first_values += [(control, control.value) for control in controls]

    def arrange(self, parts: Any, *footer: widgets.Widget) -> None:
        buttons = row(self.preview.button, self.run_button, self.export.button)
        super().arrange([*parts, self.export, self.batch], self.preview.note, buttons, *footer)
        self._body.changed.connect(self.settings_changed)
        self.images.changed.connect(self.show_images)
        self.listen_to_layers({"axis_labels", "units"}, self.show_images)
        self.axes.changed.connect(self.show_images)
        self.mask_layer.changed.connect(self.show_images)
        self.show_images()

    def settings_changed(self) -> None:
        self.offer.withdraw()
        self.preview.renew()

    def refresh(self) -> None:
        super().refresh()
        if self.mask_maker.layer not in self.viewer.layers:
            self.mask_maker.release()

    def show_images(self) -> None:
        """Offer the options that the chosen images have, and drop those set for other images."""
        chosen = self.images.chosen
        each = {Snapshot.of(layer).axes[: layer.ndim] for layer in chosen}
        letters = each.pop() if len(each) == 1 else ""
        before, self._described = self._described, chosen
        is_other = letters != self.letters or not set(before) & set(chosen)
        self.letters = letters
        if is_other and before:
            for control, value in self._first_values:
                control.value = value
        if is_other:
            self.describe(chosen)
        self.axes.reset_choices()
        self.axes.visible = len(letters) > 2
        is_stack = any(layer.ndim > 2 for layer in chosen)
        self.every_plane.visible = is_stack and self.mask_layer.value is not None
        self.export.show_frames(self.axes.value, is_other)

    def describe(self, layers: Sequence[Image]) -> None:
        """Fill in what `layers` tell, when they have taken the place of other images."""

    def show_updates(self, updates: list[Update]) -> None:
        super().show_updates(updates)
        self.batch.show_news()

    def show_busy(self) -> None:
        super().show_busy()
        self.batch.show_news()

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # another widget's tab, and not a minimised window
            self.preview.stop()

    @property
    def plane(self) -> Any:
        """The chosen plane as a `Step` names it, or None for the usual one."""
        return self.axes.value and Step.name_axes(self.axes.value, self.letters)

    def jobs(self) -> Callable[[Progress | None], list[LayerJob]]:
        """Gather the settings now; the function that comes back can run on any thread."""
        mask, gathered = self.mask_layer.value, []
        if mask is not None and is_blank(mask):
            raise ValueError(f"The mask {mask.name!r} is empty; mark a region, or choose no mask.")
        for layer in self.images.required():
            source = Snapshot.of_image(layer)
            placed = mask_for(source, mask, self.axes.value, self.every_plane.value)
            gathered.append((source, [self.step(layer)], placed))
        name = None if mask is None else mask.name
        return lambda progress: [LayerJob.of(*one, name, progress) for one in gathered]

    def add_results(self, *arguments: Any) -> None:
        self.preview.stop()
        super().add_results(*arguments)
        if self.mask_layer.value is not None:
            self.mask_layer.value.visible = False

    def _step_for_files(self) -> Step:
        if self.mask_layer.value is not None:
            raise ValueError("A mask suits one image; set Mask to none to process a folder.")
        return self.step(None)

    def _planes(self, _: object) -> list[tuple[str, Any]]:
        if not self.letters:
            return [("y and x", None)]
        names = [f"axis {at}" if one == "q" else one for at, one in enumerate(self.letters)]
        pairs = itertools.combinations(range(len(names)), 2)
        named = {f"{names[a]} and {names[b]}": (a, b) for a, b in pairs}
        others = [(name, pair) for name, pair in named.items() if "c" not in name.split()]
        usual = {self.letters.index("y"), self.letters.index("x")}
        return [("y and x", None), *((name, pair) for name, pair in others if set(pair) != usual)]

    def run(self) -> None:
        """Make a layer from each chosen image."""
        self.make_layers(self.images.chosen, self.jobs())

    def _make_mask(self) -> None:
        image, *others = map(Snapshot.of_image, self.images.required())
        channels = [image, *filter(image.shares_grid, others)]
        axes = self.axes.value or image.plane
        is_flat = self.every_plane.value or not fits_a_mask(image)
        plane = view.current_plane(self.viewer, image, axes) if is_flat else None

        def done(contrast: Snapshot) -> None:
            layer = self.viewer.add_layer(self.mask_maker.new_layer(contrast))
            self.mask_layer.value, self.every_plane.value = layer, is_flat
            layer.mode = "paint"

        self.start(lambda progress: contrast_map(channels, axes, plane, progress), done)
