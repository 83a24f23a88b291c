import io
import json
import pickle
import signal
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from fixtures import DATA, GOLDEN, MINIATURE, PROGRAM, golden, scene
from PIL import Image

import pumice
from pumice.florence2 import Model

DEMO = scene("demo")
CAPTION = golden("demo")["text"]
SCENES = ["demo", "crowded", "empty", "tall", "native"]


def setUpModule() -> None:
    global model
    model = Model(MINIATURE, "cpu", threads=2)


def truncated(values: Any) -> Any:
    """As transformers gives coordinates."""
    return [truncated(value) for value in values] if isinstance(values, list) else int(values)


def likelihood(image: Any, scorer: Model | None = None) -> float:
    """It changes with any pixel, where an answer would not."""
    return (scorer or model).score(image, ["A yellow triangle."])[0].log_likelihood


class Answers(unittest.TestCase):
    def test_every_task_as_transformers(self) -> None:
        image = model.encode(DEMO)
        self.assertEqual(image.size, (640, 480))
        cases = [case for case in GOLDEN["cases"] if case["image"] == "scenes/demo.png" and case["beams"] == 1]
        tasks = set()
        for case in cases:
            with self.subTest(case["prompt"]):
                result = model.run(
                    image,
                    case.get("task"),
                    text=case.get("input_text"),
                    region=case.get("region"),
                    prompt=None if "task" in case else case["prompt"],
                    **{name: case[name] for name in ("beams", "max_tokens", "no_repeat")},
                )
                tasks.add(result.task)
                for name in ("tokens", "text", "truncated"):
                    self.assertEqual(getattr(result, name), case[name])
                for ours, theirs in (("boxes", "bboxes"), ("quads", "quad_boxes"), ("polygons", "polygons")):
                    self.assertEqual(truncated(getattr(result, ours)), case.get(theirs, []))
                self.assertEqual(result.labels, case.get("labels", []))
                self.assertEqual(len(result.scores), len(result.labels))
        self.assertEqual(tasks, set(pumice.florence2.TASKS))

    def test_the_same_tokens_as_the_program(self) -> None:
        for task, tag in (("caption", "<CAPTION>"), ("detect", "<OD>")):
            command = [PROGRAM, "--model", MINIATURE, "--device", "cpu", "--json", "--task", task, DEMO]
            line = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            self.assertEqual(line["tokens"], golden("demo", tag)["tokens"])
            self.assertEqual(model.run(DEMO, task).tokens, line["tokens"])

    def test_scores_with_an_adapter_as_peft(self) -> None:
        case = json.loads((DATA / "florence2/lora/plain.json").read_text())["score_cases"][0]
        adapted = Model(MINIATURE, "cpu", lora=DATA / "florence2/lora/plain")
        found = adapted.score(DATA / "florence2" / case["image"], [c["text"] for c in case["candidates"]], case["task"])
        for ours, theirs in zip(found, case["candidates"], strict=True):
            self.assertEqual(ours.tokens, theirs["tokens"])
            self.assertAlmostEqual(ours.log_likelihood, theirs["log_likelihood"], delta=2e-3)

    def test_a_seed_repeats_a_sample(self) -> None:
        first, again, other = (model.run(DEMO, temperature=5, max_tokens=12, seed=seed).tokens for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_drawing(self) -> None:
        result = pickle.loads(pickle.dumps(model.run(DEMO, "detect")))
        original = np.asarray(Image.open(DEMO).convert("RGB"))
        with tempfile.TemporaryDirectory() as folder:
            drawn = model.draw(DEMO, result, save=Path(folder, "out.png"))
            np.testing.assert_array_equal(np.asarray(Image.open(Path(folder, "out.png"))), drawn)
        for x1, _, _, y2 in truncated(result.boxes):
            self.assertTrue((drawn != original)[y2 - 2 : y2 + 3, x1 - 2 : x1 + 3].any())
        result.labels.pop()
        self.assertRaisesRegex(pumice.InvalidArgumentError, "labels", model.draw, DEMO, result)


class Images(unittest.TestCase):
    def test_every_form_gives_the_same_pixels(self) -> None:
        for path in (DEMO, scene("native")):
            picture = Image.open(path).convert("RGB")
            array = np.asarray(picture)
            forms = {
                "str": str(path),
                "bytes": path.read_bytes(),
                "memoryview": memoryview(path.read_bytes()),
                "PIL": picture,
                "RGBA": picture.convert("RGBA"),
                "array": array,
                "columns first": np.asfortranarray(array),
                "negative strides": np.ascontiguousarray(array[::-1, :, ::-1])[::-1, :, ::-1],
                "every other column": array.repeat(2, axis=1)[:, ::2],
                "16 bits": array.astype(">u2") * 257,
            }
            for name, form in forms.items():
                with self.subTest(name):
                    self.assertEqual(likelihood(form), likelihood(path))

    def test_other_modes_convert_as_in_pillow(self) -> None:
        for mode in ("1", "L", "LA", "P", "CMYK"):
            picture = Image.open(DEMO).convert(mode)
            self.assertEqual(likelihood(picture), likelihood(np.asarray(picture.convert("RGB"))), mode)

    def test_ink_on_a_transparent_page(self) -> None:
        ink = DATA / "image/misleading/ink.png"
        for form in (ink, Image.open(ink)):
            with self.assertWarns(pumice.Notice):
                self.assertTrue(model.run(form, max_tokens=3).notice)
        strokes = Image.open(ink).convert("RGBA")
        page = Image.alpha_composite(Image.new("RGBA", strokes.size, "white"), strokes)
        flattening = Model(MINIATURE, "cpu", background=(255, 255, 255))
        self.assertAlmostEqual(likelihood(Image.open(ink), flattening), likelihood(page), delta=1e-3)


class Streams(unittest.TestCase):
    def test_answers_come_in_order(self) -> None:
        names = SCENES * 3
        results = model.stream((scene(name) for name in names), batch=4)
        self.assertEqual([result.tokens for result in results], [golden(name)["tokens"] for name in names])

    def test_a_bad_image_costs_only_its_own_answer(self) -> None:
        cut = Image.open(io.BytesIO(DEMO.read_bytes()[:500]))
        images = [DEMO, b"junk", "./missing.png", None, cut, DEMO]
        results = list(model.stream(images, keep_going=True))
        self.assertEqual([result.text for result in results], [CAPTION, "", "", "", "", CAPTION])
        self.assertEqual([result.error is None for result in results], [True, False, False, False, False, True])
        stream = model.stream(images)
        self.assertEqual(next(stream).text, CAPTION)
        self.assertRaises(pumice.InvalidFileError, next, stream)

    def test_a_source_may_reuse_its_array_and_fail(self) -> None:
        def frames() -> Iterator[np.ndarray]:
            frame = np.array(Image.open(DEMO).convert("RGB"))
            yield frame
            frame[:] = 0
            raise EOFError

        stream = model.stream(frames())
        self.assertEqual(next(stream).text, CAPTION)
        self.assertRaises(EOFError, next, stream)


class Faults(unittest.TestCase):
    def test_errors_are_typed_and_name_the_cause(self) -> None:
        argument, file = pumice.InvalidArgumentError, pumice.InvalidFileError
        for kind, message, call in (
            (argument, "unknown task 'dance'", lambda: model.run(DEMO, "dance")),
            (argument, "text", lambda: model.run(DEMO, "ground")),
            (argument, "beams cannot be 'many'", lambda: model.run(DEMO, beams="many")),
            (TypeError, "no option 'beam'", lambda: model.run(DEMO, beam=1)),
            (argument, "uint8", lambda: model.run(np.zeros((8, 8, 3)))),
            (argument, r"not \[3, 8, 8\]", lambda: model.run(np.zeros((3, 8, 8), np.uint8))),
            (argument, "many images", lambda: model.stream(str(DEMO))),
            (argument, "null character", lambda: model.run("a\0b")),
            (argument, "one of auto, f32", lambda: Model(MINIATURE, "cpu", "half")),
            (file, r"missing-\\xff", lambda: model.run("missing-\udcff.png")),
            (file, "no such folder", lambda: Model("./missing", "cpu")),
            (argument, "must not use the model", lambda: model.run(DEMO, on_token=lambda *_: model.run(DEMO))),
            (ZeroDivisionError, "", lambda: model.run(DEMO, on_token=lambda *_: 1 / 0)),
        ):
            with self.subTest(message), self.assertRaises(kind) as caught:
                call()
            self.assertRegex(str(caught.exception), message or ".")
        self.assertEqual(model.run(DEMO).text, CAPTION)

    def test_threads_take_turns_without_a_deadlock(self) -> None:
        def caption(name: str) -> str:
            pieces: list[str] = []
            model.run(scene(name), on_token=lambda _, text: pieces.append(text))
            self.assertEqual(next(model.stream([scene(name)] * 3)).text, "".join(pieces))
            return "".join(pieces)

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(caption, SCENES)), [golden(name)["text"] for name in SCENES])

    def test_ctrl_c_ends_a_long_call(self) -> None:
        def interrupt(*_: object) -> None:
            # The model is busy, so the call has not ended by itself.
            self.assertRaisesRegex(pumice.InvalidArgumentError, "must not use the model", model.run, image)
            raise KeyboardInterrupt

        image, texts = model.encode(DEMO), ["A red square. " * 20] * 10_000
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        # The timer is a Python thread, so it fires only if the call has let go of the GIL.
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        self.assertRaises(KeyboardInterrupt, model.score, image, texts)
        self.assertEqual(model.run(image).text, CAPTION)
