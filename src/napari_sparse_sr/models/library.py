"""Finding models: the stock ones, the user's model folder, and files.

A stock name stands for a family of files: `general_x2` enlarges a plane, `general_x4x1` only its
rows, `denoiser_x1` keeps its size, and `denoiser_x1_along` also reads neighbouring planes.
`general_x2_deblurred` takes the place of `general_x2` once a plane's blur has been removed.
"""

import functools
import importlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from napari_sparse_sr.models.archive import opened_archive, stored_scale
from napari_sparse_sr.models.base import Model, Scale, checked_scale, scale_text
from napari_sparse_sr.runtime.checks import choice

ModelLike = Model | str | os.PathLike[str]

DEFAULT_MODEL = "general"
DEFAULT_DENOISER = "denoiser"
OMP_DENOISER = "omp"
#: Stands for plain interpolation wherever `upscale` takes a model.
BICUBIC = "bicubic"
SUFFIX = ".npz"
_STOCK_FOLDER = Path(__file__).parent / "stock"
_STOCK_STEM = re.compile(r"(?P<name>[^._][^_]*)_x(?P<scale>\d)")
# Imported on demand, so that using one kind does not pay for loading the others.
_CLASSES = {
    "convolutional": ("convolutional.model", "ConvolutionalModel"),
    "multigrid": ("multigrid.model", "MultigridModel"),
    "dictionary": ("dictionary.upscaler", "DictionaryModel"),
    "denoising dictionary": ("dictionary.patch_dictionary", "PatchDictionary"),
}


def model_folder() -> Path:
    """Where the user's own models are kept; the variable `SPARSE_SR_MODELS` moves it."""
    default = platformdirs.user_data_path("napari-sparse-sr", appauthor=False) / "models"
    return Path(os.environ.get("SPARSE_SR_MODELS") or default)


@functools.cache
def stock_files() -> dict[str, dict[int, Path]]:
    """The stock files by name and scale, the default first; `sibling` finds the other members."""
    files: dict[str, dict[int, Path]] = {DEFAULT_MODEL: {}}
    for path in sorted(_STOCK_FOLDER.glob(f"*{SUFFIX}"), key=lambda path: path.stem.split("_")):
        if found := _STOCK_STEM.fullmatch(path.stem):
            files.setdefault(found["name"], {})[int(found["scale"])] = path
    return files


def user_files() -> dict[str, Path]:
    """The files in the user's model folder by name."""
    paths = sorted(model_folder().glob(f"*{SUFFIX}"))
    # macOS leaves a "._" file beside each one that it copies to another file system.
    named = {unquote(path.stem): path for path in paths if not path.name.startswith(".")}
    return {name: path for name, path in named.items() if name not in stock_files()}


def list_models(purpose: str | None = None) -> list[str]:
    """The names that `load_model` accepts.

    Parameters
    ----------
    purpose : {"upscale", "denoise"}, optional
        List only the models for that function.

    Returns
    -------
    list of str
        The stock models, then the user's own.

    Examples
    --------
    >>> list_models("upscale")[0]
    'general'
    """
    if purpose is None:
        return [*stock_files(), *user_files()]
    denoises = choice("purpose", purpose, ("upscale", "denoise")) == "denoise"
    scales = {name: min(files) for name, files in stock_files().items()}
    scales |= {name: stored_scale(path) for name, path in user_files().items()}
    return [name for name, scale in scales.items() if (scale == 1) == denoises]


def load_model(name_or_path: ModelLike, scale: Scale | None = None) -> Model:
    """Load a stock model, a model from the user's folder, or a model file.

    Parameters
    ----------
    name_or_path : str, path or Model
        A name from `list_models`, or a file. A model is returned as it is.
    scale : int or two ints, optional
        Which scale of a stock model; its lowest by default. For other models it must be their own.

    Returns
    -------
    Model

    Examples
    --------
    >>> load_model("general", 3)
    <convolutional model 'general', x3>
    """
    models = load_family(name_or_path)
    first = next(iter(models.values()))
    if scale is None:
        return first
    if (model := sibling(first, checked_scale(scale), first.halos[0] > 0)) is None:
        known = ", ".join(f"x{scale_text(own)}" for own in models)
        raise ValueError(
            f"The model {name_or_path} comes at {known}, not x{scale_text(checked_scale(scale))}; "
            "load one of those, and give other scales to upscale()."
        )
    return model


