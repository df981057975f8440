"""Reading one step back from the provenance that a result carries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.history.step import MODEL_OPTIONS, Step
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.imaging.optics import Optics, spacing_of
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.models.library import for_deblurred, load_family, sibling
from napari_sparse_sr.pipeline.scales import checked_factor

#: The files that stand for what a result names but does not hold.
MASK_FILE, PSF_FILE = "mask.tif", "psf.tif"

Span = tuple[int, int]


@dataclass(frozen=True)
class Entry:
    """A `step` as it was taken: with exact factors, and what it found and used.

    Entries are equal if the same call makes them, whatever noise it then measures.
    """

    step: Step
    #: The name, kind, scale and checksum of each model, in turn.
    models: tuple[Mapping[str, Any], ...]
    software: str
    #: The enlargement of each axis that grew.
    factors: Mapping[str | int, float]
    is_isotropic: bool
    mask: str | None
    #: For each axis that was cropped: the part of the input, and that of the result.
    crop: Mapping[str | int, tuple[Span, Span]]
    noise: tuple[Noise, ...] = field(compare=False)
    #: The axes of its image.
    letters: str = field(compare=False)

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        """From one step's provenance, of this release or an earlier one."""
        operation = record.get("operation", "denoise" if "sigma" in record else "upscale")
        plane, models = tuple(map(int, record["axes"])), tuple(map(_model, record["models"]))
        letters = record.get("dims") or _assumed_letters(plane)
        if not set(letters) <= set("tczyxsq"):
            raise ValueError(f"{letters!r} are no axes.")
        names = Step.name_axes(range(len(letters)), letters)
        zoom = record["scale"]
        zoom = dict(enumerate(zoom)) if isinstance(zoom, list) else dict.fromkeys(plane, zoom)
        zoom = {axis: checked_factor(factor) for axis, factor in zoom.items()}
        given = record.get("noise") or ([record["sigma"]] if "sigma" in record else [])
        noise = tuple(map(Noise.of, given))
        stated = None if record.get("noise_measured") or not noise else _plain(noise)
        options = _geometry(zoom, plane, letters) | _models(record, models, operation)
        if operation == "denoise":
            along, strength = record.get("along"), float(record.get("strength", 1))
            options |= {"scale": None, "sigma": stated, "strength": strength}
            options["along"] = None if along is None else names[along]
            options["customize"] = bool(record.get("customize"))
        else:
            options |= {"denoise": float(record.get("denoise", 0)), "noise": stated}
            options |= {name: record.get(name) for name in ("threshold", "colour", *MODEL_OPTIONS)}
            options["deblur"] = _blur(record.get("deblur"))
        parts = zip(names, record.get("region", ()), record.get("window", ()), strict=False)
        mask = record.get("mask") or (
            record.get("masked") and record.get("mask_files", ["array"])[0]
        )
        return cls(
            Step.of(operation, **options, dtype=_unusual_type(record, operation)),
            models,
            str(record["software"]),
            {names[axis]: factor for axis, factor in zoom.items() if factor > 1},
            bool(record.get("isotropic")),
            str(mask) if mask else None,
            {name: (_span(own), _span(new)) for name, own, new in parts if own},
            noise,
            letters,
        )

    @property
    def denoisers(self) -> list[Mapping[str, Any]]:
        """The models that removed noise, for its own sake or before removing blur."""
        return [model for model in self.models if model["scale"] == 1]

    @property
    def passes(self) -> list[Mapping[str, Any]]:
        """The models that enlarged."""
        return [model for model in self.models if model["scale"] != 1]

    @property
    def enlargement(self) -> str:
        """Such as "x2", "z x4" or "z x4 yx x2"; empty for none."""
        by_factor: dict[float, str] = {}
        for axis, factor in self.factors.items():
            by_factor[factor] = by_factor.get(factor, "") + (str(axis) if axis in [*"tyx"] else "z")
        is_plane = len(self.factors) == 2 and len(by_factor) == 1 and self.is_in_plane
        each = (f"{'' if is_plane else axes} x{factor:.3g}" for factor, axes in by_factor.items())
        return " ".join(word.strip() for word in each)

    @property
    def is_in_plane(self) -> bool:
        """Whether only the plane grew."""
        return not isinstance(scale := self.step.options.get("scale"), tuple) or len(scale) == 2

    @property
    def label(self) -> str:
        """What was done, in a word or two to add to a name."""
        cleaning = (
            "sharpened" if "deblur" in self.step.options else "denoised" * bool(self.denoisers)
        )
        return f"{cleaning} {'isotropic' if self.is_isotropic else self.enlargement}".strip()

    def again(self, image: Image) -> Step:
        """The step for another `image`, with its own proportions, pixel size and wavelength."""
        options = dict(self.step.options)
        blur = options.get("deblur")
        if blur == PSF_FILE:
            raise ValueError("A result does not hold its PSF; choose it again in Upscale.")
        if isinstance(optics := blur[0] if isinstance(blur, list) else blur, Optics):
            own = {**spacing_of(image), "wavelength": image.optics.get("wavelength")}
            options["deblur"] = {k: v for k, v in optics.as_json().items() if not own.get(k)}
        if self.is_isotropic:
            options |= {"scale": "isotropic", "axes": None}
        return Step.of(self.step.operation, **options)

    def of_channel(self, index: int, count: int) -> Self:
        """The entry for one of the `count` channels that it was made for."""
        options = dict(self.step.options)
        for name in ("sigma", "noise", "deblur"):
            if isinstance(options.get(name), list) and len(options[name]) == count:
                options[name] = options[name][index]
        noise = self.noise[index : index + 1] if len(self.noise) == count else self.noise
        return replace(self, step=replace(self.step, options=options), noise=noise)

    def with_noise_of(self, other: "Entry") -> Self:
        """The entry for these channels and those of `other`."""
        return replace(self, noise=self.noise + other.noise)

    def lost_models(self) -> list[str]:
        """The names of the models that this installation does not have as they were."""
        options = self.step.options
        if options.get("customize") or options.get("dictionary") == "dct":
            return []
        named = options.get("model", [])
        paths = [*(named if isinstance(named, list) else [named])]
        paths += [options[key] for key in ("denoiser", "dictionary") if key in options]
        return [
            used["name"]
            for used in self.models
            if not any(_gives(name, used, options) for name in [used["name"], *paths])
        ]


