"""The three experiments of Ye et al. on the ORL faces, which `customization_paper` runs."""

from pathlib import Path

import numpy as np
from PIL import Image

#: Global dictionaries come from the first people, gamma from the next, and scores from the rest.
GLOBAL, TUNING, SCORED = slice(0, 20), slice(20, 25), slice(25, 40)


def load_faces(folder: Path) -> np.ndarray:
    """`(person, image, row, column)` grey levels."""
    paths = [[folder / f"s{who}" / f"{k}.pgm" for k in range(1, 11)] for who in range(1, 41)]
    return np.array([[Image.open(path) for path in own] for own in paths], np.float32)
