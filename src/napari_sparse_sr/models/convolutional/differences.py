"""What a convolutional model sees of the pixels, whichever runner executes it."""

import numpy as np

#: How far the features of a pixel reach.
CONTEXT = 10
#: The measures: local gradient, local roughness, and the lowest roughness nearby (the noise).
MEASURES = 3
#: A zero-mean 5x5 atom is a weighted sum of this many differences.
DIFFERENCES = 24
#: A model with a floor looks this far for the darkest pixel.
FLOOR_REACH = 8
#: The light that the floor adds is taken back from the positive detail this far around,
#: along the axes that grow.
RETURN_REACH = 3
#: Structure is the mean over 7x7 of how much 3x3 means bend, three pixels apart, along both axes.
#: These are the weights of one bend on the differences from four pixels back on, over nine.
BEND = (-1, -2, -3, -1, 1, 3, 2, 1)
#: A model that skips fades its detail in between these ratios of structure to noise. White noise
#: has 0.7, and passes the first at one pixel in 100,000.
FADE = (1.8, 2.2)
#: This much of the gradient counts as noise, so that rounding errors on a slope are no structure.
SLOPE_SHARE = 0.01


def spanning_tree() -> list[tuple[int, int, int]]:
    """Differences that link each pixel of a 5x5 square to its centre, as `(down, row, column)`.

    Each is the pixel below (if `down` is one) or to the right, minus that at `(row, column)`.
    """
    return [
        (1, y - (y > 0), x) if abs(y) > abs(x) else (0, y, x - (x > 0))
        for y in range(-2, 3)
        for x in range(-2, 3)
        if y or x
    ]


def with_rivals(thresholds: np.ndarray) -> np.ndarray:
    """A copy of `thresholds` that has the rivals' weights, as zeros if there were none."""
    whole = np.zeros((*thresholds.shape[:2], MEASURES + 1), np.float32)
    whole[..., : thresholds.shape[2]] = thresholds
    return whole


def atoms_as_pixels(analysis: np.ndarray) -> np.ndarray:
    """Weights on the differences, `(atoms, DIFFERENCES)`, as the same filters on 5x5 pixels."""
    basis = np.zeros((DIFFERENCES, 5, 5), np.float32)
    for stencil, (down, y, x) in zip(basis, spanning_tree(), strict=True):
        stencil[2 + y, 2 + x] = -1
        stencil[2 + y + down, 3 + x - down] = 1
    return np.tensordot(analysis, basis, 1)
