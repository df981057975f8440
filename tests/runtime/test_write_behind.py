import numpy as np
import pytest
import tifffile

import napari_sparse_sr as ssr
from napari_sparse_sr.runtime import write_behind
from napari_sparse_sr.runtime.write_behind import WriteBehind


def test_files_stay_whole_and_may_be_gone_before_their_turn(tmp_path):
    written = WriteBehind()
    for number in range(300):
        (path := tmp_path / str(number)).write_text(str(number) * 2000)
        written.add(path)
        if number % 7 == 0:
            path.unlink()
    kept = {int(path.name): path.read_text() for path in tmp_path.iterdir()}
    assert kept == {number: str(number) * 2000 for number in range(300) if number % 7}


@pytest.mark.parametrize("name", ["image.tif", "image.ome.tif"])
def test_a_tiff_that_is_released_as_it_grows_stays_whole(tmp_path, monkeypatch, name):
    released, release = [], write_behind._release
    monkeypatch.setattr(write_behind, "_KEPT_BYTES", 1 << 20)
    monkeypatch.setattr(write_behind, "_release", lambda path: released.append(release(path)))
    pixels = np.random.default_rng(0).integers(0, 2**16, (600, 4200), np.uint16)
    ssr.write_image(tmp_path / name, pixels)
    assert released
    assert np.array_equal(tifffile.imread(tmp_path / name), pixels)
