import unittest
from pathlib import Path

import numpy as np
from fixtures import DATA

import pumice
from pumice.onnx import Session

ONNX_DTYPES = {1: "f4", 5: "i2", 7: "i8", 9: "?", 10: "f2", 11: "f8"}


def read_tensor(path: Path) -> np.ndarray:
    """A TensorProto, whose fields here are numbers and byte strings."""
    data, fields = iter(path.read_bytes()), {1: []}

    def varint() -> int:
        byte = next(data)
        return byte if byte < 128 else byte - 128 + 128 * varint()

    for key in data:
        value = varint()
        fields.setdefault(key >> 3, []).append(bytes(next(data) for _ in range(value)) if key & 7 == 2 else value)
    return np.frombuffer(fields[9][0], ONNX_DTYPES[fields[2][0]]).reshape(fields[1])


def fixture(name: str) -> tuple[Path, np.ndarray, list[np.ndarray]]:
    tensors = [read_tensor(path) for path in sorted((DATA / name / "test_data_set_0").iterdir())]
    return DATA / name / "model.onnx", tensors[0], tensors[1:]


class Sessions(unittest.TestCase):
    def test_outputs_have_pytorchs_values_and_types(self) -> None:
        for name in ("vocoder_opset15", "text_dynamo_opset18", "other_types_opset17"):
            path, x, expected = fixture(f"onnx/{name}")
            outputs = Session(path, "cpu").run({"x": x})
            self.assertEqual(list(outputs), [f"y{i}" for i in range(len(expected))])
            for ours, theirs in zip(outputs.values(), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)

    def test_any_shape_and_strides(self) -> None:
        path, x, (y,) = fixture("onnx/vocoder_opset15")
        session = Session(path.read_bytes(), "cpu")
        self.assertEqual(session.inputs, [pumice.onnx.TensorInfo("x", np.dtype("f4"), ["batch", 4, "frames"])])
        first = session.run({"x": np.asfortranarray(x.astype(">f4"))})["y0"]
        repeated = session.run({"x": np.broadcast_to(x[:1], (5, *x.shape[1:]))})["y0"]
        np.testing.assert_allclose(first, y, atol=1e-5)
        np.testing.assert_allclose(repeated, y[:1].repeat(5, axis=0), atol=1e-5)

    def test_errors_name_the_cause(self) -> None:
        path, x, _ = fixture("onnx/text_opset14")
        session = Session(path, "cpu")
        for message, inputs in (
            ("'x'", {}),
            ("ids", {"x": x, "ids": x}),
            ("numbers", {"x": ["a"]}),
            ("'x'", {"x": x[0]}),
            ("2\\^63", {"x": np.full(x.shape, 2**63, np.uint64)}),
        ):
            with self.subTest(message):
                self.assertRaisesRegex(pumice.InvalidArgumentError, message, session.run, inputs)
        self.assertRaises(pumice.InvalidFileError, Session, b"junk", "cpu")
