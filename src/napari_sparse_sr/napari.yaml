name: napari-sparse-sr
display_name: Sparse SR
visibility: public
categories: [Image Processing]
contributions:
  commands:
    - id: napari-sparse-sr.upscale
      title: Upscale
      python_name: napari_sparse_sr.plugin.widgets.upscale:Upscale
    - id: napari-sparse-sr.sample_cells
      title: Open the fluorescence sample
      python_name: napari_sparse_sr.plugin.samples:cells
    - id: napari-sparse-sr.sample_tissue
      title: Open the tissue sample
      python_name: napari_sparse_sr.plugin.samples:tissue
    - id: napari-sparse-sr.sample_camera
      title: Open the photograph sample
      python_name: napari_sparse_sr.plugin.samples:camera
  widgets:
    - {command: napari-sparse-sr.upscale, display_name: Upscale, tabify: true}
  menus:
    napari/layers/filter:
      - command: napari-sparse-sr.upscale
    napari/layers/transform:
      - command: napari-sparse-sr.upscale
  sample_data:
    - {command: napari-sparse-sr.sample_cells, key: cells, display_name: Cells (16-bit phantom)}
    - {command: napari-sparse-sr.sample_tissue, key: tissue, display_name: Tissue (RGB)}
    - {command: napari-sparse-sr.sample_camera, key: camera, display_name: Camera (photograph)}
