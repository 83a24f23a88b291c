"""Keeps a model's running batch full, while threads read and resize the images that come next."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from . import _core
from ._errors import Error, InvalidFileError, OverflowError
from ._images import ImageLike, Reader


@dataclass
class Entry:
    """One image on its way through."""

    loading: Future[tuple[_core.PreparedImage, str]] | None = None
    notice: str = ""
    outcome: dict[str, Any] | Error | None = None


class Pipeline:
    def __init__(self, model: _core.Model, reader: Reader, request: _core.Request, batch: int, threads: int) -> None:
        self.model, self.reader, self.request = model, reader, request
        self.stream = _core.Stream(model, batch)
        self.read_ahead = batch or model.default_batch()
        self.workers = ThreadPoolExecutor(min(self.read_ahead, threads or os.cpu_count() or 1))
        self.unreported: deque[Entry] = deque()
        self.loading: deque[Entry] = deque()
        self.running: dict[int, tuple[Entry, _core.PreparedImage]] = {}
        self.source_error: Exception | None = None

    def run(self, images: Iterable[ImageLike]) -> Iterator[Entry]:
        """In the order of `images`. If they raise, those that came before are still answered."""
        source = self.until_error(images)
        try:
            self.start_loading(source)
            while self.unreported:
                self.feed(source)
                if self.running:
                    self.advance()
                while self.unreported and self.unreported[0].outcome is not None:
                    yield self.unreported.popleft()
        finally:
            self.workers.shutdown(wait=False, cancel_futures=True)
        if self.source_error:
            raise self.source_error

    def until_error(self, images: Iterable[ImageLike]) -> Iterator[Entry]:
        try:
            yield from map(self.begin, images)
        except Exception as error:
            self.source_error = error

    def begin(self, image: ImageLike) -> Entry:
        def prepare(pixels: _core.Image, notice: str) -> tuple[_core.PreparedImage, str]:
            return self.model.prepare(pixels), notice

        if isinstance(image, str | os.PathLike | bytes):
            return Entry(self.workers.submit(lambda: prepare(*self.reader.read(image))))
        # Copied now, since a video's reader may fill the same array with its next frame.
        try:
            return Entry(self.workers.submit(prepare, *self.reader.read(image)))
        except Error as error:
            return Entry(outcome=error)
        except OSError as error:  # Pillow decodes late.
            return Entry(outcome=InvalidFileError(str(error)))

    def start_loading(self, source: Iterator[Entry]) -> None:
        while len(self.loading) < self.read_ahead and (entry := next(source, None)):
            self.loading.append(entry)
            self.unreported.append(entry)

    def feed(self, source: Iterator[Entry]) -> None:
        """Ends at a bad image too, so that a long run of them is reported as it goes."""
        while self.loading and (not self.running or self.stream.has_room()):
            entry = self.loading.popleft()
            self.start_loading(source)
            loading, entry.loading = entry.loading, None
            if loading is None:
                return
            try:
                prepared, entry.notice = loading.result()
            except Error as error:
                entry.outcome = error
                return
            try:
                self.running[self.stream.add(prepared, self.request)] = entry, prepared
            except OverflowError:
                self.answer_singly((entry, prepared))
                return

    def advance(self) -> None:
        try:
            for number, outcome in self.stream.advance():
                self.running.pop(number)[0].outcome = outcome
        except OverflowError:
            self.answer_singly()

    def answer_singly(self, *others: tuple[Entry, _core.PreparedImage]) -> None:
        """An overflow empties the stream, and does not say which image caused it."""
        for entry, prepared in [*self.running.values(), *others]:
            try:
                entry.outcome = self.model.run(self.model.encode(prepared), self.request, None)
            except OverflowError as error:
                entry.outcome = error
        self.running.clear()
