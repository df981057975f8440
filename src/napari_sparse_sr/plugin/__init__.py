"""Everything that touches napari: layers, widgets, the reader and writer, and the samples."""
