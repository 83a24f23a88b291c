"""Florence-2: captions, detection, grounding, segmentation and OCR."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._devices import open_device
from ._errors import Error, InvalidArgumentError, Notice
from ._finetuning import FinetuneStep, finetune
from ._images import FILES, ImageLike, Reader, array_of, is_rgb
from ._paths import Path, path_bytes
from ._streaming import Entry, Pipeline

__all__ = [
    "DEFAULT_MODEL",
    "TASKS",
    "Candidate",
    "EncodedImage",
    "FinetuneStep",
    "Model",
    "Options",
    "Result",
    "finetune",
]

DEFAULT_MODEL: str = _core.default_model
TASKS: tuple[str, ...] = tuple(_core.task_names())


class Options(TypedDict, total=False):
    """What a request may say beside its task. None is the same as leaving one out."""

    text: str | None
    """For ground, segment and find."""
    region: Sequence[float] | None
    """x1, y1, x2, y2 in pixels, for segment-region and the region-* tasks."""
    prompt: str | None
    """A free-form prompt. The task then says only how the answer is read."""
    beams: int | None
    max_tokens: int | None
    no_repeat: int | None
    starts_with: str | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    repetition_penalty: float | None


@dataclass
class Result:
    """Coordinates are pixels of the image as it was given. `labels` and `scores` go with the shapes of `kind`."""

    task: str
    options: Options = field(default_factory=Options, repr=False, compare=False)
    kind: Literal["text", "boxes", "quads", "polygons"] = "text"
    text: str = ""
    tokens: list[int] = field(default_factory=list)
    truncated: bool = False
    """Whether the token limit forced the end."""
    boxes: list[list[float]] = field(default_factory=list)
    """x1, y1, x2, y2"""
    quads: list[list[float]] = field(default_factory=list)
    """x, y for each of four corners"""
    polygons: list[list[list[float]]] = field(default_factory=list)
    """Each has rings of x, y, x, y, ..."""
    labels: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    notice: str = ""
    """Why much of the picture was lost in 8-bit RGB, if it was."""
    error: Error | None = None
    """Only from `stream` with `keep_going`."""


@dataclass(frozen=True)
class Candidate:
    text: str
    tokens: list[int]
    log_likelihood: float


class EncodedImage:
    """The vision tower's output, on the device. `Model.encode` makes one."""

    def __init__(self, features: _core.EncodedImage, notice: str) -> None:
        self._features, self._notice = features, notice

    @property
    def size(self) -> tuple[int, int]:
        """The original's width and height."""
        return self._features.size()


def _request(task: str | None, options: Options) -> _core.Request:
    request = _core.Request()
    # The task comes last, since it overrules a prompt's tag.
    for name, value in [*options.items(), ("task", task)]:
        setter = getattr(request, f"set_{name}", None)
        if setter is None:
            raise TypeError(f"there is no option '{name}'; the options are {', '.join(Options.__annotations__)}")
        try:
            if value is not None:
                setter(value)
        except TypeError:
            raise InvalidArgumentError(f"{name} cannot be {value!r}") from None
    return request


def _warn(notice: str, stacklevel: int = 3) -> None:
    if notice:
        warnings.warn(notice, Notice, stacklevel=stacklevel)


