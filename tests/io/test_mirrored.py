import numpy as np
import pytest

import napari_sparse_sr as ssr


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif", "a.ome.zarr"])
def test_axes_that_run_backwards_are_stored_in_their_place(tmp_path, name):
    placement = {"scale": (-1, -0.2, 0.2), "translate": (5, 30, 2), "units": ("um",) * 3}
    image = ssr.Image(np.ones((3, 16, 16), np.uint16), "zyx", **placement)
    opened = ssr.read_image(ssr.write_image(tmp_path / name, image))
    assert opened.scale == pytest.approx(image.scale)
    assert opened.translate == pytest.approx(image.translate)
