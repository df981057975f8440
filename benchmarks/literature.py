"""Scoring on Set5 and Set14 the way the literature does."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from napari_sparse_sr.imaging.metrics import psnr


def luma(path: Path) -> np.ndarray:
    """The BT.601 luma of an image file, from 16 to 235 and unrounded."""
    rgb = np.asarray(Image.open(path).convert("RGB"), float)
    return (16 + rgb @ [65.481, 128.553, 24.966] / 255).astype(np.float32)


def pairs(data: Path, name: str, scale: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The `(low, high)` luma planes of the set `name` under `data/benchmark`."""
    lows = sorted((data / "benchmark" / name / f"x{scale}").glob("*_LR.png"))
    return [(luma(low), luma(low.with_name(low.name.replace("_LR", "_HR")))) for low in lows]


def score(enlarge: Callable[[np.ndarray], np.ndarray], data: Path, name: str, scale: int) -> float:
    """Mean PSNR of `enlarge` on a set: peak 255, with `scale` pixels cut from each border."""
    scores = [psnr(enlarge(low), high, 255, scale) for low, high in pairs(data, name, scale)]
    return float(np.mean(scores))