def _model(used: Mapping[str, Any]) -> dict[str, Any]:
    scale = used.get("scale", 1)
    scale = tuple(map(int, scale)) if isinstance(scale, list) else int(scale)
    return {"scale": scale} | {key: str(used[key]) for key in ("name", "kind", "checksum")}


def _gives(name: str, used: Mapping[str, Any], options: Mapping[str, Any]) -> bool:
    try:
        first: Model = next(iter(load_family(name).values()))
        members = [sibling(first, used["scale"], along) for along in (False, True)]
        members += [for_deblurred(one) for one in members if one]
        keys = MODEL_OPTIONS if used["kind"] == "dictionary" else ()
        changes = {key: options[key] for key in keys if key in options}
        return any(m and m.with_options(**changes).checksum == used["checksum"] for m in members)
    except (ValueError, TypeError, OSError):
        return False


def _assumed_letters(plane: tuple[int, ...]) -> str:
    """Release 0.2.0 did not name the axes. Two neighbouring ones are nearly always the last."""
    return "q" * plane[0] + "yx" if plane[1] == plane[0] + 1 else "q" * max(plane[1] + 1, 2)


def _geometry(zoom: Mapping[int, float], plane: tuple[int, ...], letters: str) -> dict[str, Any]:
    """`scale` and `axes`, the second only if the first does not imply it."""
    axes = [*(axis for axis in zoom if zoom[axis] > 1 and axis not in plane), *plane]
    factors = tuple(round(f) if f == math.floor(f) else f for f in (zoom[axis] for axis in axes))
    usual = [at for at, letter in enumerate(letters) if letter not in "cs"][-len(axes) :]
    is_named = {letters[axis] for axis in plane} == set("yx")
    is_even = len(axes) == 2 and factors[0] == factors[1]
    is_usual = is_named and (is_even or (axes == usual and letters[axes[0]] != "t"))
    return {
        "scale": factors[0] if is_even else factors,
        "axes": None if is_usual else Step.name_axes(axes, letters),
    }


def _models(
    record: Mapping[str, Any], models: tuple[Mapping[str, Any], ...], operation: str
) -> dict[str, Any]:
    """The options that name the models: as they were given, or else by their own names."""
    if operation == "denoise":
        is_omp = "dictionary" in record or models[0]["kind"] == "denoising"
        key = "dictionary" if is_omp else "model"
        return {key: str(record.get(key) or models[0]["name"])}
    denoisers = [one["name"] for one in models if one["scale"] == 1]
    passes = [one["name"] for one in models if one["scale"] != 1]
    given = record.get("model")
    if isinstance(given, list) and all(given):
        model: Any = list(map(str, given))
    elif isinstance(given, str):
        model = given
    else:
        model = passes if len(set(passes)) > 1 else next(iter(passes), None)
    denoiser = record.get("denoiser") or next(iter(denoisers), None)
    return {"model": model, "denoiser": denoiser and str(denoiser)}


def _plain(noise: tuple[Noise, ...]) -> Any:
    each = [one.read if one == Noise(one.read) else one for one in noise]
    return each[0] if len(each) == 1 else each


def _blur(blur: Any) -> Any:
    if isinstance(blur, Mapping):
        stated = blur.get("optics")
        if isinstance(stated, list):
            return [Optics(**one) for one in stated]
        return Optics(**stated) if stated else PSF_FILE
    return tuple(map(float, blur)) if isinstance(blur, list) else blur and float(blur)


def _unusual_type(record: Mapping[str, Any], operation: str) -> str | None:
    own, source = str(record["dtype"]), record.get("input_dtype")
    is_widened = operation == "denoise" and not record["rgb"] and source != "float64"
    return None if source and own == ("float32" if is_widened else source) else own


def _span(ends: Any) -> Span:
    start, stop = map(int, ends)
    return start, stop
