"""The "Make mask" section: a paintable Labels layer from a threshold on local contrast."""

from collections.abc import Callable
from typing import Any

import numpy as np
from magicgui import widgets
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_sparse_sr.pipeline.masks import percentiles, starting_percentile
from napari_sparse_sr.plugin.snapshot import Snapshot
from napari_sparse_sr.plugin.widgets.fields import Fold, Note, form


class MaskMaker(Fold):
    """Keeps a Labels layer at the slider's threshold, apart from the pixels painted by hand."""

    def __init__(self, make_button: widgets.PushButton, listen: Callable[[Any, Any], None]):
        self.threshold = widgets.Slider(
            value=65,
            min=0,
            max=99,
            readout=False,
            label="Threshold",
            tooltip="Move right to keep only the strongest structures. What you paint is kept.",
        )
        self.share = Note()
        self.make_button = make_button
        self.layer: Labels | None = None
        self._channels: list[tuple[np.ndarray, np.ndarray]] = []
        self._listen = listen
        tooltip = "Save time by recovering only the parts that have structure."
        super().__init__("Make a mask", tooltip, make_button, form(self.threshold), self.share)
        self.threshold.changed.connect(self._apply)

    def new_layer(self, textures: list[Snapshot]) -> Labels:
        """The mask for maps of local contrast, one for each channel. The slider now acts on it."""
        self.release()
        texture = textures[0]
        self._channels = [(one.pixels, percentiles(one.pixels)) for one in textures]
        self.threshold.value = max(starting_percentile(steps) for _, steps in self._channels)
        self._proposed = np.zeros(texture.pixels.shape, np.uint8)
        self._painted = np.zeros(texture.pixels.shape, bool)
        self.layer = Labels(self._proposed.copy(), name=texture.name, **texture.placement)
        self.layer.colormap = CyclicLabelColormap(colors=["transparent", "cyan"])
        self.layer.opacity, self.layer.brush_size = 0.3, max(10, max(texture.grid) // 40)
        self._listen(self.layer.events.set_data, self._show_share)
        self._listen(self.layer.events.paint, self._show_share)
        self._apply()
        return self.layer

    def release(self) -> None:
        """Let go of a layer that has left the viewer."""
        self.layer = None
        self._channels = []
        self._proposed = self._painted = np.empty(0)
        self.share.say("")

    def _apply(self) -> None:
        if self.layer is None or self.layer.data.shape != self._proposed.shape:
            return
        labels = self.layer.data
        self._painted |= labels != self._proposed
        selected = [texture >= steps[self.threshold.value] for texture, steps in self._channels]
        self._proposed = np.logical_or.reduce(selected).view(np.uint8)
        np.copyto(labels, self._proposed, where=~self._painted)
        self.layer.refresh()
        self._show_share()

    def _show_share(self) -> None:
        if self.layer is not None:
            share = np.count_nonzero(self.layer.data) / self.layer.data.size
            levels = ", ".join(f"{steps[self.threshold.value]:.3g}" for _, steps in self._channels)
            self.share.say(
                f"{share:.0%} selected, at a local contrast of {levels}. Paint to change it."
            )
