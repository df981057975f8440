"""Holding the detail back: where there is no structure, and where it would dip too low."""

import numpy as np

from napari_sparse_sr.imaging.resample import apply_taps, taps
from napari_sparse_sr.models.convolutional.differences import FLOOR_REACH, RETURN_REACH
from napari_sparse_sr.runtime.jit import inlined, kernel
from napari_sparse_sr.runtime.threads import scratch
from napari_sparse_sr.runtime.vectors import element


@kernel
def fade(
    gate: np.ndarray, top: int, left: int, scales: tuple[int, int], detail: np.ndarray
) -> None:
    """Multiply `detail` by the `gate` from `(top, left)` on, which is on the input's grid."""
    repeated = np.empty(detail.shape[1], np.float32)
    for y in range(len(detail)):
        if y % scales[0] == 0:
            _repeat(gate[top + y // scales[0], left:], scales[1], repeated)
        line = detail[y]
        for x in range(len(line)):
            line[x] *= repeated[x]


@inlined
def _repeat(values: np.ndarray, times: int, out: np.ndarray) -> None:
    if times == 2:  # a constant stride vectorises
        for x in range(len(out) // 2):
            out[2 * x] = out[2 * x + 1] = values[x]
        return
    for u in range(times):
        for x in range(len(out) // times):
            out[np.uintp(x * times + u)] = values[x]


def raise_to_floor(
    tile: np.ndarray,
    top: int,
    left: int,
    scales: tuple[int, int],
    detail: np.ndarray,
    light: np.ndarray,
    corner: tuple[int, int],
) -> None:
    """Keep `bicubic + detail >= min(bicubic, darkest)`, for a `detail` from `(top, left)` on.

    From `corner` on, `light` gets what this adds under each input pixel, and its positive detail.
    """
    rows, columns = (taps(range(n), scale) for n, scale in zip(detail.shape, scales, strict=True))
    plain = scratch("floor's bicubic", detail.shape, tile.dtype)
    apply_taps(tile, (-top, -left), rows, columns, plain)
    _raise(tile, top - FLOOR_REACH, left - FLOOR_REACH, scales, plain, detail, light, corner)


@inlined
def _least(first: np.ndarray, second: np.ndarray, third: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        lower = first[x] if first[x] < second[x] else second[x]
        out[x] = lower if lower < third[x] else third[x]


@kernel
def _raise(
    tile: np.ndarray,
    first: int,
    margin: int,
    scales: tuple[int, int],
    plain: np.ndarray,
    detail: np.ndarray,
    light: np.ndarray,
    corner: tuple[int, int],
) -> None:
    """The minimum over 17 pixels is built from those over 3 and 9, a row at a time."""
    down, across = scales
    rows, columns = len(detail) // down, detail.shape[1] // across
    threes = np.zeros((8, columns + 16), tile.dtype)
    nines = np.zeros((16, columns + 16), tile.dtype)
    tall, wide, wider, darkest = nines[12], nines[13, :-2], nines[14, :-8], nines[15, :-16]
    repeated = np.empty(detail.shape[1], tile.dtype)
    added, peaks = np.empty(len(repeated), np.float32), np.empty(len(repeated), np.float32)
    for y in range(rows + 14):
        top = first + y
        _least(tile[top, margin:], tile[top + 1, margin:], tile[top + 2, margin:], threes[y % 8])
        _least(threes[y % 8], threes[(y + 5) % 8], threes[(y + 2) % 8], nines[y % 9])
        if y < 14:
            continue
        _least(nines[y % 9], nines[(y + 5) % 9], nines[(y + 1) % 9], tall)
        _least(tall, tall[1:], tall[2:], wide)
        _least(wide, wide[3:], wide[6:], wider)
        _least(wider, wider[4:], wider[8:], darkest)
        _repeat(darkest, across, repeated)
        for x in range(len(added)):
            added[x] = peaks[x] = 0
        for row in range((y - 14) * down, (y - 13) * down):
            line, bicubic = detail[row], plain[row]
            for x in range(len(line)):
                room = np.float32(repeated[x] - bicubic[x])
                room = room if room < 0 else np.float32(0)
                raised = line[x] if line[x] > room else room
                added[x] += raised - line[x]
                peaks[x] += raised if raised > 0 else np.float32(0)
                line[x] = raised
        _sum_runs(added, across, light[0, corner[0] + y - 14, corner[1] :])
        _sum_runs(peaks, across, light[1, corner[0] + y - 14, corner[1] :])


@inlined
def _sum_runs(values: np.ndarray, length: int, out: np.ndarray) -> None:
    """The adjoint of `_repeat`."""
    if length == 1:
        for x in range(len(values)):
            out[x] = values[x]
    elif length == 2:
        for x in range(len(values) // 2):
            out[x] = values[2 * x] + values[2 * x + 1]
    else:
        for x in range(len(values) // length):
            total = np.float32(0)
            for u in range(length):
                total += values[np.uintp(x * length + u)]
            out[x] = total


@kernel
def take_back(
    light: np.ndarray, margins: tuple[int, int], scales: tuple[int, int], detail: np.ndarray
) -> None:
    """Lower the positive `detail` by the share of it that the floor has added all around."""
    (down, across), (top, left), (_, rows, columns) = scales, margins, light.shape
    owed, held = np.empty(columns, np.float32), np.empty(columns, np.float32)
    shares, wide = np.empty(columns - 2 * left, np.float32), np.empty(columns, np.float32)
    repeated = np.empty(len(shares) * across, np.float32)
    for y in range(rows - 2 * top):
        _sum_around(light, y * columns, columns, top, owed)
        count = 0
        for x in range(columns):
            count += owed[x] > 0
        if count == 0:
            continue
        _sum_around(light, (rows + y) * columns, columns, top, held)
        _sum_around(owed, 0, 1, left, shares)
        _sum_around(held, 0, 1, left, wide[: len(shares)])
        for x in range(len(shares)):
            share = shares[x] / (wide[x] + np.float32(1e-30))
            shares[x] = share if share < 1 else np.float32(1)
        _repeat(shares, across, repeated)
        for row in range((y + top) * down, (y + top + 1) * down):
            line = detail[row, left * across :]
            for x in range(len(repeated)):
                line[x] -= repeated[x] * (line[x] if line[x] > 0 else np.float32(0))


@inlined
def _sum_around(values: np.ndarray, start: int, step: int, margin: int, out: np.ndarray) -> None:
    """Sums of `2 margin + 1` values. The margin is none or `RETURN_REACH`, which vectorises."""
    for x in range(len(out) * (margin == 0)):
        out[x] = element(values, start + x)
    for x in range(len(out) * (margin > 0)):
        total = np.float32(0)
        for k in range(2 * RETURN_REACH + 1):
            total += element(values, start + x + k * step)
        out[x] = total
