"""Writes small models into tests/data/onnx_runtime with ONNX Runtime's answers, for what the node tests leave out."""

import io
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import torch
import torchvision
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).resolve().parents[2] / "tests/data/onnx_runtime"
RANDOM = np.random.default_rng(0)

Arrays = dict[str, NDArray[Any]]


def normal(*shape: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal(shape, np.float32)


def write(name: str, model: onnx.ModelProto, inputs: Arrays) -> None:
    data = FOLDER / name / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, data.parent / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for kind, arrays in (("input", inputs.values()), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{index}.pb")


def write_text(name: str, opset: int, body: str, inputs: Arrays, weights: Arrays | None = None) -> None:
    """`body` is in ONNX's text syntax. Its tensors that start with y are the outputs."""
    graph = onnx.parser.parse_graph(f"g () => () {{ {body} }}")
    for key, array in inputs.items():
        element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(key, element_type, array.shape))
    graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in (weights or {}).items())
    graph.output.extend(onnx.ValueInfoProto(name=y) for node in graph.node for y in node.output if y.startswith("y"))
    opsets = [onnx.helper.make_opsetid("", opset)]
    write(name, onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), inputs)


def exported(module: nn.Module, inputs: Arrays) -> onnx.ModelProto:
    file = io.BytesIO()
    tensors = tuple(torch.from_numpy(array) for array in inputs.values())
    torch.onnx.export(module.eval(), tensors, file, input_names=list(inputs), opset_version=17, dynamo=False)
    return onnx.load_from_string(file.getvalue())