def sibling(model: Model, scale: Scale, along: bool = False) -> Model | None:
    """The member of `model`'s family with that `scale`, which reads other planes if `along`.

    Only a stock model has a family. Any other is its own only member.
    """
    if (model.scale, model.halos[0] > 0) == (scale, along):
        return model
    return _stock_sibling(model.name, scale, along) if is_stock(model) else None


def _stock_sibling(name: str, scale: Scale, along: bool) -> Model | None:
    return _stock_member(name, scale, "_along" if along else "")


def for_deblurred(model: Model) -> Model:
    """The member of `model`'s family for planes without noise and blur, or else `model`."""
    special = _stock_member(model.name, model.scale, "_deblurred") if is_stock(model) else None
    return special or model


def is_stock(model: Model) -> bool:
    """Whether `model` is a stock model as it was shipped."""
    if model.name not in stock_files():
        return False
    shipped = _stock_sibling(model.name, model.scale, model.halos[0] > 0)
    return shipped is not None and (shipped is model or shipped.checksum == model.checksum)


def load_family(name_or_path: ModelLike) -> dict[Scale, Model]:
    """Every scale that `name_or_path` comes in, the lowest first, apart from `sibling`s."""
    if isinstance(name_or_path, Model):
        return {name_or_path.scale: name_or_path}
    if not isinstance(name_or_path, str | os.PathLike):
        kind = type(name_or_path).__name__
        raise TypeError(f"A model is a name, a path or a loaded model, not a {kind}.")
    path = Path(os.path.expanduser(name_or_path))
    if isinstance(name_or_path, str):
        if name_or_path in stock_files():
            files = stock_files()[name_or_path]
            return {scale: _stock_model(path, name_or_path) for scale, path in files.items()}
        path = user_files().get(name_or_path, path)
    if name_or_path == BICUBIC and not os.path.isfile(path):
        raise ValueError(f"{BICUBIC!r} is plain interpolation, with no weights; choose a model.")
    if not os.path.isfile(path):
        raise ValueError(
            f"There is no model {str(name_or_path)!r}; "
            f"give a model file or one of {', '.join(list_models())}."
        )
    model = _read_model(path, unquote(path.stem))
    return {model.scale: model}


def pixel_size_notice(model: Model, pixel_size: float | None) -> str | None:
    """A sentence if `model` was made for pixels other than `pixel_size` micrometres wide."""
    own = model.record.get("pixel_size")
    if not (pixel_size and isinstance(own, int | float)) or abs(own / pixel_size - 1) < 0.05:
        return None
    return (
        f"This model was made for pixels of {own:.3g} µm, but the image has "
        f"{pixel_size:.3g} µm; check the result, or customize a model for these optics."
    )


def _stock_member(name: str, scale: Scale, use: str) -> Model | None:
    path = _STOCK_FOLDER / f"{name}_x{scale_text(scale)}{use}{SUFFIX}"
    return _stock_model(path, name) if path.is_file() else None


@functools.cache
def _stock_model(path: Path, name: str) -> Model:
    return _read_model(path, name)


def _read_model(path: Path, name: str) -> Model:
    with opened_archive(path) as (header, arrays):
        kind = choice("its kind", header["kind"], tuple(_CLASSES))
        module, class_name = _CLASSES[kind]
        model_class = getattr(importlib.import_module(f"{__package__}.{module}"), class_name)
        scale = checked_scale(header["scale"])
        common = {"scale": scale, "name": name, "record": dict(header["record"])}
        model = model_class.from_parts(header["settings"], arrays, **common)
        if not all(isinstance(mark, str) for mark in model.record.get("fingerprints", ())):
            raise ValueError("its record is damaged")
        if model.checksum != header["checksum"]:
            raise ValueError("its content does not match its checksum")
    return model
