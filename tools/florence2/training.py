"""The miniature's model, loss and training loop."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from checkpoints import DEVIATION, MEAN, make_config
from painter import Painter
from scenes import COLOURS, KINDS
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import Florence2ForConditionalGeneration
from vocabulary import BINS, PAD

from examples import QUESTIONS_PER_SCENE

SIDE = 192
CELLS = SIDE // 32
WIDTH = 128
PEAK_RATE = 1e-3
WARM_UP_STEPS = 200


def _waves(count: int, width: int, shortest: float, longest: float) -> Tensor:
    periods = torch.logspace(math.log10(shortest), math.log10(longest), width // 2)
    angles = 2 * math.pi * torch.arange(count)[:, None] / periods
    return torch.cat([angles.sin(), angles.cos()], 1)


def new_miniature(tokenizer: Tokenizer) -> Florence2ForConditionalGeneration:
    torch.manual_seed(0)
    config = make_config(
        widths=[32, 64, 96, WIDTH],
        depths=[1, 1, 1, 1],
        d_model=WIDTH,
        heads=2,
        ffn=384,
        layers=(2, 3),
        vocabulary=(tokenizer.get_vocab_size() // 8 + 1) * 8,  # like the published table, it has rows with no text
        image_token=tokenizer.get_vocab()["<image>"],
    )
    model = Florence2ForConditionalGeneration(config)
    first_location = tokenizer.get_vocab()["<loc_0>"]
    cell_positions = model.model.multi_modal_projector.image_position_embed
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim > 1:
                parameter.normal_(std=0.04)
        # Neighbouring bins and cells start alike, so that what is learnt about one carries over to the next.
        model.lm_head.weight[first_location : first_location + BINS] = 0.07 * _waves(BINS, WIDTH, 24, 4000)
        for table in (cell_positions.row_embeddings, cell_positions.column_embeddings):
            table.weight.copy_(0.7 * _waves(table.num_embeddings, table.embedding_dim, 2.5, 30))
    return model


def answer_logits(model: Florence2ForConditionalGeneration, image: Tensor, prompts: Tensor, answers: Tensor) -> Tensor:
    """transformers' forward pass without its checks, which wait for the GPU and so cannot be captured."""
    encoder, decoder = model.model.language_model.encoder, model.model.language_model.decoder
    source = torch.cat([image, encoder.embed_tokens(prompts)], 1)
    visible = functional.pad(prompts != PAD, (image.shape[1], 0), value=True)[:, None, None]
    source = encoder.layernorm_embedding(source + encoder.embed_positions.weight[2 : 2 + source.shape[1]])
    for layer in encoder.layers:
        source = layer(source, visible)
    target = decoder.embed_tokens(answers) + decoder.embed_positions.weight[2 : 2 + answers.shape[1]]
    target = decoder.layernorm_embedding(target)
    for layer in decoder.layers:
        target = layer(target, None, source, encoder_attention_mask=visible)
    return model.lm_head(target)


