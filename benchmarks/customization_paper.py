"""The experiments of the customization paper: `python -m benchmarks.customization_paper DATA`."""

import argparse
from pathlib import Path

from benchmarks.faces import denoising, enhancing, load_faces, upscaling
from napari_sparse_sr.runtime.threads import single_threaded_blas

EXPERIMENTS = ("upscaling", "denoising", "enhancing")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds faces/s1 to faces/s40")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--figure", type=Path, help="where to plot denoising against gamma")
    arguments = parser.parse_args()
    faces = load_faces(arguments.data / "faces")
    with single_threaded_blas():
        if "upscaling" in arguments.only:
            upscaling.run(faces)
        if "denoising" in arguments.only:
            denoising.run(faces, arguments.figure)
        if "enhancing" in arguments.only:
            enhancing.run(faces)
