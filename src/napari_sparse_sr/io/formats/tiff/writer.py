"""Writing TIFF: tifffile lays out a file without pixels, and blocks fill it in any order."""

import itertools
import math
import operator
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from isal import isal_zlib

from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.io.export.blocks import bands
from napari_sparse_sr.io.export.pyramid import Key, Pyramid, write_pyramid
from napari_sparse_sr.io.export.stream import stream, unpacked
from napari_sparse_sr.io.formats.calibration import density_of
from napari_sparse_sr.io.formats.record import record_of, supplement_of
from napari_sparse_sr.io.formats.stored import packed_strides
from napari_sparse_sr.io.formats.table import OME_TIFF
from napari_sparse_sr.io.formats.tiff import imagej, ome_xml
from napari_sparse_sr.runtime.progress import Progress
from napari_sparse_sr.runtime.write_behind import note_growth

_MOST_CLASSIC_BYTES = 4_000_000_000


class _TiffPyramid(Pyramid):
    """Deflate, which every reader knows, after differences along the rows of integers."""

    @property
    def predicted(self) -> bool:
        return self.dtype.kind != "f"

    def encode(self, tile: np.ndarray) -> bytes:
        rows, samples = tile.reshape(len(tile), -1), math.prod(tile.shape[2:])
        values = np.array(rows, order="C")
        if self.predicted:
            np.subtract(rows[:, samples:], rows[:, :-samples], out=values[:, samples:])
        return isal_zlib.compress(values.data, 1)

    def decode(self, data: bytes, shape: tuple[int, ...]) -> np.ndarray:
        plain = imagecodecs.deflate_decode(data, out=math.prod(shape) * self.dtype.itemsize)
        tile = np.frombuffer(plain, self.dtype).reshape(shape)
        return imagecodecs.delta_decode(tile, axis=1) if self.predicted else tile

    def grid(self, level: int) -> tuple[int, ...]:
        """How many planes, rows and columns of tiles a level has."""
        sides = (*[1] * self.rank, *self.tile_shape(level)[:2])
        return tuple(-(-n // side) for n, side in zip(self.levels[level], sides, strict=False))


class _Tiles:
    """Tiles appended to a file, and the offset and size of each."""

    def __init__(self, file: BinaryIO, pyramid: _TiffPyramid):
        self._file, self._lock = file, threading.Lock()
        levels = range(len(pyramid.levels))
        self.places = [np.zeros((*pyramid.grid(level), 2), np.int64) for level in levels]

    def put(self, key: Key, data: bytes) -> None:
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(data)
            self.places[key.level][*key.plane, key.row, key.column] = offset, len(data)
        note_growth(Path(self._file.name), offset, len(data))

    def get(self, key: Key) -> bytes:
        offset, size = self.places[key.level][*key.plane, key.row, key.column]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


def _common(image: Image, reduction: int = 1) -> dict[str, Any]:
    options: dict[str, Any] = {
        "dtype": image.dtype.newbyteorder("="),
        "photometric": "rgb" if image.rgb else "minisblack",
        "iccprofile": image.profile
        if image.rgb == (b"RGB " in (image.profile or b"")[:20])
        else None,
    }
    if image.rgb:
        options |= {
            "planarconfig": "contig",
            "extrasamples": ["unassalpha"] * (image.shape[-1] - 3),
        }
    if dpi := density_of(image):
        unit, inches = ("inch", 1.0) if image.pixel_size is None else ("centimeter", 2.54)
        resolution = [value / inches / reduction for value in reversed(dpi)]
        if max(resolution) < 2**32:
            options |= {"resolution": resolution, "resolutionunit": unit}
    return options


def write_ome_tiff(path: Path, image: Image, progress: Progress | None) -> None:
    """Write a tiled, pyramidal BigTIFF of an image whose axes are named and end in the plane."""
    pyramid = _TiffPyramid(image.shape, image.rgb, image.dtype.newbyteorder("="))
    xml = ome_xml.description(image, supplement_of(image))
    full = {"subifds": len(pyramid.levels) - 1, "description": xml}
    with tifffile.TiffWriter(path, bigtiff=True, ome=False) as writer:
        for level, shape in enumerate(pyramid.levels):
            writer.write(
                itertools.repeat(b"", math.prod(pyramid.grid(level))),
                shape=shape,
                tile=pyramid.tile_shape(level)[:2],
                compression="adobe_deflate",
                predictor=pyramid.predicted,
                metadata=None,
                **_common(image, 2**level) | ({"subfiletype": 1} if level else full),
            )
    with path.open("r+b") as file:
        tiles = _Tiles(file, pyramid)
        write_pyramid(image.pixels, pyramid, tiles, progress)
    with tifffile.TiffFile(path, mode="r+", is_ome=False) as tiff:
        for plane, top in zip(np.ndindex(image.shape[: pyramid.rank]), tiff.pages, strict=True):
            pages: list[Any] = [top, *(top.pages or ())]  # type: ignore[union-attr]
            for page, places in zip(pages, tiles.places, strict=True):
                offsets, sizes = places[plane].reshape(-1, 2).T.tolist()
                page.tags["TileOffsets"].overwrite(offsets, dtype="Q")
                page.tags["TileByteCounts"].overwrite(sizes, dtype="Q")


def write_plain_tiff(path: Path, image: Image, progress: Progress | None) -> None:
    """Write an uncompressed TIFF, as a hyperstack for ImageJ if its axes are named."""
    big = image.size * image.dtype.itemsize >= _MOST_CLASSIC_BYTES
    image, options = _plain_form(image, big)
    placed = tifffile.imwrite(path, shape=image.shape, bigtiff=big, returnoffset=True, **options)
    assert placed is not None
    if "description" in options:
        _describe_for_imagej(path, image)
    windows, lock = bands(image), threading.Lock()
    strides = packed_strides(image.shape, image.dtype)
    with path.open("r+b") as file:

        def deliver(number: int, digest: str, block: np.ndarray) -> None:
            block = np.ascontiguousarray(block, options["dtype"])
            first = placed[0] + np.dot([indices.start for indices in windows[number]], strides)
            rank = max(np.flatnonzero(np.not_equal(block.shape, image.shape)), default=0)
            with lock:
                for run in np.ndindex(block.shape[:rank]):
                    file.seek(first + sum(map(operator.mul, run, strides)))
                    file.write(block[run].data)
            note_growth(path, number * block.nbytes, block.nbytes)

        stream(image.pixels, windows, unpacked, deliver, progress)


def _plain_form(image: Image, big: bool) -> tuple[Image, dict[str, Any]]:
    """`image` with its axes as they are stored, and tifffile's arguments for it."""
    if image.axes.count("q") == 1 and "c" in image.axes and "z" not in image.axes:
        image = replace(image, axes=image.axes.replace("q", "z"))  # or Fiji would mix the channels
    is_described = image.ndim - image.rgb > 2 or image.pixel_size or image.channels
    if "q" in image.axes or image.dtype.name not in OME_TIFF.dtypes:
        is_described = False
    elif image.imagej_values:
        is_described = True
    if not is_described:
        metadata = {"axes": image.axes.upper()} | record_of(image)
        is_interleaved = image.axes.endswith("yxc") and image.shape[-1] > 1
        layout = {"planarconfig": "contig"} if is_interleaved else {}
        return image, _common(image) | {"ome": False, "metadata": metadata} | layout
    supplement = supplement_of(image)
    image = image.transposed([image.axes.index(a) for a in imagej.ORDER if a in image.axes])
    if imagej.can_hold(image) and not big:
        return image, _common(image) | {"resolutionunit": None} | imagej.options(image, supplement)
    xml = ome_xml.description(image, supplement)
    own = {"resolution": imagej.calibration(image)[1], "resolutionunit": "none"}
    return image, _common(image) | own | {"ome": False, "description": xml, "metadata": {}}


def _describe_for_imagej(path: Path, image: Image) -> None:
    """Replace tifffile's JSON after the OME-XML. ImageJ reads the last, and more than it writes."""
    text = imagej.description(image)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags.getall("ImageDescription")[-1].overwrite(text)  # type: ignore[index]
