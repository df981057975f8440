"""Draw docs/images/before-after.png from the samples: `python -m recipes.figure`."""

from pathlib import Path

import imagecodecs
import matplotlib.pyplot as plt

import napari_sparse_sr as ssr
from benchmarks.phantoms import bicubic
from napari_sparse_sr.imaging.metrics import psnr

ROOT = Path(__file__).parents[1]
SIDE = 96
CORNERS = {"cells": (120, 140), "camera": (110, 220)}


def main() -> None:
    figure, grid = plt.subplots(2, 4, figsize=(9, 5), layout="constrained")
    for row, (name, (top, left)) in zip(grid, CORNERS.items(), strict=True):
        low, truth = (
            imagecodecs.imread(ROOT / "sample_data" / f"{name}{end}.png") for end in ("", "_truth")
        )
        panels = {"input": low.repeat(2, 0).repeat(2, 1), "bicubic": bicubic(low, 2)}
        panels |= {"general x2": ssr.upscale(low), "truth": truth}
        window = slice(top, top + SIDE), slice(left, left + SIDE)
        look = {"vmin": truth[window].min(), "vmax": truth[window].max(), "cmap": "gray"}
        for axes, (title, image) in zip(row, panels.items(), strict=True):
            score = psnr(image, truth, float(truth.max() - truth.min()), 2)
            axes.imshow(image[window], interpolation="nearest", **look)
            axes.set_title(title if title in ("input", "truth") else f"{title}, {score:.1f} dB")
            axes.axis("off")
    figure.savefig(ROOT / "docs" / "images" / "before-after.png", dpi=100)


if __name__ == "__main__":
    main()
