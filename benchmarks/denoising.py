"""`denoise` against non-local means on Set14: `python -m benchmarks.denoising DATA`."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.restoration import denoise_nl_means

import napari_sparse_sr as ssr
from benchmarks.tables import print_table
from benchmarks.timing import best_times
from napari_sparse_sr.imaging.metrics import psnr

#: Patch sizes and `h / sigma` around scikit-image's advice. Each image gets the best of them.
NLM_SETTINGS = [(size, share) for size in (5, 7) for share in (0.4, 0.6, 0.8)]


def non_local_means(
    image: np.ndarray, sigma: float, size: int = 5, share: float = 0.6
) -> np.ndarray:
    return denoise_nl_means(image, size, 6, h=share * sigma, sigma=sigma)


def quality(images: list[np.ndarray], sigma: float) -> list[float]:
    random, scores = np.random.default_rng(0), []
    for clean in images:
        noisy = random.normal(clean, sigma).astype(np.float32)
        rivals = [non_local_means(noisy, sigma, *setting) for setting in NLM_SETTINGS]
        own = ssr.customize_denoiser([noisy], sigma)
        results = [ssr.denoise(noisy, sigma, dictionary=one) for one in ("dct", "stock", own)]
        ours = [psnr(one, clean, 255) for one in (*results, ssr.denoise(noisy))]
        scores.append([max(psnr(one, clean, 255) for one in rivals), *ours])
    return list(np.mean(scores, axis=0))


def speed(clean: np.ndarray) -> dict[str, float]:
    noisy = np.random.default_rng(0).normal(clean, 25).astype(np.float32)
    calls: dict[str, Callable[..., object]] = {
        "non-local means": non_local_means,
        "denoise": ssr.denoise,
        "customize_denoiser": ssr.customize_denoiser,
    }
    return best_times({name: functools.partial(call, noisy, 25) for name, call in calls.items()}, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds benchmark/Set14")
    parser.add_argument("--sigmas", type=float, nargs="*", default=[10, 25, 50])
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "benchmark" / "Set14" / "x2").glob("*_HR.png"))
    images = [np.asarray(Image.open(path).convert("L")) for path in paths]
    header = ["Sigma", "Non-local means", "DCT", "Stock", "Customized", "Stock, sigma estimated"]
    print_table(header, ([f"{s:g}", *quality(images, s)] for s in arguments.sigmas))
    square = next(image for image in images if image.shape == (512, 512))
    print_table(["512x512, sigma 25", "Seconds"], speed(square).items())