class Trainer:
    def __init__(self, tokenizer: Tokenizer, examples: dict[str, np.ndarray], batch: int, device: str) -> None:
        self.device, self.batch = device, batch
        self.model = new_miniature(tokenizer).to(device).train()
        self.probe = nn.Linear(WIDTH, len(KINDS) + len(COLOURS) + 4).to(device)
        self.examples = {name: torch.from_numpy(array).to(device) for name, array in examples.items()}
        self.painter = Painter(SIDE, SIDE, device)
        self.mean, self.deviation = (torch.tensor(values, device=device).view(3, 1, 1) for values in (MEAN, DEVIATION))
        self.first_location = tokenizer.get_vocab()["<loc_0>"]
        self.targets = torch.eye(len(self.model.lm_head.weight), device=device)  # a distribution for each true token
        self.targets[PAD] = 0
        self.losses = torch.zeros(2, device=device)
        self.parameters = [*self.model.parameters(), *self.probe.parameters()]
        self.rate = torch.tensor(1e-6, device=device)
        self.optimiser = torch.optim.AdamW(
            self.parameters, self.rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True, capturable=device == "cuda"
        )

    def _blur_locations(self, deviation: float) -> None:
        """Gives a near miss partial credit."""
        bins = torch.arange(BINS, device=self.device)
        rows = slice(self.first_location, self.first_location + BINS)
        self.targets[rows, rows] = (-0.5 * ((bins[:, None] - bins) / deviation) ** 2).softmax(1)

    def _probe_loss(self, image: Tensor, shapes: Tensor) -> Tensor:
        """Asks the cell under each shape to describe it, which teaches the tower before the decoder can read it."""
        box = shapes[..., 2:6] / BINS
        column, row = ((box[..., :2] + box[..., 2:]) / 2 * CELLS).long().unbind(-1)
        cells = image.gather(1, (1 + row * CELLS + column)[..., None].expand(-1, -1, WIDTH))
        kind, colour, corners = self.probe(cells).float().split([len(KINDS), len(COLOURS), 4], -1)
        loss = functional.cross_entropy(kind.mT, shapes[..., 0].long().clamp(min=0), reduction="none")
        loss = loss + functional.cross_entropy(colour.mT, shapes[..., 1].long(), reduction="none")
        loss = loss + (corners - 4 * (box - 0.5)).abs().sum(-1)
        return (loss * (shapes[..., 0] >= 0)).mean()

    def step(self) -> None:
        chosen = torch.randint(len(self.examples["shapes"]), (self.batch,), device=self.device)
        batch = {name: tensor[chosen] for name, tensor in self.examples.items()}
        pixels = self.painter.paint(batch["shapes"], batch["words"], batch["background"], vary=True)
        pixels = ((pixels - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        prompts, answers = batch["prompts"].flatten(0, 1).long(), batch["answers"].flatten(0, 1).long()
        with torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda", cache_enabled=False):
            image = self.model.get_image_features(pixels).pooler_output
            repeated = image[:, None].expand(-1, QUESTIONS_PER_SCENE, -1, -1).flatten(0, 1)
            logits = answer_logits(self.model, repeated, prompts, answers[:, :-1])
        labels = answers[:, 1:]
        answer_loss = (
            -(logits.log_softmax(-1, dtype=torch.float32) * self.targets[labels]).sum() / (labels != PAD).sum()
        )
        probe_loss = self._probe_loss(image.float(), batch["shapes"])
        self.optimiser.zero_grad()
        (answer_loss + 0.2 * probe_loss).backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimiser.step()
        self.losses.copy_(torch.stack([answer_loss, probe_loss]).detach())

    def _captured_step(self) -> Callable[[], None]:
        """The step as a CUDA graph: a model this small otherwise waits on Python."""
        if self.device != "cuda":
            return self.step
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.step()
        torch.cuda.synchronize()
        self.optimiser.zero_grad()
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                self.step()
        except RuntimeError as error:
            print(f"running eagerly, since capture failed: {error}")
            torch.cuda.set_stream(torch.cuda.default_stream())
            return self.step
        return graph.replay

    def run(self, deadline: float) -> None:
        """Trains until time.monotonic() reaches `deadline`; the schedule follows the clock."""
        step = self._captured_step()
        start, steps = time.monotonic(), 0
        print(f"training for {deadline - start:.0f} s", flush=True)
        while (progress := (time.monotonic() - start) / max(deadline - start, 1.0)) < 1:
            decay = min(1.0, (1 - progress) / 0.6)
            self.rate.fill_(PEAK_RATE * min(1.0, (steps + 10) / WARM_UP_STEPS) * decay)
            self._blur_locations(16 * (1 / 16) ** progress)
            for _ in range(10):
                step()
            answer_loss, probe_loss = self.losses.tolist()  # also keeps the clock level with the GPU
            if steps % 250 == 0:
                print(f"{progress:4.0%} step {steps}: answer {answer_loss:.3f}, probe {probe_loss:.3f}", flush=True)
            steps += 10
        print(f"{steps} steps of {self.batch} scenes", flush=True)
