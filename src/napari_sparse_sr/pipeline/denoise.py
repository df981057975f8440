"""`denoise`: a model of scale one, on the tiling path of `upscale`."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from napari_sparse_sr.arrays.axes import Layout, axis_numbers, layout_of
from napari_sparse_sr.arrays.pixels import as_image
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.models.library import (
    DEFAULT_DENOISER,
    ModelLike,
    load_model,
    sibling,
)
from napari_sparse_sr.pipeline.chain import Chain
from napari_sparse_sr.pipeline.denoise_step import Denoise
from napari_sparse_sr.pipeline.running import job_fields, run
from napari_sparse_sr.pipeline.scales import with_depth
from napari_sparse_sr.pipeline.tile_jobs import Restoration
from napari_sparse_sr.runtime.checks import number
from napari_sparse_sr.runtime.progress import Progress

if TYPE_CHECKING:
    from napari_sparse_sr.imaging.noise import Noise


def denoise(
    image: Any,
    sigma: Any = None,
    *,
    model: ModelLike = DEFAULT_DENOISER,
    strength: float = 1.0,
    along: int | str | None = None,
    dictionary: Any = None,
    rgb: bool | None = None,
    axes: tuple[int, int] | None = None,
    mask: Any = None,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Remove the camera's noise from an image or a stack of planes.

    Parameters
    ----------
    image : array or Image
        Real pixels with at least two axes.
    sigma : float or Noise, or one for each channel, optional
        The noise; a number is the standard deviation of white noise in the image's units.
        By default it is measured for each channel, which reads a sample of a lazy image.
    model : str, path or Model
        A name from `list_models("denoise")`, a model file or a model.
    strength : float
        From 0, which changes nothing, to 1.
    along : int or str, optional
        The axis, by number or letter, whose neighbouring planes or frames help.
    dictionary : str, path, array or PatchDictionary, optional
        Denoise by OMP instead, with "stock", "dct", the result of `customize_denoiser` or its
        saved file, or flattened square patches as rows.
    mask : array, optional
        True where denoising is wanted; the input is kept elsewhere.
    dtype : data type, optional
        The result's type. By default grey integers become float32, and other types are kept.
        Integers are rounded so that means are kept.
    rgb, axes, tile, progress
        As in `upscale`. Colours are denoised one by one, and alpha is kept.

    Returns
    -------
    array or Image
        Of the same kind as `image`, and lazy if that is.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> bool(denoise(noisy).std() < 1)
    True
    """
    image = as_image(image)
    job = plan_denoise(
        image,
        sigma,
        model=model,
        strength=strength,
        along=along,
        dictionary=dictionary,
        rgb=rgb,
        axes=axes,
        dtype=dtype,
        tile=tile,
    )
    return run(job, image, mask, progress)


def plan_denoise(
    image: Any,
    sigma: Any = None,
    *,
    model: ModelLike = DEFAULT_DENOISER,
    strength: float = 1.0,
    along: int | str | None = None,
    dictionary: Any = None,
    rgb: bool | None = None,
    axes: tuple[int, int] | None = None,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
) -> Restoration:
    """The job for `denoise`'s arguments. Pixels are read only to measure the noise."""
    layout, strength = layout_of(image, rgb, axes), checked_strength("strength", strength)
    settings = {"operation": "denoise", "model": given_name(model), "strength": strength}
    if dictionary is not None:
        from napari_sparse_sr.models.dictionary.patch_dictionary import load_dictionary

        if model != DEFAULT_DENOISER:
            raise ValueError("model and dictionary both choose the denoiser; give only one.")
        model = load_dictionary(dictionary)
        settings |= {"model": None, "dictionary": given_name(dictionary)}
    depth = None if along is None else axis_numbers(image, [along], (1,), "along")[0]
    if depth is not None:
        layout = with_depth(image, layout, depth)
    length = 1 if depth is None else layout.shape[depth]
    step = Denoise(load_denoiser(model, length > 1), strength, length)
    if dtype is None and not layout.rgb and (image.dtype.kind != "f" or image.dtype.itemsize < 4):
        dtype = np.float32
    common = job_fields(image, layout, rgb, dtype, tile)
    noises = noises_of(image, sigma, layout)
    settings |= {"along": depth, "noise_measured": sigma is None}
    if len(noises) == 1 and noises[0].gain == 0:
        settings["sigma"] = noises[0].read
    return Restoration(
        chain=Chain((step,)), depth=depth, noises=noises, settings=settings, **common
    )


def checked_strength(name: str, value: Any) -> float:
    """From 0 to 1; True is 1."""
    return number(name, float(value) if isinstance(value, bool | np.bool_) else value, 0, 1)


def given_name(model: Any) -> Any:
    """A model argument as JSON data: its name or path, a list of those, or None for an object."""
    if isinstance(model, list | tuple):
        return list(map(given_name, model))
    if not isinstance(model, str | os.PathLike):
        return None
    path, home = Path(model), Path(os.path.expanduser("~"))
    # Results get shared, and a home folder gives away its owner's name.
    return f"~/{path.relative_to(home).as_posix()}" if home in path.parents else os.fspath(model)


def load_denoiser(model: ModelLike, along: bool = False) -> Model:
    """The member of `model`'s family that denoises, with neighbouring planes if `along`."""
    loaded = load_model(model)
    if loaded.scale != 1:
        raise ValueError(f"{loaded!r} enlarges; choose a denoiser, such as {DEFAULT_DENOISER!r}.")
    if (member := sibling(loaded, 1, along)) is not None:
        return member
    if along:
        raise ValueError(
            f"{loaded!r} works plane by plane; leave out along, or use {DEFAULT_DENOISER!r}."
        )
    raise ValueError(f"{loaded!r} needs neighbouring planes; name their axis with along.")


def noises_of(image: Any, given: Any, layout: Layout) -> tuple["Noise", ...]:
    """One noise for all of `image`, or one for each channel: as `given`, or else measured."""
    from napari_sparse_sr.imaging.noise import Noise, channel_noises

    if given is None:
        return channel_noises(image, layout)
    is_several = not isinstance(given, Noise | Mapping) and np.ndim(given) == 1
    noises = tuple(map(Noise.of, given if is_several else [given]))
    guessed = layout_of(image, layout.rgb, layout.axes)
    if guessed.unlike != layout.unlike and len(noises) == math.prod(guessed.unlike_shape):
        # `measure_noise` took the planes of this short stack for channels; the middle one serves.
        [depth] = (at for at, axis in enumerate(guessed.unlike) if axis not in layout.unlike)
        places = np.moveaxis(np.arange(len(noises)).reshape(guessed.unlike_shape), depth, -1)
        runs = places.reshape(-1, places.shape[-1])
        ranked = (sorted(run, key=lambda at: noises[at].read) for run in runs)
        return tuple(noises[run[len(run) // 2]] for run in ranked)
    if len(noises) not in (1, layout.channel_count, math.prod(layout.unlike_shape)):
        raise ValueError(
            f"The image has {layout.channel_count} channels; give one noise, or one for each."
        )
    return noises
