"""What customizing from three images gains on other images of the same kind.

python -m benchmarks.customizing DATA
"""

import argparse
import time
from pathlib import Path

import numpy as np

import napari_sparse_sr as ssr
from benchmarks.robustness import mean_gain
from napari_sparse_sr.training.customize import customization
from recipes import data as public

CAMERAS = {"binning": ("bin", 0.0, 0.0), "blur 1.5 + binning + noise": ("bin", 1.5, 0.005)}
WRONG_GUESSES = {
    "blur 1.2": ("bin", 1.2, 0.005),
    "blur 1.8": ("bin", 1.8, 0.005),
    "noise doubled": ("bin", 1.5, 0.01),
    "no blur": ("bin", 0.0, 0.005),
    "no blur or noise": ("bin", 0.0, 0.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", default="test", choices=("test", "validation"))
    options = parser.parse_args()
    print(
        "Gains over bicubic in dB\n"
        "| Images | Camera | Start | Before | After | Low-resolution only | Seconds |"
    )
    for kind in ("fluorescence", "SEM", "histology"):
        examples = public.images(options.data, kind, "training")[:3]
        others = public.images(options.data, kind, options.part)
        for title, camera in CAMERAS.items():
            downsample, blur, noise = camera
            degradation = ssr.Degradation(
                downsample, blur, noise=noise * max(map(np.ptp, examples))
            )
            lows = [degradation.apply(image, 2) for image in examples]
            for start in ("clean", "general"):
                began = time.perf_counter()
                tuned = customization(start, examples, degradation=degradation).model
                seconds = time.perf_counter() - began
                alone = customization(start, None, low_res=lows, degradation=degradation).model
                gains = (
                    f"{mean_gain(one, others, camera, 2):+.2f}" for one in (start, tuned, alone)
                )
                print(f"| {kind} | {title} | {start} | {' | '.join(gains)} | {seconds:.0f} |")
                if blur and start == "clean":
                    wrong = {
                        name: mean_gain(tuned, others, c, 2) for name, c in WRONG_GUESSES.items()
                    }
                    print(
                        "  when the truth is",
                        *(f"{name}: {db:+.2f};" for name, db in wrong.items()),
                    )


if __name__ == "__main__":
    main()
