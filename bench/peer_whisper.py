#!/usr/bin/env python3
"""Times transformers, and whisper.cpp if asked, on the workloads of `pumice-bench whisper`.

Each is greedy, in English and without timestamps, from samples to tokens. It writes the samples and transformers'
f32 tokens to the reference file, for Pumice's benchmark to check its own against.
"""

import argparse
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import soundfile
import torch
from peer_timing import median_ms, report
from safetensors.torch import save_file
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/whisper"))
from recordings import RATE, write_recording

REPEATS = 3
# transformers' parts of names, and OpenAI's, in the order in which they are replaced.
OPENAI_NAMES = {
    "model.": "",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "layers": "blocks",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "attn_layer_norm": "attn_ln",
    "final_layer_norm": "mlp_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def ggml_tensor(name: str, tensor: torch.Tensor) -> bytes:
    for ours, theirs in OPENAI_NAMES.items():
        name = name.replace(ours, theirs)
    is_half = tensor.dim() > 1 and "positional" not in name
    if "conv" in name and tensor.dim() == 1:
        tensor = tensor[:, None]
    data = (tensor.half() if is_half else tensor).cpu().numpy().tobytes()
    return integers(tensor.dim(), len(name), is_half, *reversed(tensor.shape)) + name.encode() + data


def write_ggml(path: Path, model: Any, tokenizer: Any, mel_filters: Any) -> None:
    """The same weights in whisper.cpp's usual file, whose matrices are f16."""
    c = model.config
    encoder = (c.max_source_positions, c.d_model, c.encoder_attention_heads, c.encoder_layers)
    decoder = (c.max_target_positions, c.d_model, c.decoder_attention_heads, c.decoder_layers)
    parts = [b"lmgg", integers(c.vocab_size, *encoder, *decoder, c.num_mel_bins, 1)]
    parts += [integers(*mel_filters.T.shape), mel_filters.T.astype("<f4").tobytes(), integers(c.eos_token_id)]
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    for token in tokenizer.convert_ids_to_tokens(range(c.eos_token_id)):
        parts += [integers(len(token)), bytes(byte_of[letter] for letter in token)]
    parts += [ggml_tensor(name, tensor) for name, tensor in model.state_dict().items() if name != "proj_out.weight"]
    path.write_bytes(b"".join(parts))


def load_whisper_cpp(weights: Path) -> Any:
    from pywhispercpp.model import Model

    settings = {"n_threads": torch.get_num_threads(), "language": "en", "no_timestamps": True, "print_progress": False}
    return Model(str(weights), redirect_whispercpp_logs_to=None, temperature_inc=0, greedy={"best_of": 1}, **settings)


@torch.inference_mode()
def compare(args: argparse.Namespace, folder: Path) -> None:
    model = WhisperForConditionalGeneration.from_pretrained(args.model, dtype=torch.float32).to(args.device)
    extractor = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    tokenizer = WhisperTokenizer.from_pretrained(args.model)
    if args.whisper_cpp:
        write_ggml(folder / "model.bin", model, tokenizer, extractor.mel_filters)
        whisper_cpp = load_whisper_cpp(folder / "model.bin")

    def transcribe(samples: Any) -> torch.Tensor:
        features = extractor(samples, sampling_rate=RATE, return_tensors="pt", device=args.device).input_features
        return model.generate(features.to(args.device), language="en")[0].cpu()

    reference: dict[str, torch.Tensor] = {}
    for name, recording in {"sentence": "0870", "passage": "passage"}.items():
        samples = soundfile.read(write_recording(recording, folder), dtype="float32")[0]
        tokens = transcribe(samples)
        reference |= {f"{name}.samples": torch.from_numpy(samples), f"{name}.tokens": tokens.int()}
        workload = f"whisper {name}, {len(samples) // RATE} s"
        ms = median_ms(partial(transcribe, samples), args.device == "cuda", REPEATS, warm_ups=0)
        report(workload, "stock", ms, tokens=len(tokens))
        if args.whisper_cpp:
            text = " ".join(segment.text for segment in whisper_cpp.transcribe(samples))
            ms = median_ms(partial(whisper_cpp.transcribe, samples), False, REPEATS, warm_ups=0)
            report(workload, "whisper.cpp", ms, same_text=int(text == tokenizer.decode(tokens).strip()))
    save_file(reference, args.reference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a checkpoint folder, such as build/published/whisper-tiny")
    parser.add_argument("--reference", required=True, help="the .safetensors file to write")
    parser.add_argument("--whisper-cpp", action="store_true", help="time whisper.cpp too, through pywhispercpp")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
