"""One call of `upscale` or `denoise`, as the widgets, the command and a history describe it."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from napari_sparse_sr.arrays.channels import per_channel
from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.arrays.views import Computed
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.models.library import (
    DEFAULT_DENOISER,
    DEFAULT_MODEL,
    load_model,
    pixel_size_notice,
)
from napari_sparse_sr.pipeline.denoise import denoise, given_name
from napari_sparse_sr.pipeline.passes import choose_passes
from napari_sparse_sr.pipeline.tile_jobs import Restoration
from napari_sparse_sr.pipeline.upscale import upscale
from napari_sparse_sr.runtime.progress import Progress

FUNCTIONS: dict[str, Any] = {"upscale": upscale, "denoise": denoise}
#: The options of a dictionary model, which the front ends offer beside the function's.
MODEL_OPTIONS = ("solver", "overlap")
#: As `dtype`, the type of whichever image the step is applied to.
AS_INPUT = "input"


def default_of(operation: str, option: str) -> Any:
    """What a function does without `option`; None for one that only a `Step` has."""
    parameter = inspect.signature(FUNCTIONS[operation]).parameters.get(option)
    return parameter and parameter.default


@dataclass(frozen=True)
class Step:
    """An `operation`, and those of its function's keywords that differ from the defaults.

    Beside these, `options` may hold `solver` and `overlap` for a dictionary model, and `customize`
    to adapt a denoiser to each channel first. A mapping for `deblur` stands for the image's own
    optics, with those fields stated. Axes are named by `name_axes`, so that a step means
    the same for a file and for the layer of one of its channels.
    """

    operation: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, operation: str, **options: Any) -> Self:
        """The step without what is None, False or the default."""

        def is_given(name: str, value: Any) -> bool:
            is_default = isinstance(value, str | int | float) and value == default_of(
                operation, name
            )
            return not (value is None or value is False or is_default)

        return cls(operation, {key: one for key, one in options.items() if is_given(key, one)})

    @staticmethod
    def name_axes(axes: Sequence[int], letters: str) -> tuple[str | int, ...]:
        """Each of `axes` by its letter, or by its number if the letter stands for several."""
        return tuple(letters[at] if letters.count(letters[at]) == 1 else at for at in axes)

    def apply(self, image: Image, mask: Any = None, progress: Progress | None = None) -> Image:
        """The lazy result. Pixels are read now only to measure the noise, or to customize."""
        options = dict(self.options)
        if "axes" in options:
            options["axes"] = [_axis(image, name) for name in options["axes"]]
        if "along" in options:
            options["along"] = _axis(image, options["along"], "zt")
        if isinstance(options.get("dtype"), str) and options["dtype"] == AS_INPUT:
            options["dtype"] = image.dtype
        if isinstance(options.get("deblur"), Mapping):
            options["deblur"] = _optics(image, options["deblur"])
        if options.pop("customize", False):
            return per_channel(
                image, lambda at, part: _customized(part, channel_mask(mask, at), options, progress)
            )
        changes = {name: options.pop(name) for name in MODEL_OPTIONS if name in options}
        if not changes:
            return FUNCTIONS[self.operation](image, mask=mask, **options)
        model, scale = options.get("model", DEFAULT_MODEL), options.get("scale")
        passes, factor = choose_passes(
            model, max(scale[-2:]) if isinstance(scale, tuple) else scale
        )
        options["model"] = [one.with_options(**changes) for one in passes] or model
        options["scale"] = scale or factor
        return recorded(upscale(image, mask=mask, **options), model=given_name(model), **changes)


def recorded(result: Image, **entries: Any) -> Image:
    """`result` with more in its provenance, or in that of each of its channels."""
    record = dict(result.provenance)
    if "channels" in record:
        return replace(result, provenance={"channels": [r | entries for r in record["channels"]]})
    return replace(result, provenance=record | entries)


def of_channels(result: Image, picked: Sequence[int], whole: Image) -> Image:
    """`result` with a record for each channel that says which one of `whole` it was made from."""
    shared = dict(result.provenance)
    records, noises = shared.get("channels"), shared.get("noise", ())
    if records is None:
        is_each = len(noises) == len(picked)
        own = [{"noise": [noise]} for noise in noises] if is_each else [{}] * len(picked)
        records = [shared | one for one in own]
    each = [
        record | {"input_channel": [at, whole.channel_count], "input_provenance": whole.provenance}
        for at, record in zip(picked, records, strict=True)
    ]
    return replace(result, provenance={"channels": each} if len(each) > 1 else each[0])


def channel_mask(mask: Any, index: int) -> Any:
    """The part of `mask` for one channel, if it has one for each."""
    has_channels = isinstance(mask, Image) and mask.channel_count > 1
    return mask.crop(c=slice(index, index + 1)) if has_channels else mask


def jobs_of(result: Image) -> list[Restoration]:
    """The jobs that a lazy result has yet to run, the last one first."""
    jobs, pixels = [], result.pixels
    while isinstance(pixels, Computed) and isinstance(pixels.job, Restoration):
        jobs.append(pixels.job)
        pixels = pixels.inputs[0]
    return jobs


def model_notices(image: Image, result: Image) -> list[str]:
    """What the user should know about using the models of `result` on `image`."""
    first = [
        model for job in jobs_of(result)[:1] for model in job.chain.models if model.scale != 1
    ][:1]
    notices = [notice for one in first if (notice := pixel_size_notice(one, image.pixel_size))]
    records = result.provenance.get("channels", [result.provenance])
    if any(record.get("customize") is False for record in records):
        notices.append(f"Customizing did not help with {image.name!r}, so the model was kept.")
    return notices


def uses_omp(options: Mapping[str, Any]) -> bool:
    """Whether these options of `denoise` choose a patch dictionary."""
    model = options.get("model", DEFAULT_DENOISER)
    return "dictionary" in options or load_model(model).kind == "denoising dictionary"


def _axis(image: Image, name: str | int, stand_ins: str = "z") -> str | int:
    """The one unnamed axis of a plain stack is whatever it is called, and has `stand_ins`."""
    if name == "q" and "q" not in image.axes:
        return next((letter for letter in stand_ins if letter in image.axes), stand_ins[0])
    is_unnamed = name in ("q", "z", "t") and (name == "q" or name not in image.axes)
    return image.axes.index("q") if is_unnamed and image.axes.count("q") == 1 else name


def _optics(image: Image, stated: Mapping[str, Any]) -> Any:
    from napari_sparse_sr.imaging.optics import Optics

    each = tuple(Optics.from_image(image, at, **stated) for at in range(image.channel_count))
    return each if len(set(each)) > 1 else each[0]


def _customized(
    channel: Image, mask: Any, options: dict[str, Any], progress: Progress | None
) -> Image:
    from napari_sparse_sr.models.dictionary.patch_dictionary import load_dictionary
    from napari_sparse_sr.training.customize import customization
    from napari_sparse_sr.training.dictionary.denoising import customize_denoiser

    if "along" in options:
        raise ValueError("A customized denoiser works plane by plane; leave out the neighbours.")
    key = "dictionary" if "dictionary" in options else "model"
    start, axes = options.get(key, DEFAULT_DENOISER), options.get("axes")
    model: Model
    if uses_omp(options):
        sigma = options.get("sigma")
        model = customize_denoiser([channel], sigma, dictionary=start, axes=axes, progress=progress)
        has_helped = model.checksum != load_dictionary(start).checksum
    else:
        outcome = customization(start, low_res=[channel], axes=axes, progress=progress)
        model, has_helped = outcome.model, outcome.improved
    options = options | {key: model}
    result = denoise(channel, mask=mask, **options)
    return recorded(result, customize=has_helped, **{key: given_name(start)})
