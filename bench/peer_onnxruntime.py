#!/usr/bin/env python3
"""Times ONNX Runtime's CPU provider on `pumice-bench florence2`'s encoding, and prints one JSON object a line.

Encoding is the vision tower, the encoder and the decoder's cross-attention keys and values. int8 is ONNX Runtime's
dynamic quantisation of every product with a weight, by output channel. Errors are relative to PyTorch in f32: the
encoder's output, and the logits of 64 forced steps, which `pumice-bench florence2 --reference` prints too.
"""

import argparse
import functools
import json
import statistics
import tempfile
import timeit
from pathlib import Path
from typing import Any

import torch  # First, so that its C++ runtime is the one loaded: it may need a newer one than the system's.

# isort: split
import onnxruntime
from onnxruntime.quantization import QuantType, quantize_dynamic
from peer_florence2 import attend, feed_forward, split_heads
from safetensors.torch import load_file
from torch import Tensor
from transformers import Florence2ForConditionalGeneration

PRECISIONS = ("f32", "int8")


def embedded(stack: Any, x: Tensor, length: int) -> Tensor:
    return stack.layernorm_embedding(x + stack.embed_positions.weight[2 : 2 + length])


def self_attention(layer: Any, x: Tensor, mask: Tensor | None = None) -> Tensor:
    own = layer.self_attn
    keys, values = split_heads(own.k_proj(x)), split_heads(own.v_proj(x))
    return layer.self_attn_layer_norm(x + attend(own, x, keys, values, mask))


class Encoding(torch.nn.Module):
    """Pixels to the encoder's output, and then each decoder layer's keys and values."""

    def __init__(self, model: Any, prompt: Tensor) -> None:
        super().__init__()
        self.core = model.model
        self.prompt = self.core.language_model.encoder.embed_tokens(prompt[None])

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        text = self.core.language_model
        image = self.core.multi_modal_projector(self.core.vision_tower(pixels).last_hidden_state)
        x = torch.cat([image, self.prompt], 1)
        x = embedded(text.encoder, x, x.shape[1])
        for layer in text.encoder.layers:
            x = feed_forward(layer, self_attention(layer, x))
        crossings = [layer.encoder_attn for layer in text.decoder.layers]
        return x, *(split_heads(project(x)) for cross in crossings for project in (cross.k_proj, cross.v_proj))


class ForcedDecoding(torch.nn.Module):
    """Those keys and values to the logits after each of `tokens`."""

    def __init__(self, model: Any, tokens: Tensor) -> None:
        super().__init__()
        self.decoder, self.head = model.model.language_model.decoder, model.lm_head
        self.tokens = self.decoder.embed_tokens(tokens[None])
        self.earlier = torch.ones(len(tokens), len(tokens), dtype=torch.bool).tril()

    def forward(self, *memory: Tensor) -> Tensor:
        x = embedded(self.decoder, self.tokens, len(self.earlier))
        for layer, keys, values in zip(self.decoder.layers, memory[::2], memory[1::2], strict=True):
            x = self_attention(layer, x, self.earlier)
            x = feed_forward(layer, layer.encoder_attn_layer_norm(x + attend(layer.encoder_attn, x, keys, values)))
        return self.head(x)[0]


def export(module: torch.nn.Module, inputs: tuple[Tensor, ...], stem: Path) -> None:
    exact, quantised = (f"{stem}.{precision}.onnx" for precision in PRECISIONS)
    torch.onnx.export(module.eval(), inputs, exact, opset_version=20, dynamo=False)
    quantize_dynamic(exact, quantised, op_types_to_quantize=["MatMul"], per_channel=True, weight_type=QuantType.QInt8)


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run(session: onnxruntime.InferenceSession, *inputs: Tensor) -> list[Tensor]:
    feed = {slot.name: tensor.numpy() for slot, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


def relative_error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).double().norm() / expected.double().norm())


def prepare(checkpoint: Path, reference: dict[str, Tensor], folder: Path) -> None:
    model = Florence2ForConditionalGeneration.from_pretrained(checkpoint, dtype=torch.float32).requires_grad_(False)
    encoding = Encoding(model, reference["prompt_ids"]).eval()
    hidden, *memory = encoding(reference["pixels"])
    export(encoding, (reference["pixels"],), folder / "encode")
    export(ForcedDecoding(model, reference["decoder_ids"]), tuple(memory), folder / "decode")
    torch.save(hidden, folder / "hidden.pt")


def measure(folder: Path, precision: str, reference: dict[str, Tensor], threads: int, repeats: int) -> None:
    encoder = open_session(folder / f"encode.{precision}.onnx", threads)
    encode = functools.partial(run, encoder, reference["pixels"])
    hidden, *memory = encode()
    encode()  # The second run is the first to use ONNX Runtime's memory plan, which it then allocates.
    ms = 1000 * statistics.median(timeit.repeat(encode, number=1, repeat=repeats))
    (logits,) = run(open_session(folder / f"decode.{precision}.onnx", threads), *memory)
    line = {
        "workload": "encode batch=1",
        "peer": f"onnxruntime {precision}",
        "ms": round(ms, 1),
        "encoder_error": relative_error(hidden, torch.load(folder / "hidden.pt")),
        "logits_error": relative_error(logits, reference["logits"]),
    }
    print(json.dumps(line), flush=True)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a folder from tools/florence2/random_checkpoint.py --reference")
    parser.add_argument("--precisions", nargs="*", choices=PRECISIONS, default=PRECISIONS, help="none only exports")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--exports", type=Path, metavar="DIR", help="keep this model's ONNX files here, and reuse them")
    args = parser.parse_args()
    reference = load_file(args.model / "reference.safetensors")
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.exports or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "hidden.pt").exists():
            prepare(args.model, reference, folder)
        for precision in args.precisions:
            measure(folder, precision, reference, args.threads, args.repeats)


if __name__ == "__main__":
    main()
