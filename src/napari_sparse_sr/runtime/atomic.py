"""Writing under a temporary name, so that a path holds the old content or the new, never a part."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path


class PathExistsError(FileExistsError, ValueError):
    """The path is taken, and replacing it was not asked for."""


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse `path` before any long work if the result could not be put there."""
    if os.path.lexists(path) and not overwrite:
        raise PathExistsError(f"{path} already exists; choose another name or ask to overwrite it.")
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist; create it or choose another.")


def check_file(path: Path, overwrite: bool) -> None:
    """Refuse a `path` that `atomic_file` could not write."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give a file name.")
    check_writable(path, overwrite)
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"{path} can't be written: its folder is read-only; choose another.")


@contextlib.contextmanager
def atomic_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    check_file(path, overwrite)
    temporary = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield temporary
        check_writable(path, overwrite)
        temporary.replace(path)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
