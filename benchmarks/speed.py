"""Upscaling speed beside the peers, the effect of a mask, and start-up time.

    python -m benchmarks.speed [--plot DATA]

With a data folder, it also plots Set5 PSNR against time in docs/images/quality-speed.png.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
from numba.core.codegen import get_host_cpu_features
from scipy import ndimage

import napari_sparse_sr as ssr
from benchmarks import literature, peers
from benchmarks.timing import best_times
from napari_sparse_sr.models.library import stock_files
from napari_sparse_sr.runtime.jit import kernel
from napari_sparse_sr.runtime.threads import map_threads, thread_count
from napari_sparse_sr.runtime.vectors import SUMS, WIDTH, add_scaled, load, store, zero_sums

SIDE = 1024
ZOOM = "scipy.ndimage.zoom"


def photograph(side: int) -> np.ndarray:
    return np.tile(skimage.data.camera(), (side // 512,) * 2)


@kernel
def _multiply_adds(values: np.ndarray, count: int) -> None:
    sums, operand = zero_sums(SUMS), load(values, 0)
    for step in range(count):  # a moving index keeps the products from being hoisted
        sums = add_scaled(sums, values, step & 63, 1, operand)
    for row in range(SUMS):
        store(values, row * WIDTH, sums[row])


def peak_rate() -> float:
    """Multiply-adds per second on all threads, with the sums in registers."""
    count, buffers = 10_000_000, [np.zeros(SUMS * WIDTH, np.float32) for _ in range(thread_count())]
    work = functools.partial(map_threads, lambda own: _multiply_adds(own, count), buffers)
    return len(buffers) * count * SUMS * WIDTH / best_times({"peak": work})["peak"]


def beside_peers(names: list[str], networks: list[str]) -> dict[str, float]:
    image = photograph(SIDE)
    calls = {name: peers.network(name, SIDE) for name in networks}
    calls[ZOOM] = functools.partial(ndimage.zoom, image, 2, order=3)
    calls |= {name: functools.partial(ssr.upscale, image, model=name) for name in names}
    for dtype in ("uint16", "float32"):
        calls[f"clean, {dtype}"] = functools.partial(
            ssr.upscale, image.astype(dtype), model="clean"
        )
    times = best_times(calls, rounds=5)
    print(f"\n| {SIDE}x{SIDE}, x2 | ms | faster than FSRCNN | than zoom |\n|---|---|---|---|")
    for name, seconds in times.items():
        ratios = (f"{times[peer] / seconds:.2f}x" for peer in ("FSRCNN", ZOOM))
        print(f"| {name} | {seconds * 1e3:.1f} | {' | '.join(ratios)} |")
    model = ssr.load_model("clean")
    filters = model.inhibition.size + model.synthesis.size
    shares = [
        (model.analysis.size + n) * image.size / times["clean"] for n in (filters / 2, filters)
    ]
    peak = peak_rate()
    print(
        f"\nPeak: {2 * peak / 1e9:.0f} GFLOP/s. clean runs at {shares[0] / peak:.0%} of it, or "
        f"{shares[1] / peak:.0%} counting the multiply-adds that Winograd's method avoids."
    )
    return times


def larger_scales() -> None:
    image = photograph(SIDE)
    for scale in (3, 4):
        names = [name for name, files in stock_files().items() if scale in files]
        calls = {name: functools.partial(ssr.upscale, image, scale, model=name) for name in names}
        times = best_times(calls | {"FSRCNN": peers.network("FSRCNN", SIDE, scale)}, rounds=3)
        print(
            f"x{scale}:",
            ", ".join(f"{name} {seconds * 1e3:.0f} ms" for name, seconds in times.items()),
        )


def masks() -> None:
    image, (y, x) = photograph(2048), np.ogrid[:2048, :2048]
    disc = np.hypot(y - 900, x - 1100) < 2048 * (0.1 / np.pi) ** 0.5
    cases = {"no mask": None, "a tenth": disc, "empty": np.zeros_like(disc)}
    whole, tenth, empty = best_times(
        {name: functools.partial(ssr.upscale, image, mask=mask) for name, mask in cases.items()}
    ).values()
    print(
        f"\n2048x2048: {whole * 1e3:.0f} ms; a disc over a tenth {tenth * 1e3:.0f} ms "
        f"({whole / tenth:.1f}x); an empty mask {empty * 1e3:.0f} ms "
        f"({(whole - empty) / (tenth - empty):.1f}x above that)."
    )


def start_up() -> None:
    script = "import numpy, napari_sparse_sr as ssr; ssr.upscale(numpy.eye(256, dtype='u2'))"
    with tempfile.TemporaryDirectory() as cache:
        for which in ("First ever", "Second"):
            start, fresh = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", script], env=fresh, check=True)
            print(f"{which} process: first result after {time.perf_counter() - start:.1f} s.")


def with_avx2() -> None:
    features = get_host_cpu_features()
    if "+avx512f" in features:
        print("\nWith numba, but not the peers, restricted to AVX2:", flush=True)
        narrow = features.replace("+avx512", "-avx512").replace("+avx10", "-avx10")
        command = [sys.executable, "-m", "benchmarks.speed", "--headline"]
        subprocess.run(command, env=os.environ | {"NUMBA_CPU_FEATURES": narrow}, check=True)


def plot(times: dict[str, float], data: Path) -> None:
    import matplotlib.pyplot as plt

    # A sixteenth of the image, since VDSR's layers would not fit in memory at full size.
    times["VDSR"] = 16 * best_times({"VDSR": peers.network("VDSR", SIDE // 4)}, 2)["VDSR"]
    print(f"VDSR: {times['VDSR']:.1f} s")
    enlargers = {name: functools.partial(ssr.upscale, model=name) for name in stock_files()}
    zoom = functools.partial(ndimage.zoom, zoom=2, order=3, grid_mode=True, mode="reflect")
    ours = {name: literature.score(one, data, "Set5", 2) for name, one in enlargers.items()}
    groups = {
        "napari-sparse-sr: PSNR measured here": (ours, "o", "C0"),
        "peer: PSNR measured here": ({ZOOM: literature.score(zoom, data, "Set5", 2)}, "s", "C7"),
        "peer: PSNR as published": (peers.PUBLISHED, "s", "C1"),
        "peer with ReLU: PSNR of its PReLU original": (
            {name: peers.PUBLISHED[name.split()[0]] for name in times if "ReLU" in name},
            "x",
            "C1",
        ),
    }
    figure, axes = plt.subplots(figsize=(8, 4.8), layout="constrained")
    for label, (scores, marker, colour) in groups.items():
        seconds = [times[name] for name in scores]
        axes.scatter(seconds, list(scores.values()), marker=marker, color=colour, label=label)
        for name, point in zip(scores, zip(seconds, scores.values(), strict=True), strict=True):
            if "ReLU" not in name:
                axes.annotate(
                    name,
                    point,
                    xytext=(5, -9 if name in ours else -1),
                    textcoords="offset points",
                    size=8,
                )
    axes.set(
        xscale="log", xlabel=f"seconds for {SIDE}x{SIDE}, all measured here", ylabel="Set5 x2, dB"
    )
    axes.margins(x=0.1)
    axes.legend(loc="lower right")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "quality-speed.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, metavar="DATA")
    parser.add_argument("--headline", action="store_true", help="only the first table, shortened")
    options = parser.parse_args()
    if options.headline:
        beside_peers(["general", "clean"], ["FSRCNN"])
        return
    times = beside_peers(list(stock_files()), [name for name in peers.NETWORKS if name != "VDSR"])
    for section in (larger_scales, masks, start_up, with_avx2):
        section()
    if options.plot:
        plot(times, options.plot)


if __name__ == "__main__":
    main()
