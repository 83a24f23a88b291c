import os
import runpy
import shutil
import signal
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from local_cluster import local_cluster

# isort: split
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray
from fixtures import MINIATURE, ROOT, golden, scene
from PIL import Image

import pumice.ray

SCENES = ["demo", "crowded", "empty", "tall"]


class Cluster(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        # The cluster has a GPU by name, and no driver to open it with.
        cls.enterClassContext(mock.patch.dict(os.environ, VK_DRIVER_FILES=os.devnull, VK_ICD_FILENAMES=os.devnull))
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        cls.enterClassContext(local_cluster(cpus=3, gpus=1))

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_example_writes_a_row_for_each_file(self) -> None:
        photos = self.folder / "photos"
        photos.mkdir()
        for name in SCENES:
            shutil.copy(scene(name), photos / f"{name}.PNG")
        (photos / "broken.jpg").write_bytes(b"junk")
        main = runpy.run_path(str(ROOT / "examples/python/folder_to_parquet.py"))["main"]
        main([str(photos), str(self.folder / "out"), "--model", str(MINIATURE), "--task", "detect", "--cpu"])

        rows = {Path(row["path"]).stem: row for row in pq.read_table(self.folder / "out").to_pylist()}
        self.assertCountEqual(rows, [*SCENES, "broken"])
        self.assertTrue(rows["broken"]["error"])
        self.assertIsNone(rows["broken"]["text"])
        for name in SCENES:
            row, expected = rows[name], golden(name, "<OD>")
            self.assertEqual([[int(x) for x in box] for box in row["boxes"]], expected["bboxes"])
            self.assertEqual((row["labels"], row["error"]), (expected["labels"], None))

    def test_a_worker_killed_in_mid_job_loses_and_repeats_nothing(self) -> None:
        mark = self.folder / "killed"

        class Mortal(pumice.ray.Florence2):
            def __call__(self, batch: Any) -> pa.Table:
                table = super().__call__(batch)
                if 13 in batch["id"] and not mark.exists():
                    mark.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return table

        rows = [{"id": i, "path": str(scene(SCENES[i % 4]))} for i in range(24)]
        ray.data.from_items(rows, override_num_blocks=4).map_batches(
            Mortal,
            fn_constructor_kwargs={"model": str(MINIATURE), "device": "cpu", "threads": 1, "beams": 1},
            batch_size=3,
            compute=ray.data.ActorPoolStrategy(size=1),
        ).write_parquet(str(self.folder / "out"))

        self.assertTrue(mark.exists())
        found = sorted((row["id"], row["text"]) for row in pq.read_table(self.folder / "out").to_pylist())
        self.assertEqual(found, [(i, golden(SCENES[i % 4], beams=1)["text"]) for i in range(24)])

    def test_an_actor_does_not_hold_a_gpu_and_work_on_the_cpu(self) -> None:
        actor = ray.remote(num_gpus=1)(pumice.ray.Florence2).remote(str(MINIATURE))
        with self.assertRaisesRegex(ray.exceptions.RayActorError, "Ray gave this actor a GPU"):
            ray.get(actor.__call__.remote({}))


class Batches(unittest.TestCase):
    def test_an_image_column_of_several_sizes(self) -> None:
        stage = pumice.ray.Florence2(MINIATURE, "cpu")
        images = np.empty(len(SCENES), object)
        images[:] = [np.asarray(Image.open(scene(name)).convert("RGB")) for name in SCENES]
        table = stage({"image": images, "name": np.array(SCENES)})
        self.assertEqual(table["name"].to_pylist(), SCENES)
        self.assertEqual(table["text"].to_pylist(), [golden(name)["text"] for name in SCENES])
        self.assertRaisesRegex(pumice.InvalidArgumentError, "give the new ones a prefix", stage, table)
        self.assertRaisesRegex(pumice.InvalidArgumentError, "no column", stage, table.select(["name"]))

    def test_a_null_is_a_row_with_an_error(self) -> None:
        stage = pumice.ray.Florence2(MINIATURE, "cpu", column="photo", prefix="first_")
        table = stage(pa.table({"photo": [None, scene("demo").read_bytes()]}))
        self.assertEqual(table["first_text"].to_pylist(), [None, golden("demo")["text"]])
        self.assertEqual(table["first_error"].is_null().to_pylist(), [False, True])
