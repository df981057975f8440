"""The loss of a multigrid model on mosaics of noisy patches, and its gradient."""

import functools
from collections.abc import Sequence

import numpy as np

from napari_sparse_sr.models.convolutional.kernels.filters import (
    BAND,
    add_packed_gradient,
    row_taps,
    unpack_gradient,
)
from napari_sparse_sr.models.multigrid import kernels
from napari_sparse_sr.models.multigrid.model import (
    FEATURES,
    SHRINKAGE,
    MultigridModel,
    layers_of,
)
from napari_sparse_sr.models.multigrid.runner import (
    Layer,
    filtered,
    grid_room,
    packed_layers,
    run_layers,
)
from napari_sparse_sr.runtime.jit import kernel
from napari_sparse_sr.runtime.threads import map_threads, scratch
from napari_sparse_sr.runtime.vectors import (
    WIDTH,
    if_greater,
    larger,
    load,
    smaller,
    store,
    total,
    vector,
)
from napari_sparse_sr.training.convolutional.backward import reversed_filters
from napari_sparse_sr.training.soap import Weights


def untrained_denoiser(
    layers: Sequence[tuple[int, int]], random: np.random.Generator, neighbours: int = 0
) -> MultigridModel:
    """A model that changes nothing yet, with `(grid, atoms)` for each layer but the last.

    It reads that many `neighbours` on each side of its plane.
    """
    filters: list[np.ndarray] = []
    shrinkage, inputs = [], FEATURES + 8 * neighbours
    for _, atoms in layers:
        spread = 0.4 if filters else 1.0
        filters.append(random.normal(0, spread / (3 * inputs**0.5), (atoms, inputs, 3, 3)))
        filters[-1][..., 1, 1] += np.eye(atoms, inputs)
        slopes = random.choice([-0.5, 0.5], atoms)
        bends = np.zeros((SHRINKAGE, atoms))
        bends[:3] = 0.8 - slopes / 2, slopes, slopes * random.choice([1, 1, 0], atoms)
        bends[[3, 5]] = random.uniform(0.1, 1.5, (2, atoms)) * [[1], [-1]]
        shrinkage.append(bends.T)
        inputs = atoms
    return MultigridModel(
        grids=(*(grid for grid, _ in layers), 0),
        filters=(*filters, np.zeros((4, inputs, 3, 3))),
        shrinkage=tuple(shrinkage),
    )


def loss_and_gradient(
    grids: Sequence[int], weights: Weights, features: np.ndarray, targets: np.ndarray
) -> tuple[float, Weights]:
    """Half the summed square error of the last layer, and its gradient.

    Parameters
    ----------
    features : float32, `(mosaics, row, feature, column)`
        On the coarsest grid, the rows are a multiple of 4 and the columns of 48.
    targets : float32, `(mosaics, row, 4, column)`
        The true change of each cell's pixels; NaN is left out.
    """
    fields = layers_of(weights)
    layers = packed_layers(grids, **fields)
    adjoints = [
        Layer(grid, reversed_filters(filters), layers[-1].shrinkage)
        for grid, filters in zip(grids, fields["filters"], strict=True)
    ]
    work = functools.partial(_mosaic, layers, adjoints, features, targets)
    losses, parts = zip(*map_threads(work, range(len(features))), strict=True)
    summed = {name: functools.reduce(np.add, (part[name] for part in parts)) for name in weights}
    return sum(losses), {
        name: unpack_gradient(one) if name.startswith("filters") else one
        for name, one in summed.items()
    }


def _mosaic(
    layers: list[Layer], adjoints: list[Layer], features: np.ndarray, targets: np.ndarray, at: int
) -> tuple[float, Weights]:
    errors, traces = run_layers(layers, features[at], keep=True)
    errors -= targets[at]
    errors[np.isnan(targets[at])] = 0
    loss, gradients, left = float(np.vdot(errors, errors)) / 2, {}, []
    room = functools.partial(grid_room, features[at], "codes")
    for t in reversed(range(len(layers))):
        layer, trace, (height, outputs, width) = layers[t], traces[t], errors.shape
        if len(layer.shrinkage):
            gradient = gradients[f"shrinkage_{t}"] = np.empty_like(layer.shrinkage)
            _through_shrinkage(trace.responses, trace.measures, layer.shrinkage, errors, gradient)
        inputs = layer.filters.shape[1] // 3
        gradient = gradients[f"filters_{t}"] = np.zeros_like(layer.filters)
        spread = scratch("spread", (6, height // BAND, outputs, width))
        add_packed_gradient(trace.bands, row_taps(inputs, width), errors, spread, gradient)
        if t == 0:
            break
        earlier, grid = room(layer.grid, inputs), layers[t - 1].grid
        filtered(errors, adjoints[t], trace.measures, earlier)
        errors = earlier
        if grid > layer.grid:
            left.append(errors)
            errors = room(grid, inputs)
            kernels.pool(left[-1], 1.0, errors)
        elif grid < layer.grid:
            kernels.add_repeated(errors, 0.25, left[-1])
            errors = left.pop()
    return loss, gradients


@kernel
def _through_shrinkage(
    responses: np.ndarray,
    measures: np.ndarray,
    shrinkage: np.ndarray,
    errors: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Turn the codes' `errors` into the responses', and write the shrinkage's `gradient`."""
    height, atoms, width = errors.shape
    for atom in range(atoms):
        a, b, c = shrinkage[atom, 0], shrinkage[atom, 1], shrinkage[atom, 2]
        by_a = by_b = by_c = upper_0 = upper_1 = lower_0 = lower_1 = vector((0,))
        for y in range(height):
            for x in range(0, width, WIDTH):
                at = (y * atoms + atom) * width + x
                told = load(measures, 2 * y * width + x), load(measures, (2 * y + 1) * width + x)
                upper, lower = kernels.thresholds(shrinkage, atom, *told)
                u, error = load(responses, at), load(errors, at)
                above, below = if_greater((u, upper, error, 0)), if_greater((lower, u, error, 0))
                store(errors, at, a * error + b * above + c * below)
                by_a += error * u
                by_b += error * larger((u - upper, 0))
                by_c += error * smaller((u - lower, 0))
                upper_0, upper_1 = upper_0 + above * told[0], upper_1 + above * told[1]
                lower_0, lower_1 = lower_0 + below * told[0], lower_1 + below * told[1]
        out = gradient[atom]
        out[0], out[1], out[2] = total(by_a), total(by_b), total(by_c)
        out[3], out[4] = -b * total(upper_0), -b * total(upper_1)
        out[5], out[6] = -c * total(lower_0), -c * total(lower_1)
