"""What customizing from three images gains on other images of the same kind.

python -m benchmarks.customizing DATA
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

import napari_sparse_sr as ssr
from benchmarks.robustness import mean_gain
from benchmarks.tables import print_table
from napari_sparse_sr.training.customize import customization
from recipes import data as public

KINDS = ("fluorescence", "SEM", "histology")
CAMERAS = {"binning": ("bin", 0.0, 0.0), "blur 1.5 + binning + noise": ("bin", 1.5, 0.005)}
WRONG_GUESSES = {
    "blur 1.2": ("bin", 1.2, 0.005),
    "blur 1.8": ("bin", 1.8, 0.005),
    "noise doubled": ("bin", 1.5, 0.01),
    "no blur": ("bin", 0.0, 0.005),
    "no blur or noise": ("bin", 0.0, 0.0),
}


def measure(data: Path, part: str, kind: str, title: str, start: str) -> tuple[list, list]:
    """The gains before, after and from low resolution alone, and seconds; then `WRONG_GUESSES`."""
    examples, others = public.images(data, kind, "training")[:3], public.images(data, kind, part)
    downsample, blur, noise = camera = CAMERAS[title]
    degradation = ssr.Degradation(downsample, blur, noise=noise * max(map(np.ptp, examples)))
    lows = [degradation.apply(image, 2) for image in examples]
    began = time.perf_counter()
    tuned = customization(start, examples, degradation=degradation).model
    seconds = time.perf_counter() - began
    alone = customization(start, None, low_res=lows, degradation=degradation).model
    gains = [mean_gain(one, others, camera, 2) for one in (start, tuned, alone)]
    wrong = [mean_gain(tuned, others, one, 2) for one in WRONG_GUESSES.values() if blur]
    return [*gains, seconds], wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", default="test", choices=("test", "validation"))
    options = parser.parse_args()
    customization("clean", [np.random.default_rng(0).random((200, 200))], steps=1)  # compiles
    rows, wrong_rows, means = [], [], []
    for start, title in itertools.product(("clean", "general"), CAMERAS):
        found = {kind: measure(options.data, options.part, kind, title, start) for kind in KINDS}
        rows += [[start, title, kind, *own] for kind, (own, _) in found.items()]
        wrong_rows += [[start, kind, *wrong] for kind, (_, wrong) in found.items() if wrong]
        gains = np.array([own[:3] for own, _ in found.values()])
        means.append([start, title, *np.mean(gains[:, 1:] - gains[:, :1].clip(0), axis=0)])
    sources = ["From sharp images", "From low resolution alone"]
    print("Mean gain in dB over the better of the start and bicubic")
    print_table(["Start", "Camera", *sources], means)
    print("\nGain in dB over bicubic")
    print_table(["Start", "Camera", "Images", "Before", *sources, "Seconds"], rows)
    print("\nThe same for the models made for blur, when the truth is otherwise")
    print_table(["Start", "Images", *WRONG_GUESSES], wrong_rows)


if __name__ == "__main__":
    main()