class Detector(nn.Module):
    """What follows a detector's network: masks, top-k, suppression and region pooling."""

    def forward(self, image: Tensor, boxes: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
        likely = scores > 0
        best, order = scores[likely].topk(6)
        candidates = boxes[likely][order]
        kept = torchvision.ops.nms(candidates, best, 0.2)
        masked = scores.clone()
        masked[likely] = scores[likely].sqrt()
        pooled = [torchvision.ops.roi_align(image, [candidates[kept]], (2, 3), 0.9, aligned=a) for a in (False, True)]
        return kept, masked, boxes[scores > 100] * 2, *pooled


class Classifier(nn.Module):
    """A filter of 288 entries and a matrix 320 deep, which are past what one f32 sum holds exactly."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(2, 32, 3, padding=1)
        self.second = nn.Conv2d(32, 4, 3, padding=1)
        self.head = nn.Linear(320, 3)
        self.last = nn.Linear(3, 3, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        h = self.second(functional.leaky_relu(self.first(x), 0.1))
        h = torch.cat([h, h * functional.adaptive_avg_pool2d(h, 1).sigmoid() + h], 1)
        return (self.last(self.head(functional.avg_pool2d(h, (2, 1)).flatten(1))).softmax(-1),)


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: Arrays) -> None:
        self.batches = iter([inputs])

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def write_quantized() -> None:
    inputs: Arrays = {"x": normal(2, 2, 8, 10)}
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "source.onnx"), Path(scratch, "target.onnx")
        onnx.save(exported(Classifier(), inputs), source)
        # Signed weights of 8 bits saturate in ONNX Runtime on some processors.
        unsigned = {"weight_type": quantization.QuantType.QUInt8}
        quantization.quantize_dynamic(source, target, **unsigned)
        write("quantize_dynamic", onnx.load(target), inputs)
        for name, form in (("qdq", quantization.QuantFormat.QDQ), ("operators", quantization.QuantFormat.QOperator)):
            signs = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
            quantization.quantize_static(source, target, Calibration(inputs), quant_format=form, **signs)
            write(f"quantize_static_{name}", onnx.load(target), inputs)


def write_recurrent() -> None:
    inputs: Arrays = {"x": normal(4, 2, 2), "n": np.array([4, 2], np.int32), "h": normal(2, 2, 3), "c": normal(2, 2, 3)}
    weights: Arrays = {"p": normal(2, 9)}
    for gates in (1, 3, 4):
        shapes = {"w": (2, 3 * gates, 2), "r": (2, 3 * gates, 3), "b": (2, 6 * gates)}
        weights |= {f"{key}{gates}": normal(*shape) for key, shape in shapes.items()}
    both = 'hidden_size=3, direction="bidirectional"'
    body = f"""
        y0, y1, y2 = LSTM<{both}>(x, w4, r4, b4, n, h, c)
        y3, y4, y5 = LSTM<{both}, clip=1.5>(x, w4, r4, b4, n, h, c, p)
        y6, y7 = GRU<{both}, linear_before_reset=1>(x, w3, r3, b3, n, h)
        y8, y9 = GRU<{both}>(x, w3, r3, b3, n, h)
        y10, y11 = RNN<{both}, activations=["Relu", "Tanh"]>(x, w1, r1, b1, n, h)"""
    write_text("recurrent", 17, body, inputs, weights)


def write_loops() -> None:
    body = """
        y0, y1 = Loop<body = b (int64 i, bool c, float[2] v) => (bool more, float[2] next, float size) {
            next = Mul(v, factor) size = ReduceMax<keepdims=0>(next) more = Less(size, limit) }>(most, go, x)
        y2, y3 = Loop<body = b (int64 i, bool c, float[2] v) => (bool more, float[2] next, float[2] all) {
            next = Neg(v) all = Identity(v) more = Identity(c) }>(none, go, x)
        y4, y5 = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
                      scan_output_directions=[1], body = b (float[2] v, float[2] e) => (float[2] next, float[2] out) {
            next = Sub(e, v) out = Mul(next, e) }>(x, table)"""
    inputs: Arrays = {"x": np.array([1, -2], np.float32), "table": normal(2, 3)}
    weights: Arrays = {"factor": np.array([3, 2], np.float32), "limit": np.array(50, np.float32), "go": np.array(True)}
    write_text("loops", 17, body, inputs, weights | {"most": np.array(2**63 - 1), "none": np.array(0)})


def write_early_opsets() -> None:
    inputs: Arrays = {"x": normal(1, 2, 4, 5)}
    body = """
        y0 = Clip<min=-0.5>(x)
        y1 = Pad<pads=[0, 0, 1, 0, 0, 0, 0, 2], value=7.0>(x)
        y2 = Slice<starts=[1, -3], ends=[100, -1], axes=[2, 3]>(x)
        y3, y4 = TopK<k=2, axis=2>(x)
        y5 = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 1.5]>(x)
        y6 = BatchNormalization<spatial=1>(x, g, g, g, g)"""
    write_text("opset7", 7, body, inputs, {"g": np.array([0.5, 2], np.float32)})
    body = 'y0 = Resize(x, s) y1 = Resize<mode="linear">(x, s)'
    write_text("opset10", 10, body, inputs, {"s": np.array([1, 1, 1.75, 0.6], np.float32)})


def write_signals() -> None:
    body = """
        y0 = STFT(x, hop, window)
        y1 = DFT<axis=2, inverse=1>(y0, length)
        y2 = STFT<onesided=0>(y, hop, , length)"""
    inputs: Arrays = {"x": normal(2, 30, 1), "y": normal(1, 20, 2)}
    write_text("signals", 17, body, inputs, {"hop": np.array(5), "window": normal(8), "length": np.array(8)})


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    corners = RANDOM.uniform(0, 6, (16, 2, 2)).astype(np.float32).cumsum(1).reshape(16, 4)
    inputs: Arrays = {"image": normal(1, 2, 9, 8), "boxes": corners, "scores": normal(16) + 0.5}
    write("detector", exported(Detector(), inputs), inputs)
    write_quantized()
    write_recurrent()
    write_loops()
    write_early_opsets()
    write_signals()


if __name__ == "__main__":
    main()
