"""Draws scenes with tensor operations, so that training can paint each batch on the GPU."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from scenes import COLOURS, MAX_SHAPES, MAX_WORDS, WORDS, Scene, layout
from torch import Tensor
from torch.nn import functional

INK = 0.1


def _lettering(word: str) -> Tensor:
    """The word's coverage, cropped to its ink."""
    image = Image.new("L", (400, 160))
    ImageDraw.Draw(image).text((10, 10), word, fill=255, font=ImageFont.load_default(96), stroke_width=2)
    return torch.from_numpy(np.array(image.crop(image.getbbox()).resize((104, 40)), dtype=np.float32)) / 255


class Painter:
    def __init__(self, width: int, height: int, device: str = "cpu") -> None:
        self.pixels_per_bin = torch.tensor([width / 1000, height / 1000], device=device)
        self.x = torch.arange(width, device=device).view(1, width) + 0.5
        self.y = torch.arange(height, device=device).view(height, 1) + 0.5
        self.palette = torch.tensor(list(COLOURS.values()), device=device)
        self.lettering = torch.stack([_lettering(word) for word in WORDS]).to(device)

    def _points(self, bins: Tensor) -> Tensor:
        return (bins.unflatten(-1, (-1, 2)) + 0.5) * self.pixels_per_bin

    def _shape_coverage(self, shape: Tensor, edge_width: Tensor | float) -> Tensor:
        """A convex shape covers what lies inside all of its edges."""
        start = self._points(shape[:, 6:])
        along = start.roll(-1, 1) - start
        length = along.norm(dim=-1, keepdim=True)
        along_x, along_y = (along / length.clamp(min=1e-6))[..., None, None].unbind(2)
        start_x, start_y = start[..., None, None].unbind(2)
        no_edge = (length == 0)[..., None] * 1e4  # a triangle's fourth corner repeats its first
        inside = ((self.y - start_y) * along_x + no_edge - (self.x - start_x) * along_y).amin(1, keepdim=True)
        return (inside / edge_width + 0.5).clamp(0, 1) * (shape[:, 0] >= 0).view(-1, 1, 1, 1)

    def _word_coverage(self, word: Tensor) -> Tensor:
        left, top, right, bottom = self._points(word[:, 1:]).flatten(1)[..., None, None].unbind(1)
        across, down = 2 * (self.x - left) / (right - left) - 1, 2 * (self.y - top) / (bottom - top) - 1
        grid = torch.stack(torch.broadcast_tensors(across, down), -1)
        letters = self.lettering[word[:, 0].long().clamp(min=0)] * (word[:, 0] >= 0).view(-1, 1, 1)
        return functional.grid_sample(letters[:, None], grid, align_corners=False)

    def paint(self, shapes: Tensor, words: Tensor, background: Tensor, vary: bool = False) -> Tensor:
        """[batch, 3, height, width] in 0..1 from `layout`'s rows. `vary` jitters colours and edges, and adds grain."""
        image = background[..., None, None]
        edge_width = 0.3 + 1.7 * torch.rand_like(image[:, :1]) if vary else 1.0
        for slot in range(MAX_SHAPES):
            colour = self.palette[shapes[:, slot, 1].long()]
            if vary:
                colour = colour + 0.12 * (torch.rand_like(colour) - 0.5)
            image = torch.lerp(image, colour[..., None, None], self._shape_coverage(shapes[:, slot], edge_width))
        for slot in range(MAX_WORDS):
            image = image + (INK - image) * self._word_coverage(words[:, slot])
        if vary:
            image = image + torch.randn_like(image) * (0.03 * torch.rand_like(image[:, :1, :1, :1]) ** 3)
        return image.clamp(0, 1)


def picture(scene: Scene, width: int, height: int) -> Image.Image:
    shapes, words, background = (torch.tensor([rows]).float() for rows in (*layout(scene), scene.background))
    pixels = Painter(width, height).paint(shapes, words, background)[0]
    return Image.fromarray((pixels * 255).round().byte().permute(1, 2, 0).numpy())
