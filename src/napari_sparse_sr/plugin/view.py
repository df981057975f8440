"""What part of a layer the viewer shows, and moving the camera to show another."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from napari_sparse_sr.plugin.snapshot import Snapshot


def _indices_at(viewer: ViewerModel, image: Snapshot, points: Sequence) -> np.ndarray:
    world = np.array([[*point[-image.ndim :], 1.0] for point in points])
    return np.linalg.solve(image.to_world(viewer.layers.extent.units), world.T).T[:, :-1]


def current_plane(
    viewer: ViewerModel, image: Snapshot, axes: Sequence[int] = ()
) -> tuple[slice, ...]:
    """The whole plane along `axes` that is nearest to the viewer's sliders."""
    axes = axes or (image.ndim - 2, image.ndim - 1)
    point = _indices_at(viewer, image, [viewer.dims.point])[0]
    nearest = np.clip(np.round(point), 0, np.subtract(image.grid, 1)).astype(int).tolist()
    return tuple(
        slice(0, length) if axis in axes else slice(index, index + 1)
        for axis, (index, length) in enumerate(zip(nearest, image.grid, strict=True))
    )


def visible_region(viewer: ViewerModel, image: Snapshot) -> tuple[slice, ...]:
    """The pixels of `image` on the screen: one index along each axis that has a slider."""
    if viewer.dims.ndisplay != 2:
        raise ValueError("The visible region is not defined in 3-D; switch to the 2-D view.")
    sides = [(0, side) for side in viewer.canvas.viewbox_size(viewer.layers)]
    corners = [viewer.canvas_to_world(corner) for corner in itertools.product(*sides)]
    indices = _indices_at(viewer, image, corners)
    region = tuple(
        slice(max(round(low), 0), min(round(high) + 1, length))
        for low, high, length in zip(indices.min(0), indices.max(0), image.grid, strict=True)
    )
    if any(part.start >= part.stop for part in region):
        raise ValueError(f"No part of {image.name!r} is in view; move the view onto it.")
    return region


def central(region: Sequence[slice], side: int) -> tuple[slice, ...]:
    """The middle of `region`, at most `side` long on each axis."""
    starts = [max(part.start, (part.start + part.stop - side) // 2) for part in region]
    return tuple(slice(at, min(at + side, p.stop)) for at, p in zip(starts, region, strict=True))


def _full_resolution_zoom(viewer: ViewerModel, layer: Image) -> float:
    """The camera's zoom at which a pixel of `layer` fills a pixel of the screen."""
    matrix = Snapshot.of(layer).to_world(viewer.layers.extent.units)
    steps = np.linalg.norm(matrix[:-1, :-1], axis=0)
    shown = [axis - viewer.dims.ndim + layer.ndim for axis in viewer.dims.displayed[-2:]]
    return 1 / min(steps[axis] for axis in shown if axis >= 0)


def shows_full_resolution(viewer: ViewerModel, layer: Image) -> bool:
    """Whether the viewer draws the finest level of `layer`."""
    return not layer.multiscale or (viewer.dims.ndisplay == 2 and layer.data_level == 0)


def zoom_to_full_resolution(viewer: ViewerModel, layer: Image) -> None:
    """Zoom in, about the same centre, until the finest level of `layer` is drawn."""
    viewer.dims.ndisplay = 2
    camera = viewer.scene.camera
    # A rotated layer needs a wider box of pixels to fill the screen.
    is_rotated = not np.allclose(layer.rotate, np.eye(layer.ndim))
    zoom = _full_resolution_zoom(viewer, layer) * (math.sqrt(2) if is_rotated else 1)
    camera.zoom = max(camera.zoom, zoom)


def fit(viewer: ViewerModel, layer: Image) -> None:
    """Fill the 2-D view with `layer`. napari's own way fails if the viewer has more axes."""
    viewer.dims.ndisplay = 2
    image = Snapshot.of(layer)
    corners = itertools.product(*((-0.5, length - 0.5) for length in image.grid), [1])
    world = np.array(list(corners)) @ image.to_world(viewer.layers.extent.units).T
    shown = [axis - viewer.dims.ndim - 1 for axis in viewer.dims.displayed]
    if min(shown) >= -1 - image.ndim:
        low, high = world[:, shown].min(axis=0), world[:, shown].max(axis=0)
        viewer.scene.camera.center = (0, *(low + high) / 2)
        viewer.scene.camera.zoom = min(viewer.canvas.viewbox_size(viewer.layers) / (high - low))
