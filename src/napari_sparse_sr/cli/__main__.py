"""`python -m napari_sparse_sr.cli`, for where the `sparse-sr` script is not on the path."""

import sys

from napari_sparse_sr.cli import main

if __name__ == "__main__":
    sys.exit(main())
