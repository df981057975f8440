"""`upscale` and `selection_mask`: from their arguments to a job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_sparse_sr.arrays.axes import layout_of
from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.arrays.pixels import as_image, real_dtype
from napari_sparse_sr.models.library import DEFAULT_DENOISER, DEFAULT_MODEL, ModelLike, sibling
from napari_sparse_sr.pipeline.chain import Chain
from napari_sparse_sr.pipeline.denoise import checked_strength, given_name, load_denoiser, noises_of
from napari_sparse_sr.pipeline.denoise_step import Denoise
from napari_sparse_sr.pipeline.passes import enlarging_steps, own_scale
from napari_sparse_sr.pipeline.running import job_fields, run
from napari_sparse_sr.pipeline.scales import geometry_of, with_depth
from napari_sparse_sr.pipeline.steps import Resample
from napari_sparse_sr.pipeline.tile_jobs import COLOUR_MODES, Restoration, Selection
from napari_sparse_sr.runtime.checks import choice, number
from napari_sparse_sr.runtime.progress import Progress


def upscale(
    image: Any,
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
    threshold: float | Sequence[float] = 0.0,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
    colour: str = "channels",
    progress: Progress | None = None,
) -> Any:
    """Enlarge an image or a stack by sparse recovery. Noise and blur are removed only if asked.

    Parameters
    ----------
    image : array or Image
        Real pixels with at least two axes.
    scale : float, tuple of floats or "isotropic", optional
        From 1 to 8; `n` pixels become `ceil(n * scale)`. A number enlarges the plane. A tuple has
        a factor for each of the last axes apart from channels, or for each of `axes`, so that
        `(4, 1, 1)` enlarges Z. "isotropic" takes them from the calibration. By default the
        model's own.
    model : str, path, Model, or a list of these
        A name from `list_models`, "bicubic", a model file or a model. A list gives one for each
        pass. "general" stands in along the axes that the model was not made for.
    denoise : float
        How much of the noise to remove, from 0 to 1.
    deblur : float, tuple of floats, array or Optics, optional
        The blur to remove: a Gaussian's sigma in input pixels, a PSF on the input's grid, or the
        optics. The noise is then removed too, since sharpening would amplify it.
    noise : float or Noise, or one for each channel, optional
        The noise that `denoise` and `deblur` reckon with. By default it is measured.
    denoiser : str, path or Model
        The model for `denoise`.
    rgb : bool, optional
        Whether the last axis is RGB or RGBA. By default the names of the axes decide; without
        names, three samples are RGB, four of 8 bits are RGBA, and others up to 8 are channels.
    axes : two or three ints or letters, optional
        The plane to enlarge, after the axis that stacks its planes if that is to grow too.
        By default the last two axes, apart from channels.
    mask : array, optional
        True where recovery is wanted; bicubic is kept elsewhere. It has the shape of the plane,
        or of the image without its colour axis, where axes of length one are repeated.
    threshold : float, or a list of floats
        Keep bicubic where the standard deviation of the input's 5x5 neighbourhood is lower, in
        the image's units. A list gives one for each pass, applied to that pass's input.
    dtype : data type, optional
        The result's type, by default the image's. Integers are rounded and clipped.
    tile : int, optional
        The side of a unit of work, and of a lazy result's chunks, in input pixels.
    colour : {"channels", "luminance"}
        Luminance-only recovery is faster, but leaks one stain's detail into another.
    progress : callable, optional
        Receives an `Update` now and then, and may raise `Cancelled`.

    Returns
    -------
    array or Image
        NumPy for NumPy, xarray for xarray, a lazy `Image` for an `Image`, and a lazy dask array
        for dask or zarr.

    Examples
    --------
    >>> upscale(np.eye(8, dtype=np.float32), 2).shape
    (16, 16)
    >>> upscale(np.ones((5, 16, 16), np.uint16), (3, 1, 1)).shape
    (15, 16, 16)
    """
    image = as_image(image)
    job = plan(
        image,
        scale,
        model=model,
        denoise=denoise,
        deblur=deblur,
        noise=noise,
        denoiser=denoiser,
        rgb=rgb,
        axes=axes,
        threshold=threshold,
        dtype=dtype,
        tile=tile,
        colour=colour,
    )
    return run(job, image, mask, progress)


def selection_mask(
    image: Any,
    threshold: float,
    *,
    rgb: bool | None = None,
    axes: tuple[int, int] | None = None,
    progress: Progress | None = None,
) -> Any:
    """The pixels that `upscale` recovers at `threshold`.

    They are those whose 5x5 neighbourhood has at least that standard deviation in some colour.

    Returns
    -------
    array or Image
        bool, without the colour axis, and of the same kind as `image`.

    Examples
    --------
    >>> selection_mask(np.tri(1, 8, 3), 0.1).astype(int).tolist()
    [[0, 0, 1, 1, 1, 1, 0, 0]]
    """
    image = as_image(image)
    common = job_fields(image, layout_of(image, rgb, axes), rgb, None, None)
    common["dtype"] = np.dtype(bool)
    job = Selection(threshold=number("threshold", threshold), **common)
    selected = run(job, image, None, progress)
    return selected[..., 0] if job.layout.rgb and not isinstance(image, Image) else selected


def plan(
    image: Any,
    scale: float | Sequence[float] | str | None = None,
    *,
    model: ModelLike | Sequence[ModelLike] = DEFAULT_MODEL,
    denoise: float = 0.0,
    deblur: Any = None,
    noise: Any = None,
    denoiser: ModelLike = DEFAULT_DENOISER,
    rgb: bool | None = None,
    axes: Sequence[int | str] | None = None,
    threshold: Any = 0.0,
    dtype: DTypeLike | None = None,
    tile: int | None = None,
    colour: str = "channels",
) -> Restoration:
    """The job for `upscale`'s arguments. Pixels are read only to measure the noise."""
    given = own_scale(model) if scale is None else scale
    layout, depth, scales = geometry_of(image, given, rgb, axes)
    strength = checked_strength("denoise", denoise)
    if max(scales) == 1 and not (strength or deblur is not None or isinstance(given, str)):
        raise ValueError("scale must be above 1 along some axis, unless you denoise or deblur.")
    settings = {"operation": "upscale", "model": given_name(model), "denoise": strength}
    if isinstance(given, str):
        settings["isotropic"] = True
    each: Sequence[Any] = ()
    if isinstance(threshold, list | tuple):
        each, threshold = threshold, 0.0
    steps = enlarging_steps(model, scales, each)
    if each:
        settings["threshold"] = list(map(float, each))
    if deblur is not None:
        from napari_sparse_sr.pipeline.deblur import blur_depth, with_deblurring

        if depth is None and (blurred := blur_depth(deblur, image, layout)) is not None:
            layout, depth = with_depth(image, layout, blurred), blurred
        kept = dtype is None or np.can_cast(real_dtype(dtype, "The result"), image.dtype, "equiv")
        steps = with_deblurring(steps, deblur, image, layout, depth, scales, kept)
    # Sharpening would amplify any noise that is left.
    is_sharpened = any(step.needs_noise for step in steps)
    if strength or is_sharpened:
        loaded, length = load_denoiser(denoiser), 1 if depth is None else layout.shape[depth]
        if is_sharpened and steps[0].halos[0] and length > 1:
            loaded = sibling(loaded, 1, True) or loaded
        steps.insert(0, Denoise(loaded, 1.0 if is_sharpened else strength, length))
        settings["denoiser"] = given_name(denoiser)
    job = Restoration(
        chain=Chain(tuple(steps) or (Resample(scales),)),
        depth=depth,
        scales=scales,
        threshold=number("threshold", threshold),
        colour=choice("colour", colour, COLOUR_MODES),
        settings=settings,
        **job_fields(image, layout, rgb, dtype, tile),
    )
    if not any(step.needs_noise for step in steps):
        return job
    # Each colour has noise of its own, which the luminance does not tell apart.
    settings |= {"noise_measured": noise is None}
    return replace(job, noises=noises_of(image, noise, layout), colour="channels")
