"""The ways in which checkpoints compare their vectors. Higher is closer."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def similarity(kind: str, first: ArrayLike, second: ArrayLike) -> NDArray[np.float32]:
    rows, columns = (np.atleast_2d(np.asarray(vectors, dtype=np.float32)) for vectors in (first, second))
    if rows.ndim != 2 or columns.ndim != 2 or rows.shape[1] != columns.shape[1]:
        raise ValueError(f"similarity needs vectors of one length, not shapes {rows.shape} and {columns.shape}")
    if kind == "cosine":
        rows, columns = (v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-12) for v in (rows, columns))
    if kind in ("cosine", "dot"):
        return np.asarray(rows @ columns.T)
    order = {"manhattan": 1, "euclidean": 2}[kind]
    scores = np.empty((len(rows), len(columns)), dtype=np.float32)
    for score, row in zip(scores, rows, strict=True):
        score[:] = -np.linalg.norm(columns - row, ord=order, axis=1)
    return scores
