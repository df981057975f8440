"""PSNR on Set5 and Set14 of bicubic and of every stock model.

python -m benchmarks.quality DATA [MODEL ...]
"""

import argparse
import functools
from pathlib import Path

import numpy as np
from PIL import Image

import napari_sparse_sr as ssr
from benchmarks.literature import score
from napari_sparse_sr.models.library import load_family, stock_files

SETS = ("Set5", "Set14")


def pillow_bicubic(low: np.ndarray, scale: int) -> np.ndarray:
    """The literature's baseline, which checks the scorer."""
    size = (low.shape[1] * scale, low.shape[0] * scale)
    return np.asarray(Image.fromarray(low).resize(size, Image.Resampling.BICUBIC))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*")
    options = parser.parse_args()
    rows = [
        (name, scale, functools.partial(ssr.upscale, model=model))
        for name in options.models or stock_files()
        for scale, model in load_family(name).items()
    ]
    scales = sorted({scale for _, scale, _ in rows})
    rows += [("bicubic (Pillow)", s, functools.partial(pillow_bicubic, scale=s)) for s in scales]
    print(f"| Model | Scale | {' | '.join(SETS)} |\n|---|---|---|---|")
    for name, scale, enlarge in sorted(rows, key=lambda row: row[1]):
        scores = (f"{score(enlarge, options.data, one, scale):.2f}" for one in SETS)
        print(f"| {name} | x{scale} | {' | '.join(scores)} |")


if __name__ == "__main__":
    main()
