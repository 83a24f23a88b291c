"""Runs Florence-2 over a folder on a Ray cluster, and writes a row of Parquet for each image."""

import argparse
from collections.abc import Sequence

import ray

import pumice.ray

EXTENSIONS = ["bmp", "jpeg", "jpg", "png", "tif", "tiff", "webp"]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a path that every node sees, or a URL such as s3://bucket/photos")
    parser.add_argument("output")
    parser.add_argument("--model", default=pumice.florence2.DEFAULT_MODEL)
    parser.add_argument("--task", default="caption")
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--cpu", action="store_true", help="give the actors no GPU")
    arguments = parser.parse_args(words)

    # Bytes, so that a damaged file becomes a row with an error and does not end the job.
    files = ray.data.read_binary_files(arguments.folder, include_paths=True, file_extensions=EXTENSIONS)
    answers = files.map_batches(
        pumice.ray.Florence2,
        fn_constructor_kwargs={
            "model": arguments.model,
            "device": "cpu" if arguments.cpu else "auto",
            "task": arguments.task,
        },
        batch_size=512,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=arguments.actors),
        num_gpus=0 if arguments.cpu else 1,
    )
    answers.drop_columns(["bytes"]).write_parquet(arguments.output)


if __name__ == "__main__":
    main()
