"""Keeping a long run of writes from filling the system's cache.

The same memory then serves again. Fresh memory is slow to get, and is taken from other uses.
"""

import contextlib
import os
import sys
from collections import deque
from pathlib import Path

_KEPT_FILES = 128
_KEPT_BYTES = 32 << 20


class WriteBehind:
    """Sends each file to its disk at once, and forgets it once enough others have followed."""

    def __init__(self) -> None:
        self._recent: deque[Path] = deque()

    def add(self, path: Path) -> None:
        """Take note of a finished file, from any thread."""
        self._recent.append(path)
        _release(path)
        if len(self._recent) > _KEPT_FILES:
            _release(self._recent.popleft())


def note_growth(path: Path, before: int, added: int) -> None:
    """The same for one large file, of which `before` bytes had been written before these."""
    if before // _KEPT_BYTES < (before + added) // _KEPT_BYTES:
        _release(path)


def _release(path: Path) -> None:
    """Start writing the file's changed pages, and drop its others. It is only advice."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
