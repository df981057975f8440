"""Gain over bicubic on held-out real images and phantoms, under several cameras.

python -m benchmarks.robustness DATA [--model general] [--scale 2]
"""

import argparse
from pathlib import Path

import numpy as np
import tifffile

import napari_sparse_sr as ssr
from benchmarks import phantoms
from napari_sparse_sr.imaging.metrics import psnr
from recipes import data as public

#: Each camera as (downsample, blur, noise as a share of the range).
CAMERAS = {
    "bicubic": ("bicubic", 0.0, 0.0),
    "binning": ("bin", 0.0, 0.0),
    "blur 1.5 + binning": ("bin", 1.5, 0.0),
    "binning + noise": ("bin", 0.0, 0.016),
    "point": ("point", 0.0, 0.0),
}


def gain(model, truth: np.ndarray, degradation: ssr.Degradation, scale: int) -> float:
    """The PSNR of `model` minus bicubic's, on one image."""
    truth = truth[: truth.shape[0] // scale * scale, : truth.shape[1] // scale * scale]
    low = degradation.apply(truth, scale)
    result = ssr.upscale(low, scale, model=model)
    return psnr(result, truth, 1, scale) - psnr(phantoms.bicubic(low, scale), truth, 1, scale)


def mean_gain(
    model, images: list[np.ndarray], camera: tuple[str, float, float], scale: int
) -> float:
    """The mean `gain` under a camera in the form of `CAMERAS`."""
    downsample, blur, noise = camera
    cameras = [ssr.Degradation(downsample, blur, noise=noise * np.ptp(one)) for one in images]
    return float(np.mean([gain(model, *both, scale) for both in zip(images, cameras, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="general")
    parser.add_argument("--scale", type=int, default=2)
    parser.add_argument("--part", default="test", choices=("test", "validation"))
    options = parser.parse_args()
    model, scale = options.model, options.scale

    print(f"| x{scale} | {' | '.join(CAMERAS)} |\n|{'---|' * (len(CAMERAS) + 1)}")
    table = []
    for kind in public.FOLDERS:
        images = public.images(options.data, kind, options.part)
        table.append([mean_gain(model, images, camera, scale) for camera in CAMERAS.values()])
        print(f"| {kind} | {' | '.join(f'{cell:+.2f}' for cell in table[-1])} |")
    print(f"\nMean without point sampling: {np.mean(np.array(table)[:, :-1]):+.2f} dB")

    if options.part == "test":
        raw = tifffile.imread(options.data / "files" / "IXMtest_A02_s9.tif")
        gains = [gain(model, channel, ssr.Degradation("bin"), scale) for channel in raw]
        print("Raw 12-bit image, binned, by channel:", *(f"{one:+.2f}" for one in gains))
    for photons in (5, 50, 500):
        cells = phantoms.cells(480) * photons
        print(
            f"{photons} photons: {gain(model, cells, ssr.Degradation('bin', gain=1), scale):+.2f}"
        )
    for name, value in phantoms.fidelity(model, scale).items():
        print(f"{name}: {value:.4f}")


if __name__ == "__main__":
    main()