class Model:
    """A checkpoint on a device. Any thread may call it, and calls take turns on the device.

    `model` and `tokenizer` are folders or hub names, and `lora` is a PEFT adapter's folder. `image_size` is the width
    and height that images are stretched to. `background` is what transparency is flattened onto; without it, alpha is
    dropped. A file of more than `max_pixels` is refused.
    """

    def __init__(
        self,
        model: Path = DEFAULT_MODEL,
        device: str = "auto",
        precision: str = "auto",
        lora: Path | None = None,
        *,
        tokenizer: Path | None = None,
        image_size: tuple[int, int] | None = None,
        background: tuple[int, int, int] | None = None,
        max_pixels: int = Reader.max_pixels,
        threads: int = 0,
        tier: str = "auto",
    ) -> None:
        self._reader = Reader(background, max_pixels)
        self._threads = threads
        opened, self.device = open_device(device, threads, tier)
        self._model, notices = _core.open_model(
            path_bytes(model), opened, precision, path_bytes(lora), path_bytes(tokenizer), image_size
        )
        for notice in notices:
            _warn(notice)

    @property
    def image_size(self) -> tuple[int, int]:
        return self._model.image_size()

    def encode(self, image: ImageLike) -> EncodedImage:
        """Runs the vision tower. The result serves any number of calls to `run` and `score`."""
        return self._encoded(image)

    def run(
        self,
        image: ImageLike | EncodedImage,
        task: str | None = None,
        *,
        on_token: Callable[[int, str], object] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """`task` is one of TASKS or a tag such as "<OD>". It defaults to the prompt's tag, or else to "caption".

        `on_token` gets each token once it is certain, with the characters that it completes. It must not use the model.
        """
        request = _request(task, options)
        encoded = self._encoded(image)
        fields = self._model.run(encoded._features, request, on_token)
        return Result(request.task(), options, notice=encoded._notice, **fields)

    def stream(
        self,
        images: Iterable[ImageLike],
        task: str | None = None,
        *,
        batch: int = 0,
        keep_going: bool = False,
        **options: Unpack[Options],
    ) -> Iterator[Result]:
        """A result for each image, in order, from a running batch. `batch` is its size; 0 suits the device.

        A bad image raises when its turn comes. With `keep_going` it gives an empty result with an `error` instead.
        """
        if isinstance(images, FILES) or isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] <= 4:
            raise InvalidArgumentError("stream takes many images, such as a list of paths; run takes one")
        request = _request(task, options)

        def result_of(entry: Entry) -> Result:
            _warn(entry.notice)
            if isinstance(entry.outcome, dict):
                return Result(request.task(), options, notice=entry.notice, **entry.outcome)
            if entry.outcome and not keep_going:
                raise entry.outcome
            return Result(request.task(), options, error=entry.outcome)

        entries = Pipeline(self._model, self._reader, request, batch, self._threads).run(images)
        return (result_of(entry) for entry in entries)

    def score(
        self, image: ImageLike | EncodedImage, texts: Iterable[str], task: str | None = None, **options: Unpack[Options]
    ) -> list[Candidate]:
        """How likely each text is as the answer, in the order given."""
        if isinstance(texts, str):
            raise InvalidArgumentError("score takes a list of texts, not one")
        request = _request(task, options)
        scored = self._model.score(self._encoded(image)._features, request, list(texts))
        return [Candidate(*fields) for fields in scored]

    def draw(
        self, image: ImageLike, *results: Result, font: Path | None = None, save: Path | None = None
    ) -> NDArray[np.uint8]:
        """A copy of the image with the results on it, as [height, width, 3]. `save` names a PNG file to write too."""
        for result in results:
            shapes = len(result.boxes) + len(result.quads) + len(result.polygons)
            if shapes != len(result.labels):
                raise InvalidArgumentError(f"a result has {shapes} shapes but {len(result.labels)} labels")
        answers = [(_request(result.task, result.options), result) for result in results]
        drawn = _core.draw(self._reader.read(image)[0], answers, path_bytes(font))
        if save is not None:
            _core.save_png(path_bytes(save), drawn)
        return drawn.pixels()

    def _encoded(self, image: ImageLike | EncodedImage) -> EncodedImage:
        if isinstance(image, EncodedImage):
            return image
        if not isinstance(image, FILES):
            image = array_of(image)
            if is_rgb(image) and image.shape[1::-1] == self.image_size:
                return EncodedImage(self._model.encode_pixels(np.ascontiguousarray(image)), "")
        pixels, notice = self._reader.read(image)
        _warn(notice, stacklevel=4)
        return EncodedImage(self._model.encode(self._model.prepare(pixels)), notice)
