"""Embeds a folder of JSON Lines or Parquet files on a Ray cluster, and writes the rows as Parquet.

Each row keeps its columns, and gains `embedding` and `dropped_tokens`. Rows come out in any order.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import ray.data

import sextant


class Embed:
    """Ray unpickles the model once in each actor, which loads it there."""

    def __init__(self, model: sextant.Model, field: str) -> None:
        self.model = model
        self.field = field

    def __call__(self, rows: pa.Table) -> pa.Table:
        cuts: list[sextant.Truncation] = []
        texts = [text or "" for text in rows[self.field].to_pylist()]
        vectors = self.model.encode(texts, on_truncate=cuts.append)
        dropped = np.zeros(len(texts), dtype=np.int32)
        for cut in cuts:
            dropped[cut.input] = cut.dropped
        embeddings = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        return rows.append_column("embedding", embeddings).append_column("dropped_tokens", pa.array(dropped))


def embed_folder(source: Path, destination: Path, model: sextant.Model, field: str, actors: int | None) -> None:
    is_parquet = any(source.rglob("*.parquet"))
    if is_parquet and any(source.rglob("*.jsonl")):
        raise ValueError(f"{source} has both Parquet and JSON Lines files; keep one kind in a folder")
    rows = ray.data.read_parquet(str(source)) if is_parquet else ray.data.read_json(str(source))
    rows.map_batches(
        Embed,
        fn_constructor_args=(model, field),
        batch_format="pyarrow",
        batch_size=1024,
        num_cpus=model.info.threads,
        compute=ray.data.ActorPoolStrategy(size=actors) if actors else None,
    ).write_parquet(str(destination), mode=ray.data.SaveMode.ERROR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder that every node can read")
    parser.add_argument("destination", type=Path, help="a new folder that every node can write")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--field", default="text")
    parser.add_argument("--threads", type=int, default=1, help="for each actor")
    parser.add_argument("--actors", type=int, help="by default, Ray adds them while there are free CPUs")
    given = parser.parse_args()
    model = sextant.Model(given.model, threads=given.threads)
    embed_folder(given.source.resolve(), given.destination.resolve(), model, given.field, given.actors)


if __name__ == "__main__":
    main()
