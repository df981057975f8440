"""Many files in, a folder out. One file's failure does not stop the rest."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_sparse_sr.arrays.image import Image
from napari_sparse_sr.io.collect import each_series, listed
from napari_sparse_sr.io.formats.table import READABLE, WRITABLE, WRITTEN, is_zarr, split_name
from napari_sparse_sr.io.read import Source
from napari_sparse_sr.io.write import ZARR_VERSIONS, write_image
from napari_sparse_sr.runtime.checks import choice
from napari_sparse_sr.runtime.errors import ImageFileError, writing
from napari_sparse_sr.runtime.progress import Progress

#: Files that lie beside images and surely are none. Any other unknown file counts as a failure.
_DOCUMENTS = (
    *(".txt", ".md", ".log", ".csv", ".tsv", ".json", ".xml", ".ome", ".yaml", ".ini", ".db"),
    *(".pdf", ".docx", ".xlsx", ".py", ".ipynb", ".ijm", ".roi", ".npz", ".index", ".nd", ".mdoc"),
)
_FAILURES = (ValueError, TypeError, OSError, MemoryError)


class Outcome(NamedTuple):
    """What became of one image or file. `str` gives it as a line to show.

    It was written to `target`, or there was an `error`, or it was `skipped`: because `target`
    exists, or without one because it is a document or a folder.
    """

    source: Path
    target: Path | None = None
    skipped: bool = False
    error: Exception | None = None

    def __str__(self) -> str:
        if self.error:
            text = str(self.error) or "There is not enough memory."
            return text if self.source.name in text.partition(";")[0] else f"{self.source}: {text}"
        if self.target is None:
            return f"{self.source.name}: left out, since it is not an image."
        return f"{self.source.name}: {'already has' if self.skipped else 'wrote'} {self.target}"


def process_files(
    sources: Source | Iterable[Source],
    folder: Source,
    process: Callable[[Image], Image],
    *,
    suffix: str | None = None,
    skip_existing: bool = False,
    overwrite: bool = False,
    zarr_version: str = "0.5",
    progress: Progress | None = None,
    report: Callable[[Outcome], object] | None = None,
) -> list[Outcome]:
    """Write `process(image)` into `folder`, for each image in files, folders and globs.

    Results keep their names and subfolders. The images of a file that holds several are numbered.

    Parameters
    ----------
    sources : str, path, or a list of these
    folder : str or path
        It is created if need be.
    process : callable
        Takes an `Image` and gives one, as `upscale` and `denoise` do.
    suffix : str, optional
        Such as ".ome.zarr". By default each file's own, or ".ome.tif" if that is only read.
    skip_existing : bool
        Leave the results that are there already, which otherwise count as failures.
    overwrite, zarr_version, progress
        As in `write_image`.
    report : callable, optional
        Receives each `Outcome` as soon as it is known. Without it, failures give a warning.

    Returns
    -------
    list of Outcome
        One for each image, and for each other file that was found.

    Examples
    --------
    >>> import tempfile, numpy as np, napari_sparse_sr as ssr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = ssr.write_image(f"{folder}/a.tif", np.eye(8, dtype=np.uint8))
    ...     outcomes = process_files(folder, f"{folder}/results", ssr.upscale, suffix=".png")
    >>> [outcome.target.name for outcome in outcomes]
    ['a.png']
    """
    choice("zarr_version", zarr_version, ZARR_VERSIONS)
    if suffix is not None and (suffix := "." + suffix.lstrip(".")).lower() not in WRITTEN:
        raise ValueError(f"suffix must be {WRITABLE}, not {suffix!r}.")
    folder = Path(os.path.expanduser(folder))
    paths, others = listed(sources, folder)
    if not paths:
        raise ValueError("There are no sources; give files, folders or globs.")
    if folder.is_file() or is_zarr(folder) or split_name(folder)[1].lower() in WRITTEN:
        raise ValueError(f"The output for several images is a folder, which {folder} is not.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    taken = {path.resolve(): "it is an input; use another folder" for path in paths}

    def one(path: Path, place: Path, opener: Callable[[], Image]) -> Outcome:
        image = opener()
        target = folder / place / _name(path, image, suffix)
        if reason := taken.get(target.resolve()):
            raise ImageFileError(f"{target} is not free: {reason}.")
        taken[target.resolve()] = f"it is to be the result for {path}; rename one of the two"
        if skipped := skip_existing and target.exists():
            return Outcome(path, target, skipped)
        target.parent.mkdir(parents=True, exist_ok=True)
        write = partial(write_image, overwrite=overwrite, zarr_version=zarr_version)
        return Outcome(path, write(target, process(image), progress=progress))

    outcomes = []
    for outcome in _outcomes(paths, others, one):
        outcomes.append(outcome)
        if report is not None:
            report(outcome)
    if report is None and (failed := [outcome for outcome in outcomes if outcome.error]):
        warnings.warn(
            f"{len(failed)} of {len(outcomes)} failed. The first: {failed[0]}", stacklevel=2
        )
    return outcomes


def _outcomes(
    paths: list[Path], others: list[Path], one: Callable[[Path, Path, Callable[[], Image]], Outcome]
) -> Iterator[Outcome]:
    seen: set[Path] = set()
    for path, place in zip(paths, _subfolders(paths), strict=True):
        try:
            for opener in each_series(path, seen):
                try:
                    yield one(path, place, opener)
                except _FAILURES as error:
                    yield Outcome(path, error=error)
        except _FAILURES as error:
            yield Outcome(path, error=error)
    for path in others:
        if path.is_dir() or path.suffix.lower() in _DOCUMENTS:
            yield Outcome(path, skipped=True)
        elif path.resolve() not in seen:
            cause = f"{path} is not a {READABLE} image; convert it to OME-TIFF first."
            yield Outcome(path, error=ImageFileError(cause))


def _subfolders(paths: list[Path]) -> list[Path]:
    """Each path's folder below the one that they share. Drives share none, and become folders."""
    parents = [Path(os.path.abspath(path)).parent.parts for path in paths]
    levels = map(set, zip(*parents, strict=False))
    shared = len(list(itertools.takewhile(lambda names: len(names) == 1, levels)))
    return [Path(*(part.strip(":\\/") for part in parts[shared:])) for parts in parents]


def _name(path: Path, image: Image, suffix: str | None) -> str:
    stem, own = split_name(path)
    if own.lower() not in WRITTEN:
        stem, own = (path.name, ".ome.zarr") if path.is_dir() else (stem, ".ome.tif")
    index, count = image.series
    return stem + (f"_{index}" if count > 1 else "") + (suffix or own)
