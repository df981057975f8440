"""The kernels' own tests again, compiled for processors with narrower vectors than this one's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

TESTS = Path(__file__).parents[1]
CONVOLUTIONAL = [
    "models/convolutional/test_model.py::test_kernels_agree_with_the_reference",
    "models/convolutional/test_model.py::test_gradients_match_finite_differences",
]
OTHERS = [
    "models/convolutional/test_narrow_runner.py::test_integers_agree_with_the_reference",
    "models/convolutional/test_narrow_runner.py::test_too_much_contrast_goes_on_in_float32",
    "models/multigrid/test_multigrid.py::test_the_kernels_equal_the_reference",
    "models/multigrid/test_multigrid.py::"
    "test_the_gradient_matches_finite_differences_of_the_reference",
    "models/dictionary/test_upscaler.py::test_upscaling_follows_algorithm_2",
    "sparse_coding/test_lasso.py::test_codes_match_scikit_learn",
    "sparse_coding/test_omp.py::test_each_step_adds_the_atom_that_leaves_the_least_error",
]


def assert_pass(tests, lanes, processor, features):
    script = (
        "import sys, pytest; from napari_sparse_sr.runtime.vectors import LANES;"
        f"assert LANES == {lanes}; sys.exit(pytest.main(sys.argv[1:]))"
    )
    settings = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": features,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-c", script, "-qx", "-p", "no:cacheprovider"]
    command += ["-o", "addopts=--import-mode=importlib"]  # in one process
    command += [str(TESTS / test) for test in tests]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "skipped" not in run.stdout


@pytest.mark.skipif("+avx2" not in get_host_cpu_features(), reason="needs AVX2")
def test_avx2():
    assert_pass(CONVOLUTIONAL + OTHERS, 8, "haswell", "+avx,+avx2,+fma")


def test_the_narrowest_vectors():
    assert_pass(CONVOLUTIONAL, 4, "generic", "")
