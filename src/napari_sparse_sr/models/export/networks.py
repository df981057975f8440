"""The equations of the reference runners, as ONNX graphs over a whole image."""

from importlib.metadata import version

import numpy as np
from onnx import helper

from napari_sparse_sr.imaging.resample import keys
from napari_sparse_sr.models.base import Model
from napari_sparse_sr.models.convolutional import ConvolutionalModel, differences
from napari_sparse_sr.models.export.graph import IR_VERSION, OPSET, Graph, Tensor
from napari_sparse_sr.models.multigrid import model as multigrid

#: The channels of the second input, for a model that needs the noise.
NOISE = ("read", "gain", "offset", "correlation")


def as_onnx(model: Model) -> bytes:
    """The file of a graph from `image`, and `noise` if needed, to `result`."""
    graph = Graph()
    image = graph.input("image", ("n", 2 * model.halos[0] + 1, "y", "x"))
    if isinstance(model, ConvolutionalModel):
        result = _enlarged(model, image)
    else:
        assert isinstance(model, multigrid.MultigridModel)
        result = _denoised(model, image, graph.input("noise", ("n", len(NOISE))))
    file = helper.make_model(
        graph.finished(result, "result", ("n", 1, "result_y", "result_x")),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="napari-sparse-sr",
        producer_version=version("napari-sparse-sr"),
    )
    helper.set_model_props(file, {"name": model.name, "checksum": model.checksum})
    return file.SerializeToString()


def _enlarged(model: ConvolutionalModel, image: Tensor) -> Tensor:
    context, halo, (_, down, across) = differences.CONTEXT, model.reach, model.scales
    margins, widest = model.margins, max(model.margins)
    padded = image.mirrored(halo + widest).cut(*[widest - one for one in margins] * 2)
    # All filters act on these differences, so that an offset costs no precision.
    corner = padded.cut(0, 0, 1, 1)
    steps = (padded.cut(0, 1, 1, 0) - corner).joined(padded.cut(1, 0, 0, 1) - corner)

    def filtered(filters: np.ndarray, reach: int, rim: int) -> Tensor:
        """`filters` on the differences within `reach`, for the pixels inside `rim`."""
        return _around(steps, reach, rim).filtered(filters)

    pairs = np.array([[1, 1, 0]] * 3) / 12
    gradient = abs(_around(steps, 1, context)).filtered([[pairs, pairs.T]])
    curvature = np.outer([1, -2, 1], [-1, 1])[None, None]
    rightward = padded.cut(0, 1, 0, 0) - padded.cut(0, 0, 0, 1)
    roughness = abs(rightward.filtered(curvature)).means(7, 1)
    floor = roughness.least(3, 6) / 2.0
    measures = gradient.joined(roughness.inside(6) / 4.0, floor)

    responses = filtered(_on_differences(model.atom_patches()), 2, context)
    banks = [*model.inhibition, model.synthesis]
    rivals = np.eye(model.atoms)[np.arange(model.atoms) ^ 1]
    for stage, (theta, bank) in enumerate(zip(model.thresholds, banks, strict=True)):
        threshold = measures.inside(stage).filtered(theta[:, : differences.MEASURES, None, None])
        if theta.shape[1] > differences.MEASURES:
            threshold += abs(responses).filtered((theta[:, -1:] * rivals)[..., None, None])
        responses = (responses - responses.between(-threshold, threshold)).filtered(bank)

    if model.skips:
        bend = np.zeros((9, 9))
        bend[3:6, :8] = np.divide(differences.BEND, 9)
        bends = abs(filtered(np.array([[bend, 0 * bend], [0 * bend, bend.T]]), 4, halo - 3))
        noise = (floor + gradient * differences.SLOPE_SHARE + 1e-15).inside(model.stages)
        ratio = bends.filtered(np.full((1, 2, 7, 7), 1 / 49)) / noise
        low, high = differences.FADE
        responses *= ((ratio - low) / (high - low)).between(0.0, 1.0)
    rows, columns = (
        keys((np.arange(n)[:, None] + 0.5) / n + 1.5 - np.arange(5)) for n in (down, across)
    )
    bicubic = np.einsum("vy,ux->vuyx", rows, columns).reshape(-1, 5, 5)
    bicubic[:, 2, 2] -= 1
    plain = filtered(_on_differences(bicubic), 2, halo)
    change = plain + responses
    if model.floor:
        reach = differences.FLOOR_REACH
        darkest = padded.inside(halo - reach).least(2 * reach + 1)
        raised = change.apply("Max", plain.apply("Min", darkest - padded.inside(halo)))
        peaks, box = (
            responses.apply("Relu"),
            np.ones((1, down * across, *2 * np.array(margins) + 1)),
        )
        shares = (raised - change).filtered(box) / (peaks.filtered(box) + 1e-30)
        change = raised.cut(*margins * 2) - shares.apply("Min", 1.0) * peaks.cut(*margins * 2)
    return (image + change).shuffled(down, across)


