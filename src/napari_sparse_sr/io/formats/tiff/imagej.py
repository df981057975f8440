"""ImageJ's metadata, read and written. Its origin is the pixel index of position zero."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, RESUNIT

from napari_sparse_sr.arrays.image import Channel, Image
from napari_sparse_sr.arrays.units import converted, unit_name, unit_symbol
from napari_sparse_sr.io.formats.calibration import stated, with_axis
from napari_sparse_sr.io.formats.tiff.colours import colour_table

#: The order of a hyperstack's axes.
ORDER = "tzcyxs"
_UNIT_KEYS = {"x": "unit", "y": "yunit", "z": "zunit", "t": "tunit"}
_STEP_KEYS = {"z": "spacing", "t": "finterval"}
_VALUE_KEYS = re.compile(r"cf|c\d|vunit|zeroclip")
# The version that tifffile gives itself. Unlike ImageJ, it writes a spacing of one.
_TIFFFILE = "1.11a"


def described(image: Image, metadata: dict[str, Any], page: Any) -> Image:
    """`image` with the calibration and channels of an ImageJ file."""
    if image.axes.count("q") == 1 and "z" not in image.axes:
        image = replace(image, axes=image.axes.replace("q", "z"))
    steps = {letter: metadata.get(key) for letter, key in _STEP_KEYS.items()}
    length_unit = metadata.get("unit")
    # ImageJ reads tags in centimetres as such, even beside a unit of micrometres.
    is_metric = page.resolutionunit == RESUNIT.CENTIMETER and _unit(length_unit) == "micrometer"
    if length_unit or page.resolutionunit == 1:  # otherwise the tags mean what they do in any TIFF
        counts = zip("xy", page.resolution, strict=True)
        steps |= {
            a: (1e4 if is_metric and count > 100 else 1) / count for a, count in counts if count
        }
    for letter, step in steps.items():
        unit = metadata.get(_UNIT_KEYS[letter], "sec" if letter == "t" else length_unit)
        if letter == "z" and unit and metadata.get("ImageJ") != _TIFFFILE:
            step = step or 1  # ImageJ leaves out a spacing of one
        start = 0.0 - (stated(metadata.get(f"{letter}origin")) or 0) * (stated(step) or 1)
        image = with_axis(image, letter, step, _unit(unit), start)
    values = {key: value for key, value in metadata.items() if _VALUE_KEYS.fullmatch(key)}
    channels = () if image.rgb else _channels(image, metadata, page) or image.channels
    return replace(image, channels=channels, imagej_values=values)


def _unit(text: Any) -> str | None:
    return unit_name(re.sub(r"\\u([0-9A-Fa-f]{4})", lambda c: chr(int(c[1], 16)), str(text or "")))


def _channels(image: Image, metadata: dict[str, Any], page: Any) -> tuple[Channel, ...]:
    count = image.channel_count
    labels = np.atleast_1d(metadata.get("Labels", [])).tolist()
    named = len(labels) >= count and labels == labels[:count] * (len(labels) // count)
    tables = np.reshape(metadata.get("LUTs", []), (-1, 3, 256))
    if count == 1 and page.colormap is not None and page.colormap.shape == (3, 256):
        tables = colour_table(page)[None]
    elif count == 1 and page.photometric == PHOTOMETRIC.MINISWHITE:
        tables = np.tile(np.arange(255, -1, -1), (1, 3, 1))
    shown = [metadata[end] for end in ("min", "max")] if {"min", "max"} <= set(metadata) else []
    limits = np.reshape(metadata.get("Ranges", shown), (-1, 2)).tolist()
    has_tables = len(tables) == count
    channels = tuple(
        Channel(
            labels[at] if named else "",
            tuple(tables[at, :, -1].tolist()) if has_tables and tables[at, :, -1].any() else None,
            tuple(limits[at]) if len(limits) == count else None,
            tables[at].astype(np.uint8) if has_tables else None,
        )
        for at in range(count)
    )
    return channels if has_tables or any(channel != Channel() for channel in channels) else ()


def can_hold(image: Image) -> bool:
    """Whether tifffile writes `image`, whose axes are named, as a hyperstack."""
    if image.rgb:
        return image.dtype == np.uint8 and image.shape[-1] == 3 and "c" not in image.axes
    return image.dtype.name in ("uint8", "uint16", "int16", "float32")


def calibration(image: Image) -> tuple[dict[str, Any], list[float]]:
    """The entries for the axes that have a unit, and the resolution along `x` and `y`.

    They are in microns and seconds, which Bio-Formats assumes whatever a file says.
    """
    entries: dict[str, Any] = {}
    steps = dict.fromkeys("xy", 1.0)
    for letter, step, start, unit in zip(
        image.axes, image.scale, image.translate, image.units, strict=True
    ):
        if letter not in _UNIT_KEYS or not unit:
            continue
        wanted, text = ("second", "sec") if letter == "t" else ("micrometer", "micron")
        is_known = unit_symbol(unit, letter)
        steps[letter] = abs(converted(step, unit, wanted) if is_known else step)
        escaped = re.sub("[^ -~]", lambda c: f"\\u{ord(c[0]):04X}", unit)
        entries[_UNIT_KEYS[letter]] = text if is_known else escaped
        entries[f"{letter}origin"] = 0.0 - start / abs(step)
    entries |= {key: steps[letter] for letter, key in _STEP_KEYS.items() if letter in steps}
    for letter in "yz":  # which would take the unit of x
        if "unit" in entries and letter in image.axes:
            entries.setdefault(_UNIT_KEYS[letter], "pixel")
    return entries, [1 / steps["x"], 1 / steps["y"]]


def description(image: Image) -> str:
    """The text that makes a hyperstack of pages which `can_hold` refuses, but ImageJ reads."""
    lengths = dict(zip(image.axes, image.shape, strict=True))
    if image.rgb and image.dtype != np.uint8:  # which ImageJ splits into channels
        lengths["c"] = image.channel_count * lengths["s"]
    counts = {"channels": "c", "slices": "z", "frames": "t"}
    entries: dict[str, Any] = {key: lengths.get(letter, 1) for key, letter in counts.items()}
    entries |= {"hyperstack": "true"} | calibration(image)[0]
    return "".join(f"{key}={value}\n" for key, value in ({"ImageJ": _TIFFFILE} | entries).items())


def options(image: Image, supplement: str) -> dict[str, Any]:
    """tifffile's arguments for writing `image`, with its axes in `ORDER`, as a hyperstack."""
    entries, resolution = calibration(image)
    metadata = {"axes": image.axes.upper(), "Info": supplement, **image.imagej_values, **entries}
    channels, colormap = image.channels, None
    if any(channel.name for channel in channels):
        planes = math.prod(image.shape[: image.axes.index("y")])
        metadata["Labels"] = [channel.name for channel in channels] * (planes // len(channels))
    if limits := [channel.limits for channel in channels if channel.limits]:
        metadata["min"], metadata["max"] = limits[0]
        if len(limits) == len(channels) > 1:
            metadata["Ranges"] = [float(end) for ends in limits for end in ends]
    if any(channel.colour or channel.table is not None for channel in channels):
        tables = list(map(_table, channels))
        if len(tables) > 1:
            metadata |= {"LUTs": tables, "mode": "composite"}
        else:
            colormap = tables[0].astype(np.uint16) << 8
    chosen = {"imagej": True, "metadata": metadata, "resolution": resolution}
    return chosen if colormap is None else chosen | {"colormap": colormap, "photometric": None}


def _table(channel: Channel) -> np.ndarray:
    if channel.table is not None:
        return channel.table
    return np.linspace(0, channel.colour or (255, 255, 255), 256).T.round().astype(np.uint8)
