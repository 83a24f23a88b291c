"""The miniature's world: coloured shapes and a few words, placed in location bins (0 to 999)."""

import random
from dataclasses import dataclass

Box = tuple[int, int, int, int]
Rgb = tuple[float, float, float]

KINDS = ("square", "triangle", "diamond")
COLOURS: dict[str, Rgb] = {
    "red": (0.86, 0.16, 0.16),
    "green": (0.16, 0.66, 0.25),
    "blue": (0.16, 0.32, 0.86),
    "yellow": (0.95, 0.82, 0.12),
    "purple": (0.58, 0.20, 0.72),
    "orange": (0.96, 0.52, 0.10),
}
WORDS = ("OPEN", "STOP", "EXIT", "SALE", "CAFE", "TAXI", "PARK", "MILK")
MAX_SHAPES = 3
MAX_WORDS = 2
SMALL_SIDES = (160, 230)
LARGE_SIDES = (290, 390)


@dataclass(frozen=True)
class Shape:
    kind: str
    colour: str
    box: Box

    @property
    def name(self) -> str:
        return f"{self.colour} {self.kind}"

    @property
    def size(self) -> str:
        left, top, right, bottom = self.box
        side = ((right - left) * (bottom - top)) ** 0.5
        return "large" if side > (SMALL_SIDES[1] + LARGE_SIDES[0]) / 2 else "small"

    @property
    def outline(self) -> list[int]:
        """The corners as x, y, x, y..., clockwise from the top."""
        left, top, right, bottom = self.box
        middle_x, middle_y = (left + right) // 2, (top + bottom) // 2
        if self.kind == "triangle":
            return [middle_x, top, right, bottom, left, bottom]
        if self.kind == "diamond":
            return [middle_x, top, right, middle_y, middle_x, bottom, left, middle_y]
        return corners(self.box)


@dataclass(frozen=True)
class Word:
    text: str
    box: Box


@dataclass(frozen=True)
class Scene:
    shapes: list[Shape]  # left to right
    words: list[Word]  # top to bottom
    background: Rgb = (0.94, 0.94, 0.92)


def corners(box: Box) -> list[int]:
    left, top, right, bottom = box
    return [left, top, right, top, right, bottom, left, bottom]


def centre(box: Box, axis: int) -> int:
    return (box[axis] + box[axis + 2]) // 2


def _overlap(a: Box, b: Box, gap: int = 15) -> bool:
    return a[0] < b[2] + gap and b[0] < a[2] + gap and a[1] < b[3] + gap and b[1] < a[3] + gap


def _place(rng: random.Random, size: tuple[int, int], taken: list[Box], peers: list[Box], axis: int) -> Box | None:
    """A free box, far enough from its peers along `axis` that their reading order is plain."""
    for _ in range(25):
        left, top = rng.randint(10, 989 - size[0]), rng.randint(10, 989 - size[1])
        box = (left, top, left + size[0], top + size[1])
        if any(_overlap(box, other) for other in taken):
            continue
        if all(abs(centre(box, axis) - centre(peer, axis)) >= 70 for peer in peers):
            return box
    return None


def random_scene(rng: random.Random) -> Scene:
    # Stretching a picture to the model's square input stretches what it shows.
    stretch = 1.3 ** rng.uniform(-1, 1)
    shapes: list[Shape] = []
    words: list[Word] = []
    for colour in rng.sample(list(COLOURS), rng.choices(range(MAX_SHAPES + 1), (3, 20, 32, 45))[0]):
        side = rng.randint(*rng.choice((SMALL_SIDES, LARGE_SIDES)))
        boxes = [shape.box for shape in shapes]
        if box := _place(rng, (round(side * stretch), round(side / stretch)), boxes, boxes, axis=0):
            shapes.append(Shape(rng.choice(KINDS), colour, box))
    for text in rng.sample(WORDS, rng.choices(range(MAX_WORDS + 1), (45, 30, 25))[0]):
        height = rng.randint(95, 130)
        boxes = [word.box for word in words]
        taken = boxes + [shape.box for shape in shapes]
        if box := _place(rng, (round(2.6 * height * stretch), round(height / stretch)), taken, boxes, axis=1):
            words.append(Word(text, box))
    shapes.sort(key=lambda shape: centre(shape.box, 0))
    words.sort(key=lambda word: centre(word.box, 1))
    grey = rng.uniform(0.72, 1.0)
    red, green, blue = (min(1.0, grey + rng.uniform(-0.05, 0.05)) for _ in range(3))
    return Scene(shapes, words, (red, green, blue))


def layout(scene: Scene) -> tuple[list[list[float]], list[list[float]]]:
    """The scene as fixed-size rows of numbers, which `Painter` draws in batches.

    A shape is [kind, colour, box, four corners] and a word is [index, box]; kind or index -1 is an empty slot.
    """
    shapes: list[list[float]] = [
        [KINDS.index(shape.kind), list(COLOURS).index(shape.colour), *shape.box, *(shape.outline * 2)[:8]]
        for shape in scene.shapes
    ]
    words: list[list[float]] = [[WORDS.index(word.text), *word.box] for word in scene.words]
    unit = (0, 0, 1, 1)
    shapes += [[-1, 0, *unit, *corners(unit)]] * (MAX_SHAPES - len(shapes))
    words += [[-1, *unit]] * (MAX_WORDS - len(words))
    return shapes, words