def _around(steps: Tensor, reach: int, margin: int) -> Tensor:
    spare = margin - reach
    return steps.cut(spare, spare, spare - 1, spare - 1)


def _on_differences(filters: np.ndarray) -> np.ndarray:
    """Zero-mean `(out, 5, 5)` filters, as the same ones on differences across and down."""
    stencils = differences.atoms_as_pixels(np.eye(differences.DIFFERENCES)).reshape(-1, 25)
    weights = np.linalg.lstsq(stencils.T, filters.reshape(-1, 25).T)[0]
    result = np.zeros((len(filters), 2, 5, 5))
    for own, (down, y, x) in zip(weights, differences.spanning_tree(), strict=True):
        result[:, down, y + 2, x + 2] = own
    return result


def _denoised(model: multigrid.MultigridModel, image: Tensor, noise: Tensor) -> Tensor:
    block, reach, centre = multigrid.BLOCK, model.reach, model.halos[0]
    planes = image.mirrored(block + reach + multigrid.CONTEXT, block)
    seen = _features(planes, centre, noise.apply("Unsqueeze", [2, 3]))
    measures = seen.channels(multigrid.DEVIATION, multigrid.DEVIATION + 2)
    codes, left, grid = seen, [], 0
    for t, filters in enumerate(model.filters):
        if model.grids[t] > grid:
            left.append(codes)
            codes = codes.means(2, 2)
        elif model.grids[t] < grid:
            codes = left.pop() + codes.zoomed(2)
        grid = model.grids[t]
        codes = codes.filtered(filters, pads=[1] * 4)
        if t < len(model.shrinkage):
            local, weights = measures.means(2**grid, 2**grid), model.shrinkage[t][..., None, None]
            above, below = (codes - local.filtered(weights[:, at : at + 2]) for at in (3, 5))
            a, b, c = weights[:, :3].swapaxes(0, 1)
            codes = codes * a + above.apply("Max", 0.0) * b + below.apply("Min", 0.0) * c
    limit = measures.channels(0, 1) * multigrid.MOST_CHANGE
    change = codes.between(-limit, limit).shuffled(2, 2).inside(reach)
    largest = abs(seen.channels(0, multigrid.DEVIATION)).apply("ReduceMax", axes=[1])
    change *= largest.inside(reach // 2).means(block // 2, block // 2).apply("Sign").zoomed(block)
    change = (change - change.means(block, block).zoomed(block, "linear")).cut(block, block, 0, 0)
    change = change.apply("Slice", [0, 0], image.apply("Shape").apply("Slice", [2], [4]), [2, 3])
    return image.channels(centre, centre + 1) + change


def _features(planes: Tensor, centre: int, noise: Tensor) -> Tensor:
    read, gain, offset, correlation = (noise.channels(n, n + 1) for n in range(len(NOISE)))
    cells = [
        planes.channels(n, n + 1).apply("SpaceToDepth", blocksize=2) for n in range(2 * centre + 1)
    ]
    own = cells.pop(centre)
    inner, ones = own.inside(1), np.ones((1, 4, 1, 1))
    details = (inner - inner.channels(0, 1)).filtered(np.reshape(multigrid.HAAR, (3, 4, 1, 1)))
    steps = [
        (beside - inner).filtered(multigrid.CELL_STEP * ones)
        for beside in (own.cut(1, 2, 1, 0), own.cut(2, 1, 0, 1))
    ]
    level = (own - offset).filtered(ones * np.outer((1, 2, 1), (1, 2, 1)) / 64)
    variance = read * read + gain * (level.apply("Max", 0.0) + gain * multigrid.LEAST_PHOTONS)
    deviation = variance.apply("Sqrt")
    told = deviation, deviation * correlation, deviation * 0.0 + gain
    return details.joined(*steps, *told, *(other.inside(1) - inner for other in cells))
