"""Histories as a Python script and as shell commands that give the same pixels.

A record may come from anyone's file, so its text only ever appears quoted.
"""

import dataclasses
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from napari_sparse_sr.history.entries import MASK_FILE, PSF_FILE, Entry
from napari_sparse_sr.history.record import History
from napari_sparse_sr.history.step import MODEL_OPTIONS, uses_omp
from napari_sparse_sr.imaging.noise import Noise
from napari_sparse_sr.imaging.optics import Optics
from napari_sparse_sr.io.formats.table import split_name
from napari_sparse_sr.models.library import DEFAULT_DENOISER, DEFAULT_MODEL


def cautions(histories: Sequence[History]) -> list[str]:
    """What has to be done, or can't be, before these histories give the same pixels again."""
    found = []
    for history in histories:
        if not history.is_file:
            found.append(f"First save {history.source!r} as {_source(history)}.")
        for entry in history.entries:
            if not history.is_file and "q" in entry.letters and len(entry.noise) > 1:
                found.append(
                    "Saving names the axes, and the noise is then measured by channel: "
                    "the pixels may differ."
                )
            if entry.mask is not None:
                found.append(
                    f"First save the mask {entry.mask!r}, on its image's grid, as {MASK_FILE}."
                )
            if entry.step.options.get("deblur") == PSF_FILE:
                found.append(f"First save the PSF, without background, as {PSF_FILE}.")
        found += history.lost_models()
    return list(dict.fromkeys(found))


def as_python(histories: Sequence[History]) -> str:
    """A script that reads each source, takes its steps and writes the result."""
    lines = [*(f"# {caution}" for caution in cautions(histories)), "import napari_sparse_sr as ssr"]
    for history in histories:
        series = "" if history.series is None else f", {history.series}"
        lines += ["", f"image = ssr.read_image({_source(history)!r}{series})"]
        if len(history.channels) == 1:
            lines.append(f"image = image.crop(c={history.channels[0]})")
        elif history.channels:
            lines.append(
                f"image = ssr.stack_channels([image.crop(c=c) for c in {history.channels}])"
            )
        for entry in history.entries:
            lines += _statements(entry)
        lines.append(
            f"ssr.write_image({_target(history, len(history.entries), histories)!r}, image)"
        )
    return "\n".join(lines) + "\n"


def as_command(histories: Sequence[History]) -> str:
    """A `sparse-sr` command for each step, each reading what the one before it wrote."""
    lines = [f"# {caution}" for caution in cautions(histories)]
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    for history in histories:
        source = _source(history)
        picks = [] if history.series is None else ["--series", str(history.series)]
        picks += ["--channels", _joined(history.channels)] if history.channels else []
        for count, entry in enumerate(history.entries, 1):
            target = _target(history, count, histories)
            paths = (f".{os.sep}{p}" if p.startswith("-") else p for p in (source, target))
            lines.append(
                quoted(["sparse-sr", entry.step.operation, *paths, *picks, *_flags(entry)])
            )
            source, picks = target, []
    return "\n".join(lines) + "\n"


def _plain(name: str) -> str:
    return re.sub(r"[^\w.]+", "_", name).strip("_.") or "image"


def _source(history: History) -> str:
    return history.source if history.is_file else f"{_plain(history.source)}.ome.tif"


def _target(history: History, count: int, histories: Sequence[History]) -> str:
    """The name of the file after `count` steps."""
    words = [split_name(Path(_source(history)))[0], *(e.label for e in history.entries[:count])]
    words += [str(histories.index(history) + 1)] * (len(histories) > 1)
    return f"{_plain(' '.join(words))}.ome.tif"


def _statements(entry: Entry) -> Iterator[str]:
    options = _with_letters(entry)
    texts = {name: _literal(value) for name, value in options.items()}
    if options.get("deblur") == PSF_FILE:
        texts["deblur"] = f"ssr.read_image({PSF_FILE!r})[...]"
    if entry.mask is not None:
        texts["mask"] = f"ssr.read_image({MASK_FILE!r})"
    if changes := {name: texts.pop(name) for name in MODEL_OPTIONS if name in texts}:
        names = options.get("model", DEFAULT_MODEL)
        names = names if isinstance(names, list) else [names] * len(entry.passes)
        loaded = (
            f"ssr.load_model({name!r}, {used['scale']}).with_options({_keywords(changes)})"
            for name, used in zip(names, entry.passes, strict=False)
        )
        texts["model"] = f"[{', '.join(loaded)}]"
    if texts.pop("customize", None):
        key = "dictionary" if "dictionary" in options else "model"
        start, texts[key] = texts.get(key, repr(DEFAULT_DENOISER)), "model"
        more = f", axes={texts['axes']}" if "axes" in texts else ""
        if uses_omp(options):
            sigma = texts.get("sigma")
            yield f"model = ssr.customize_denoiser([image], {sigma}, dictionary={start}{more})"
        else:
            yield f"model = ssr.customize({start}, low_res=[image]{more})"
    first = [texts.pop(name) for name in ("scale", "sigma") if name in texts]
    arguments = ", ".join(filter(None, ["image", *first, _keywords(texts)]))
    yield f"image = ssr.{entry.step.operation}({arguments})"
    for axis, (_, window) in entry.crop.items():
        part = f"slice{window}"
        is_numbered = isinstance(axis, int)
        before = f"*[slice(None)] * {axis}, " if is_numbered else f"{axis}="
        yield f"image = image.crop({before}{part})"


def _keywords(texts: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={text}" for name, text in texts.items())


def _with_letters(entry: Entry) -> dict[str, Any]:
    """The step's options, where an unnamed axis has a letter that users can type."""
    options = dict(entry.step.options)
    stack = next((letter for letter in "zt" if letter not in entry.letters), "q")
    if "axes" in options:
        options["axes"] = tuple(stack if one == "q" else one for one in options["axes"])
    return options | ({"along": stack} if options.get("along") == "q" else {})


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return f"ssr.{value!r}" if isinstance(value, Noise | Optics) else repr(value)


def _joined(values: Any) -> str:
    return ",".join(map(str, values))


def _flags(entry: Entry) -> Iterator[str]:
    options = _with_letters(entry)
    blur = options.get("deblur")
    if isinstance(blur, list | Optics):
        # What differs between channels has come from the file, and will again.
        first, *others = (one.as_json() for one in (blur if isinstance(blur, list) else [blur]))
        options["deblur"] = "optics"
        for name, value in first.items():
            if value is not None and all(other[name] == value for other in others):
                options[name] = value
    options |= {"mask": MASK_FILE} if entry.mask is not None else {}
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            yield f"--{name.replace('_', '-')}"
            if isinstance(value, Noise):
                yield _joined(dataclasses.astuple(value))
            elif isinstance(value, tuple):
                is_letters = all(isinstance(one, str) for one in value)
                yield "".join(value) if is_letters else _joined(value)
            elif value is not True:
                yield str(value)
    spans = {axis: "{}:{}".format(*region) for axis, (region, _) in entry.crop.items()}
    if spans.keys() & set("yx"):
        yield from ("--region", f"{spans.pop('y', ':')},{spans.pop('x', ':')}")
    for axis, span in spans.items():
        yield from ("--planes" if axis == "z" else "--time", span)
