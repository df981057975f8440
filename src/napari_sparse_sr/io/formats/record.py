"""What a format has no field for, kept in it as JSON text."""

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from napari_sparse_sr.arrays.image import RECORD_KEY, Image
from napari_sparse_sr.io.formats.calibration import with_axis

_GRID = ("axes", "scale", "translate", "units")


def notes_of(image: Image) -> dict[str, Any]:
    """The provenance of `image`, with its optics and uneven axes if it has any."""
    uneven = {letter: length for letter, length in _lengths(image) if letter in image.uneven}
    known = {"optics": dict(image.optics), "uneven": uneven}
    return {"provenance": dict(image.provenance)} | {key: v for key, v in known.items() if v}


def _lengths(image: Image) -> Iterator[tuple[str, int]]:
    return zip(image.axes, image.shape, strict=True)


def with_notes(image: Image, notes: Any) -> Image:
    """`image` with what `notes_of` gave. A stack that another program has cut may now be even."""
    image = replace(image, provenance=dict(notes.get("provenance") or {}))
    uneven = (letter for letter, n in _lengths(image) if notes.get("uneven", {}).get(letter) == n)
    image = replace(image, uneven=image.uneven or "".join(uneven))
    with contextlib.suppress(ValueError):  # another program has changed the channels
        image = replace(image, optics={**(notes.get("optics") or {}), **image.optics})
    return image


def record_of(image: Image) -> dict[str, Any]:
    """The notes with the calibration and the channels' names, for a format that holds neither."""
    record = {name: getattr(image, name) for name in ("shape", *_GRID)}
    names = [channel.name for channel in image.channels]
    return {RECORD_KEY: record | {"channels": names} | notes_of(image)}


def supplement_of(image: Image) -> str:
    """The notes with the order of the axes, the steps that have no unit, and those that run back.

    The format's own fields would pass the first for micrometres, and hold no sign.
    """
    axes = zip(image.axes, image.shape, image.scale, image.translate, image.units, strict=True)
    unitless = {letter: grid for letter, *grid, unit in axes if not unit and grid[1:] != [1, 0]}
    more: dict[str, Any] = {"order": image.axes, "unitless": unitless}
    if back := [letter for letter, step in zip(image.axes, image.scale, strict=True) if step < 0]:
        more["mirrored"] = back
    return json.dumps({RECORD_KEY: notes_of(image) | more})


def with_record(image: Image, text: Any) -> Image:
    """`image` with what a record or supplement in `text` says. Other text changes nothing.

    Editors keep the text when they crop or resize, so a grid counts only if its lengths still fit.
    """
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
        record = json.loads(text)[RECORD_KEY]
        if tuple(record.get("shape", ())) == image.shape:
            names = tuple(map(str, record["channels"]))
            image = replace(image, channels=names, **{name: record[name] for name in _GRID})  # type: ignore[arg-type]
        image = with_notes(image, record)
        for at, letter in enumerate(image.axes):
            length, step, start = record.get("unitless", {}).get(letter, (0, 1, 0))
            if length == image.shape[at] and not image.units[at]:
                image = with_axis(image, letter, step, None, start)
        signs = [-1 if letter in record.get("mirrored", ()) else None for letter in image.axes]
        steps = (math.copysign(s, sign or s) for s, sign in zip(image.scale, signs, strict=True))
        image = replace(image, scale=tuple(steps))
        if set(image.axes) <= set(order := record["order"]) - {"q"}:
            image = image.transposed([image.axes.index(a) for a in order if a in image.axes])
    return image
