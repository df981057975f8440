"""`upscale_layer`: a napari image in, and one that lies exactly over it out."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from napari.layers import Image, Layer
from numpy.typing import DTypeLike

from napari_sparse_sr.arrays import image as arrays
from napari_sparse_sr.arrays.axes import Layout, axis_numbers
from napari_sparse_sr.arrays.pixels import is_lazy
from napari_sparse_sr.arrays.views import evaluate, leaves, read, reordered
from napari_sparse_sr.arrays.windows import check_fits
from napari_sparse_sr.history.entries import Entry
from napari_sparse_sr.history.prose import noise_text
from napari_sparse_sr.history.record import histories
from napari_sparse_sr.history.regions import cropped_along, zoom_between
from napari_sparse_sr.history.step import Step, jobs_of, model_notices, recorded
from napari_sparse_sr.models.library import DEFAULT_DENOISER, DEFAULT_MODEL, ModelLike
from napari_sparse_sr.pipeline.levels import viewing_levels, warm_up
from napari_sparse_sr.plugin.layer_images import as_file_image
from napari_sparse_sr.plugin.mask_layers import mask_for
from napari_sparse_sr.plugin.snapshot import CHANNEL, FILES, OPTICS, PROVENANCE, UNEVEN, Snapshot
from napari_sparse_sr.runtime.progress import Progress

# Larger results are lazy. The side is what graphics cards commonly take as one texture.
_MOST_BYTES = 512 << 20
_LONGEST_SIDE = 16384


def upscale_layer(
    layer: Image,
    scale: float | Sequence[float] | str | None = None,
    *,
    model: ModelLike | Sequence[ModelLike] = DEFAULT_MODEL,
    denoise: float = 0.0,
    deblur: Any = None,
    noise: Any = None,
    denoiser: ModelLike = DEFAULT_DENOISER,
    rgb: bool | None = None,
    axes: Sequence[int | str] | None = None,
    mask: Any = None,
    every_plane: bool = False,
    threshold: float | Sequence[float] = 0.0,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
    colour: str = "channels",
    region: Sequence[slice] | None = None,
    lazy: bool | None = None,
    progress: Progress | None = None,
) -> Image:
    """Upscale a napari image into a new layer, with the same place in the world and the same look.

    Parameters
    ----------
    layer : napari.layers.Image
        The image. The finest level of a multiscale one is used. Its axis labels say which axes are
        the plane and the channels, and its scale is the calibration for "isotropic".
    scale, model, denoise, deblur, noise, denoiser, axes, threshold, dtype, tile, colour, progress
        As in `upscale`.
    rgb : bool, optional
        Only to confirm what the layer says.
    mask : Labels layer, Shapes layer or array, optional
        Where recovery is wanted. A layer is matched to the image through world coordinates, and
        a 2-D one applies to every plane. An array lies on the image's grid, as in `upscale`.
    every_plane : bool
        Apply what the mask layer marks on any plane of a stack to all planes.
    region : tuple of slices, optional
        Compute only this part, now: a slice of input pixels for each axis apart from colour.
    lazy : bool, optional
        Give a multiscale layer that computes the tiles in view. By default a lazy, multiscale or
        large layer does.

    Returns
    -------
    napari.layers.Image
        Not yet in a viewer. `metadata["sparse_sr"]` records the models, the settings and the
        earlier steps.

    Examples
    --------
    >>> import numpy as np
    >>> layer = Image(np.ones((4, 16, 16)), name="cells", scale=(0.6, 0.2, 0.2))
    >>> result = upscale_layer(layer, "isotropic")
    >>> result.name, result.data.shape
    ('cells isotropic', (12, 16, 16))
    """
    source = Snapshot.of_image(layer)
    if rgb not in (None, source.rgb):
        raise ValueError("A layer knows whether it is colour; leave out rgb.")
    step = Step.of(
        "upscale",
        scale=scale,
        model=model,
        denoise=denoise,
        deblur=deblur,
        noise=noise,
        denoiser=denoiser,
        rgb=rgb or None,
        axes=axes,
        threshold=threshold,
        dtype=dtype,
        tile=tile,
        colour=colour,
    )
    plane = None if axes is None else axis_numbers(as_file_image(source), axes, (2, 3))[-2:]
    name = mask.name if isinstance(mask, Layer) else None if mask is None else "array"
    task = LayerJob.of(source, [step], mask_for(source, mask, plane, every_plane), name)
    for notice in model_notices(task.image, task.output):
        warnings.warn(notice, stacklevel=2)
    return task.result(region, lazy, progress).to_image()


@dataclass(frozen=True)
class LayerJob:
    """A layer as an `image`, and the lazy `output` of some steps. Any thread can run it."""

    source: Snapshot
    image: arrays.Image
    output: arrays.Image
    #: The steps as they will be recorded.
    entries: tuple[Entry, ...]
    #: Whether the mask differs between planes.
    is_planewise: bool = False

    @classmethod
    def of(
        cls,
        source: Snapshot,
        steps: Sequence[Step],
        mask: Any = None,
        mask_name: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Plan `steps`, which may measure the noise. A `mask` is for a single step."""
        output = image = as_file_image(source)
        rank = len(getattr(mask, "shape", ()))
        if source.rgb and not image.rgb and rank == source.ndim > 2:
            mask = reordered(mask, [*range(rank), None])
        for step in steps:
            channel = source.state["metadata"].get(CHANNEL) if output is image else None
            noted: dict[str, Any] = {"mask": mask_name}
            noted |= {"input_channel": list(channel)} if channel else {}
            noted |= {"input_size": image.size} if output is image and image.files else {}
            output = recorded(step.apply(output, mask, progress), **noted)
        entries = histories([(output.provenance, ())])[0].entries[-len(steps) :]
        is_planewise = sum(length > 1 for length in getattr(mask, "shape", ())) > 2
        return cls(source, image, output, entries, is_planewise)

    def over(self, source: Snapshot) -> Self:
        """The same job, with the look that its layer has now."""
        return replace(self, source=source)

    @property
    def name(self) -> str:
        """The source's name, and what was done to it."""
        return " ".join([self.source.name, *(entry.label for entry in self.entries)])

    @property
    def zoom(self) -> tuple[float, ...]:
        """The enlargement along each of the layer's axes."""
        return zoom_between(self.image, self.output)[: self.source.ndim]

    @property
    def is_large(self) -> bool:
        """Whether the result is better browsed than held in memory."""
        return (
            len(self.source.levels) > 1
            or is_lazy(self.source.pixels)
            or self.output.size * self.output.dtype.itemsize > _MOST_BYTES
            or max(self.output.shape[axis] for axis in self._layout.axes) > _LONGEST_SIDE
        )

    @property
    def _layout(self) -> Layout:
        plane = next((job.layout.axes for job in jobs_of(self.output)), self.source.plane)
        return Layout.of(self.image.shape, self.source.rgb, plane)

    def warm_up(self, progress: Progress) -> None:
        """Compile now what a viewer would otherwise wait for."""
        for job in jobs_of(self.output):
            warm_up(job, progress)

    def remarks(self) -> list[str]:
        """What the user should know: a mask that may be hidden, the noise, a model out of place."""
        found = []
        for entry in self.entries:
            if entry.mask is not None:
                planes = ", on the planes where it is drawn" * self.is_planewise
                found.append(f"Only within the mask {entry.mask!r}{planes}.")
            if entry.noise:
                noise = "; ".join(map(noise_text, entry.noise))
                found.append(f"Noise in {self.source.name!r}: {noise}.")
        return found + model_notices(self.image, self.output)

    def result(
        self,
        region: Sequence[slice] | None = None,
        lazy: bool | None = None,
        progress: Progress | None = None,
    ) -> Snapshot:
        """The output and its placement; the arguments are as in `upscale_layer`."""
        source, output = self.source, self.output if region is None else self._part(region)
        if region is None and (self.is_large if lazy is None else lazy):
            levels = viewing_levels(output.pixels, source.levels, self._layout)
        else:
            check_fits(output.size * output.dtype.itemsize)
            window = tuple(map(range, output.shape))
            inputs = (read(*need) for need in leaves(output.pixels, window))
            levels = [evaluate(output.pixels, window, inputs, progress)]
        moved = zip(output.translate, self.output.translate, output.scale, strict=True)
        start = [round((own - whole) / step) for own, whole, step in moved][: source.ndim]
        known = source.state["metadata"]
        metadata = {key: known[key] for key in (CHANNEL, OPTICS, UNEVEN) if key in known}
        metadata |= {PROVENANCE: dict(output.provenance), FILES: source.files}
        return source.derived(levels, self.name, self.zoom, start, metadata=metadata)

    def _part(self, region: Sequence[slice]) -> arrays.Image:
        rank = self.source.ndim
        is_box = isinstance(region, tuple | list) and len(region) == rank
        if not (is_box and all(isinstance(part, slice) and not part.step for part in region)):
            raise ValueError(f"region must be {rank} slices without steps, one for each axis.")
        return cropped_along(self.image, self.output, dict(enumerate(region)))
