"""One shared pool of threads above the serial kernels, and their reusable work buffers."""

import contextlib
import functools
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import DTypeLike
from threadpoolctl import ThreadpoolController

from napari_sparse_sr.runtime.jit import COMPILING, is_compiling
from napari_sparse_sr.runtime.progress import Progress, report

Item = TypeVar("Item")
Result = TypeVar("Result")

_CACHE_LINE = 64
_POLL_SECONDS = 0.1
_MOST_KEPT_BYTES = 64 << 20
_local = threading.local()


def thread_count() -> int:
    """How many threads work is spread over; `NUMBA_NUM_THREADS` sets it."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(
        thread_count(), "sparse-sr", initializer=setattr, initargs=(_local, "serial", True)
    )


@contextlib.contextmanager
def serial() -> Iterator[None]:
    """Keep `map_threads` on this thread, for callers that a scheduler already runs in parallel."""
    before = getattr(_local, "serial", False)
    _local.serial = True
    try:
        yield
    finally:
        _local.serial = before


def map_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    progress: Progress | None = None,
    message: str = "",
    total: int = 0,
) -> list[Result]:
    """`[function(item) for item in items]` on the pool; nested calls stay on their thread.

    `progress` is called at least every 0.1 s. If it or `function` raises, no work is left running.
    """
    total = len(items) if isinstance(items, Sized) else total
    results: list[Result] = []
    if getattr(_local, "serial", False) or (total == 1 and progress is None):
        for item in items:
            report(progress, message, len(results), total)
            results.append(function(item))
        return results

    pool, remaining = _pool(os.getpid()), iter(items)
    pending: deque[Future[Result]] = deque()
    try:
        while True:
            report(progress, COMPILING if is_compiling() else message, len(results), total)
            ahead = itertools.islice(remaining, 4 * thread_count() - len(pending))
            pending.extend(pool.submit(function, item) for item in ahead)
            if not pending:
                return results
            if wait([pending[0]], _POLL_SECONDS).done:
                results.append(pending.popleft().result())
    finally:
        wait([future for future in pending if not future.cancel()])


@functools.cache
def _native_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be found too

    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """A context in which BLAS starts no threads to compete with ours."""
    return _native_pools().limit(limits=1, user_api="blas")


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """An uninitialised, cache-aligned array, valid until this thread asks for `name` again.

    Fresh memory costs a page fault for every 4 kB, which is as slow as the work on it.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffers = _local.__dict__.setdefault("buffers", {})
    buffer = buffers.get(name)
    if buffer is None or buffer.size < size:
        raw = np.empty(size + _CACHE_LINE, np.uint8)
        buffer = raw[-raw.ctypes.data % _CACHE_LINE :]
        if size <= _MOST_KEPT_BYTES:
            buffers[name] = buffer
    return np.ndarray(shape, dtype, buffer)
