"""The `sextant` family in PyTorch. Its parameters have the names that the engine reads."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from sextant_lab.tables import Geometry, Rotation, Tables

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Shape:
    geometry: Geometry
    vocabulary: int
    outputs: int
    pooling: str | None  # None gives a row for each token, as a language model does

    @property
    def inner_width(self) -> int:
        return 2 * self.geometry.width


def rotate(x: Tensor, rotation: Rotation) -> Tensor:
    """Turns the pairs of x, which is [..., length, head width]."""
    pairs = rotation.cosines.shape[-1]
    if 2 * pairs < x.shape[-1]:
        return torch.cat([rotate(x[..., : 2 * pairs], rotation), x[..., 2 * pairs :]], -1)
    a, b = (x[..., 0::2], x[..., 1::2]) if rotation.interleaved else x.chunk(2, -1)
    turned = torch.complex(a, b) * torch.complex(rotation.cosines, rotation.sines)
    return torch.view_as_real(turned).flatten(-2) if rotation.interleaved else torch.cat([turned.real, turned.imag], -1)


def encode(x: Tensor, rotation: Rotation | None, gains: Tensor | None) -> Tensor:
    x = x if rotation is None else rotate(x, rotation)
    return x if gains is None else x * gains


def encode_near(query: Tensor, key: Tensor, tables: Tables) -> tuple[Tensor, Tensor]:
    return encode(query, tables.rotation, tables.query_gains), encode(key, tables.rotation, tables.key_gains)


def products(query: Tensor, key: Tensor, tables: Tables) -> Tensor:
    """[batch, heads, query, key]: the scores before they are scaled, with far pairs and relative vectors."""
    near_query, near_key = encode_near(query, key, tables)
    scores = near_query @ near_key.mT
    if tables.far is not None and (far := tables.far_rotation) is not None:
        as_key, behind, ahead = (Rotation(*turn, far.interleaved) for turn in zip(far.cosines, far.sines, strict=True))
        far_key, index = encode(key, as_key, tables.key_gains), torch.arange(len(tables.far))
        for rotation, side in (behind, -1), (ahead, 1):
            is_far = side * (index - index[:, None]) >= tables.far[:, :1]
            scores = torch.where(is_far, encode(query, rotation, tables.query_gains) @ far_key.mT, scores)
    for x, vectors, axes in (near_query, tables.query_vectors, "bhqd"), (near_key, tables.key_vectors, "bhkd"):
        if vectors is not None:
            scores = scores + torch.einsum(f"{axes},qkhd->bhqk", x, torch.unflatten(vectors, -1, (-1, x.shape[-1])))
    return scores


class Norm(nn.RMSNorm):
    """The same function in fewer passes over x."""

    def forward(self, x: Tensor) -> Tensor:
        squares: Tensor = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square()
        return x * (squares / x.shape[-1] + NORM_EPSILON).rsqrt() * self.weight


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.geometry = shape.geometry
        width = shape.geometry.width
        self.attention_norm = Norm(width)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.feed_forward_norm = Norm(width)
        self.up = nn.Linear(width, shape.inner_width)
        self.down = nn.Linear(shape.inner_width, width)

    def forward(self, x: Tensor, tables: Tables, last: int = 0) -> Tensor:
        """Gives the `last` rows, or all."""
        mixed = self.attend(self.attention_norm(x), tables)
        if last:
            x, mixed = x[:, -last:], mixed[:, -last:]
        x = x + self.output(mixed)
        result: Tensor = x + self.down(functional.gelu(self.up(self.feed_forward_norm(x))))
        return result

    def attend(self, x: Tensor, tables: Tables) -> Tensor:
        query, key, value = (
            linear(x).unflatten(-1, (self.geometry.heads, -1)).transpose(1, 2)  # [batch, heads, length, head width]
            for linear in (self.query, self.key, self.value)
        )
        bias = None if tables.bias is None else tables.bias[None]  # PyTorch's fast attention needs four axes
        if self.geometry.causal:
            future = torch.full((1, 1, x.shape[1], x.shape[1]), -torch.inf).triu(1)
            bias = future if bias is None else bias + future
        if tables.far is None and tables.query_vectors is None and tables.key_vectors is None:
            mixed = functional.scaled_dot_product_attention(*encode_near(query, key, tables), value, bias)
        else:
            scores = products(query, key, tables) / self.geometry.head_width**0.5
            mixed = (scores if bias is None else scores + bias).softmax(-1) @ value
        return mixed.transpose(1, 2).flatten(2)


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.geometry.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.geometry.layers))
        self.final_norm = Norm(shape.geometry.width)
        self.head = nn.Linear(shape.geometry.width, shape.outputs)

    def forward(self, ids: Tensor, layers: list[Tables], last: int = 0) -> Tensor:
        """Logits for ids of shape [batch, length]: [batch, outputs] if pooled, or else [batch, length, outputs].

        With `last`, only so many rows at the end are worked out."""
        x = self.embedding(ids)
        if layers[0].added is not None:
            x = x + layers[0].added
        *_, final = self.blocks
        for block, tables in zip(self.blocks, layers, strict=True):
            x = block(x, tables, last if block is final and self.shape.pooling != "mean" else 0)
        x = self.final_norm(x)
        if self.shape.pooling is not None:
            x = x.mean(1) if self.shape.pooling == "mean" else x[:, -1]
        logits: Tensor = self.head(x)
        return logits
