"""`python -m napari_sparse_sr.plugin`: napari, with a sample and the Upscale widget open."""

import napari

PLUGIN = "napari-sparse-sr"


def main() -> None:
    viewer = napari.Viewer()
    viewer.open_sample(PLUGIN, "cells")
    viewer.window.add_plugin_dock_widget(PLUGIN, "Upscale")
    napari.run()


if __name__ == "__main__":
    main()
