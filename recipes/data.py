"""The public images, split once into training, validation and test parts."""

from pathlib import Path

import imagecodecs
import numpy as np

FOLDERS = {
    "photographs": "photos",
    "fluorescence": "microscopy/fluorescence",
    "SEM": "microscopy/sem",
    "histology": "microscopy/histology",
}
# Whole fields, animals and tiles stay together. Names that match neither part are for training.
_PREFIXES = {
    "validation": ("D7_", "sub-rat4", "sub-rat6", "cmu_y1536_x662"),
    "test": ("H12_", "AS_", "sub-rat2", "sub-rat8", "cmu_y1024_x1174", "cmu_y2048_x662"),
}
_PHOTO_PARTS = {3: "validation", 7: "test"}  # by position, out of every eight


def files(data: Path, kind: str, *parts: str) -> list[Path]:
    """The files of one of `FOLDERS` that belong to `parts`."""

    def part_of(position: int, path: Path) -> str:
        if kind == "photographs":
            return _PHOTO_PARTS.get(position % 8, "training")
        matching = (part for part, names in _PREFIXES.items() if path.name.startswith(names))
        return next(matching, "training")

    paths = sorted((data / FOLDERS[kind]).iterdir())
    return [path for position, path in enumerate(paths) if part_of(position, path) in parts]


def images(data: Path, kind: str, *parts: str) -> list[np.ndarray]:
    """The grey or RGB pixels of `files`."""
    read = [imagecodecs.imread(path) for path in files(data, kind, *parts)]
    return [image[..., 0] if image.shape[2:] == (2,) else image for image in read]
