"""Super-resolution networks in ONNX Runtime, with random weights, which time the same."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from napari_sparse_sr.runtime.threads import thread_count

#: Each network's (channels, filter size) before its last layer, and its activation.
NETWORKS = {
    "FSRCNN": ([(56, 5), (12, 1), *[(12, 3)] * 4, (56, 1)], "PRelu"),
    "ECBSR-M4C16": ([(16, 3)] * 5, "PRelu"),
    "ECBSR-M4C16 with ReLU": ([(16, 3)] * 5, "Relu"),
    "ECBSR-M10C16": ([(16, 3)] * 11, "PRelu"),
    "ECBSR-M10C16 with ReLU": ([(16, 3)] * 11, "Relu"),
    "VDSR": ([(64, 3)] * 19, "Relu"),
}
#: Published PSNR on Set5 at x2. The ReLU variants have none.
PUBLISHED = {"FSRCNN": 37.00, "ECBSR-M4C16": 37.33, "ECBSR-M10C16": 37.55, "VDSR": 37.53}


def network(name: str, side: int, scale: int = 2) -> Callable[[], object]:
    """A call that enlarges one grey `side` x `side` image."""
    layers, activation = NETWORKS[name]
    random, nodes, weights = np.random.default_rng(0), [], []

    def add(kind: str, *shapes: tuple[int, ...], **attributes: object) -> None:
        names = [f"weight {len(nodes)} {n}" for n in range(len(shapes))]
        for own, shape in zip(names, shapes, strict=True):
            values = random.normal(0, 0.05, shape).astype(np.float32)
            weights.append(numpy_helper.from_array(values, own))
        nodes.append(
            helper.make_node(kind, [str(len(nodes)), *names], [str(len(nodes) + 1)], **attributes)
        )

    inputs = 1
    for outputs, size in layers:
        add("Conv", (outputs, inputs, size, size), (outputs,), pads=[size // 2] * 4)
        add(activation, *[(outputs, 1, 1)] * (activation == "PRelu"))
        inputs = outputs
    if name == "FSRCNN":
        grow = {"strides": [scale] * 2, "output_padding": [scale - 1] * 2}
        add("ConvTranspose", (inputs, 1, 9, 9), pads=[4] * 4, **grow)
    elif name == "VDSR":  # it works on the enlarged image
        side *= scale
        add("Conv", (1, inputs, 3, 3), pads=[1] * 4)
    else:
        add("Conv", (scale**2, inputs, 3, 3), (scale**2,), pads=[1] * 4)
        add("DepthToSpace", blocksize=scale)

    image = random.random((1, 1, side, side), np.float32)
    ends = [
        [helper.make_tensor_value_info(str(at), onnx.TensorProto.FLOAT, shape)]
        for at, shape in ((0, image.shape), (len(nodes), [1, 1, None, None]))
    ]
    graph = helper.make_graph(nodes, name, *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # only between runs
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"0": image})
