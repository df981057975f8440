"""Train the stock denoiser.

    python -m recipes.denoiser DATA RUN OUT

The runs are `first`, `along`, `along-finish`, `finish`, `long`, `along-long`, `along-wide` and
`along-shared`, in that order. Each starts from the files in OUT, writes its own at every
checkpoint, and keeps the last. For the stock files, the pairs were less varied before the two long
runs, and `REACH` was 2; `along-wide` ended half way, and no planes shared their noise until then.
"""

import argparse
import functools
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_sparse_sr.models.library import load_model
from napari_sparse_sr.models.multigrid.model import MultigridModel
from napari_sparse_sr.training.convolutional.descent import descend
from napari_sparse_sr.training.convolutional.multigrid import untrained_denoiser
from recipes.data import fingerprints
from recipes.noisy import Noisy
from recipes.reuse import Reused
from recipes.stacks import REACH, NoisyStacks

#: The grid and the atoms of each layer but the last.
LAYERS = [(0, 32)] * 3 + [(1, 48)] * 5 + [(1, 32)] + [(0, 32)] * 3
#: Seven planes need more atoms than one does, most of all where they are first seen.
ALONG_LAYERS = [(0, 64), (0, 64), (0, 48)] + [(1, 48)] * 6 + [(0, 48), (0, 32), (0, 32)]
#: Pairs, steps and rate.
RUNS = {
    "first": (Noisy, 30_000, 2.5e-3),
    "finish": (Noisy, 20_000, 1.2e-3),
    "long": (Noisy, 50_000, 2.2e-3),
    "along": (NoisyStacks, 8_000, 1.5e-3),
    "along-finish": (functools.partial(NoisyStacks, volume_share=0.45), 6_000, 1.2e-3),
    "along-long": (functools.partial(NoisyStacks, volume_share=0.45), 30_000, 2e-3),
    "along-wide": (functools.partial(NoisyStacks, volume_share=0.55), 40_000, 2e-3),
    "along-shared": (functools.partial(NoisyStacks, volume_share=0.55), 24_000, 1.2e-3),
}
_REUSING = ("along-long", "along-wide", "along-shared")


def widened(model: MultigridModel, wide: MultigridModel) -> MultigridModel:
    """The same function with the further atoms of an untrained `wide`, which nothing reads yet."""
    weights = {name: array.copy() for name, array in wide.parts()[1].items()}
    for name, array in model.parts()[1].items():
        weights[name][: len(array)] = 0
        weights[name][: len(array), : array.shape[1]] = array
    return model.with_weights(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", choices=RUNS)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    kind, steps, rate = RUNS[options.run]
    pairs, random = kind(options.data), np.random.default_rng(list(RUNS).index(options.run))
    target = options.out / f"denoiser_x1{'_along' * options.run.startswith('along-')}.npz"
    start = untrained_denoiser(LAYERS, random) if options.run == "first" else load_model(target)
    if options.run == "along":
        weights, target = start.parts()[1], options.out / "denoiser_x1_along.npz"
        padded = np.pad(weights["filters_0"], ((0, 0), (0, 8 * REACH), (0, 0), (0, 0)))
        start = start.with_weights(weights | {"filters_0": padded})
    if options.run == "along-wide":
        start = widened(start, untrained_denoiser(ALONG_LAYERS, random, REACH))
    record = {
        "method": "multigrid LISTA",
        "recipe": f"python -m recipes.denoiser DATA {options.run} OUT",
        "data": pairs.__doc__,
        "steps": start.record.get("steps", 0) + steps,
        "fingerprints": fingerprints(pairs.images),
    }
    settings = {"steps": steps, "rate": rate, "batch": 24, "decay": 0.02}
    draw = Reused(pairs, 3) if options.run in _REUSING else pairs
    for done, model in descend(replace(start, record=record), draw, random, **settings):
        model.save(target, overwrite=True)
        print(f"{done} of {steps} steps", flush=True)


if __name__ == "__main__":
    main()
