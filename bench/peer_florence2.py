#!/usr/bin/env python3
"""Times PyTorch on the workloads of `pumice-bench florence2`, and prints one JSON object a line.

The model has Florence-2's dimensions and random weights: f16 on a GPU, f32 on the CPU. Each workload goes from
768x768 pixels on the device, with a 13-token prompt, to exactly 64 new tokens.

  stock          transformers' generate(), with an n-gram ban of 3
  eager          encoding alone: the vision tower, the encoder and the decoder's cross-attention keys and values
  tuned          greedy decoding over a 64-slot cache, replayed as CUDA graphs, with no ban and no test for the end
  tuned+compile  the same, fused by torch.compile
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import torch
from peer_timing import Work, as_cuda_graph, median_ms, report
from torch import Tensor
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/florence2"))
from checkpoints import published_config
from random_weights import PUBLISHED_PROMPT, random_model

PEERS = ("stock", "eager", "tuned", "tuned+compile")
SIDE = 768
IMAGE_TOKENS = 577
STEPS = 64
START_TOKEN = 2
HEAD_WIDTH = 64



def split_heads(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], -1, HEAD_WIDTH).transpose(1, 2)


def attend(attention: Any, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    mixed = functional.scaled_dot_product_attention(split_heads(attention.q_proj(x)), keys, values, mask)
    return attention.out_proj(mixed.transpose(1, 2).reshape(x.shape))


def feed_forward(layer: Any, x: Tensor) -> Tensor:
    return layer.final_layer_norm(x + layer.fc2(functional.gelu(layer.fc1(x))))


class LayerCache:
    def __init__(self, like: Tensor, heads: int, source_length: int) -> None:
        self.keys, self.values, self.source_keys, self.source_values = (
            like.new_zeros(len(like), heads, length, HEAD_WIDTH)
            for length in (STEPS, STEPS, source_length, source_length)
        )


class GreedyPipeline:
    """Keeps all of its state in fixed tensors and never waits for the device, so both halves can be captured."""

    def __init__(self, model: Any, pixels: Tensor, prompt: Tensor) -> None:
        self.model, self.pixels, self.prompt = model, pixels, prompt
        self.encoder, self.decoder = model.model.language_model.encoder, model.model.language_model.decoder
        heads = model.config.text_config.decoder_attention_heads
        self.source_length = IMAGE_TOKENS + prompt.shape[1]
        self.caches = [LayerCache(pixels, heads, self.source_length) for _ in self.decoder.layers]
        self.slots = torch.arange(STEPS, device=pixels.device).view(1, 1, 1, STEPS)
        self.position = prompt.new_zeros(1)
        self.token = prompt.new_full((len(pixels), 1), START_TOKEN)

    def encode(self) -> None:
        cells = self.model.model.vision_tower(self.pixels).last_hidden_state
        x = torch.cat([self.model.model.multi_modal_projector(cells), self.encoder.embed_tokens(self.prompt)], 1)
        x = self.encoder.layernorm_embedding(x + self.encoder.embed_positions.weight[2 : 2 + self.source_length])
        for layer in self.encoder.layers:
            own = layer.self_attn
            x = layer.self_attn_layer_norm(x + attend(own, x, split_heads(own.k_proj(x)), split_heads(own.v_proj(x))))
            x = feed_forward(layer, x)
        for layer, cache in zip(self.decoder.layers, self.caches, strict=True):
            cache.source_keys.copy_(split_heads(layer.encoder_attn.k_proj(x)))
            cache.source_values.copy_(split_heads(layer.encoder_attn.v_proj(x)))
        self.position.zero_()
        self.token.fill_(START_TOKEN)

    def step(self) -> None:
        x = self.decoder.embed_tokens(self.token) + self.decoder.embed_positions.weight[self.position + 2]
        x = self.decoder.layernorm_embedding(x)
        written = self.slots <= self.position
        for layer, cache in zip(self.decoder.layers, self.caches, strict=True):
            cache.keys.index_copy_(2, self.position, split_heads(layer.self_attn.k_proj(x)))
            cache.values.index_copy_(2, self.position, split_heads(layer.self_attn.v_proj(x)))
            x = layer.self_attn_layer_norm(x + attend(layer.self_attn, x, cache.keys, cache.values, written))
            x = layer.encoder_attn_layer_norm(x + attend(layer.encoder_attn, x, cache.source_keys, cache.source_values))
            x = feed_forward(layer, x)
        self.token.copy_(self.model.lm_head(x).argmax(-1))
        self.position.copy_((self.position + 1) % STEPS)  # wraps, so that it can be timed again and again


class Benchmark:
    def __init__(self, model: Any, size: str, batch: int, repeats: int) -> None:
        self.model, self.size, self.batch, self.repeats = model, size, batch, repeats
        self.on_gpu = model.device.type == "cuda"
        self.pixels = torch.randn(batch, 3, SIDE, SIDE, device=model.device, dtype=model.dtype)
        self.prompt = torch.tensor([PUBLISHED_PROMPT] * batch, device=model.device)

    def _median_ms(self, work: Work) -> float:
        warm_ups = 2 if self.on_gpu else 1
        return median_ms(work, self.on_gpu, self.repeats, warm_ups)

    def _report(self, name: str, peer: str, ms: float, beams: int | None = None) -> None:
        workload = f"{name} batch={self.batch}" + (f" beams={beams}" if beams else "")
        report(workload, peer, ms, size=self.size)

    def stock(self, beams: int) -> None:
        ids = functional.pad(self.prompt, (IMAGE_TOKENS, 0), value=self.model.config.image_token_id)

        def generate() -> None:
            tokens = self.model.generate(
                input_ids=ids,
                pixel_values=self.pixels,
                do_sample=False,
                num_beams=beams,
                no_repeat_ngram_size=3,
                decoder_start_token_id=START_TOKEN,
                min_new_tokens=STEPS,
                max_new_tokens=STEPS,
            )
            assert tokens.shape == (self.batch, STEPS + 1)

        self._report("generate64", "stock", self._median_ms(generate), beams)

    def eager(self) -> None:
        self._report("encode", "eager", self._median_ms(GreedyPipeline(self.model, self.pixels, self.prompt).encode))

    def tuned(self, peer: str) -> None:
        pipeline = GreedyPipeline(self.model, self.pixels, self.prompt)
        halves: list[Work] = [pipeline.encode, pipeline.step]
        if peer == "tuned+compile":
            halves = [torch.compile(half, dynamic=False) for half in halves]
        encode, step = map(as_cuda_graph, halves) if self.on_gpu else halves
        encode_ms = self._median_ms(encode)
        decode_ms = self._median_ms(lambda: [step() for _ in range(STEPS)])
        self._report("encode", peer, encode_ms)
        self._report("decode_step", peer, decode_ms / STEPS)
        self._report("generate64", peer, encode_ms + decode_ms, beams=1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", choices=["base", "large"], default="base")
    parser.add_argument("--batch", type=int, action="append", help="repeatable; default 1")
    parser.add_argument("--beams", type=int, action="append", help="for stock; repeatable; default 1 and 3")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS[:3], help="default: all but tuned+compile")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--repeats", type=int, help="timed runs after the warm-up; default 7 on a GPU, 3 on the CPU")
    return parser.parse_args()


@torch.no_grad()
def main() -> None:
    args = parse_arguments()
    on_gpu = torch.device(args.device).type == "cuda"
    torch.backends.cudnn.benchmark = True
    model = random_model(published_config(args.size), args.device, torch.float16 if on_gpu else torch.float32)
    if on_gpu:
        torch.cuda.set_device(model.device)
    # Peer by peer, so that a run cut short has the quick ones for every batch.
    for peer in args.peers:
        for batch in args.batch or [1]:
            benchmark = Benchmark(model, args.size, batch, args.repeats or (7 if on_gpu else 3))
            if peer == "stock":
                for beams in args.beams or [1, 3]:
                    benchmark.stock(beams)
            elif peer == "eager":
                benchmark.eager()
            else:
                benchmark.tuned(peer)


if __name__ == "__main__":
    main()
