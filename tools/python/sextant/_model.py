"""A loaded checkpoint, with all its calls. Those that look inside it are here."""

import os
from typing import Any, Literal, overload

from sextant import _core
from sextant._embedding import Embedding
from sextant._generation import Generating
from sextant._generation import Generation as Generation  # a pickle of 0.1 looks for it here
from sextant._inputs import (
    Batch,
    Floats,
    Ids,
    Input,
    Positions,
    as_batch,
    as_coordinates,
    refuse_lone_pair,
    split_rows,
    with_positions,
)
from sextant._reports import OnTokens, OnTruncate, Progress, report_lengths
from sextant._scheme import Tables
from sextant._scoring import Scoring
from sextant._tokenizer import Tokenizer


class Model(Embedding, Scoring, Generating):
    """A checkpoint: a folder, or a hub name with an optional @revision. Any number of threads may call it at once.

    Calls take a text or a flat sequence of token ids, or any sequence of texts, pairs of texts or such ids. For a
    single input, the result has no first axis. An exception from a callback cancels the call.

    `positions` takes the place of 0, 1, 2 and so on: [tokens] or [tokens, axes] for a single input, and otherwise one
    such, or None, for each.
    """

    @overload
    def forward(self, inputs: Input, **options: Any) -> Floats: ...
    @overload
    def forward(self, inputs: Batch, **options: Any) -> list[Floats]: ...
    def forward(  # type: ignore[misc]  # the options are spelled out only here
        self,
        inputs: Input | Batch,
        *,
        positions: Positions = None,
        layer: int | None = None,
        logits: bool = False,
        long: Literal["truncate", "error"] = "truncate",
        on_truncate: OnTruncate | None = None,
        on_tokens: OnTokens | None = None,
        progress: Progress | None = None,
    ) -> Floats | list[Floats]:
        """[tokens, width] for each input: its states after `layer` blocks, or with `logits` the head's rows."""
        if logits:
            refuse_lone_pair(inputs)
        items, single = as_batch(inputs)
        items = with_positions(items, single, positions)
        rows, first_rows, lengths = self._engine.run("forward", items, progress, long=long, layer=layer, logits=logits)
        report_lengths(lengths, on_truncate, on_tokens)
        return rows if single else split_rows(rows, first_rows)

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer._of(self._engine.tokenizer(), self._pinned_name, self._options)

    @overload
    def tokenize(self, inputs: str) -> list[int]: ...  # type: ignore[overload-overlap]
    @overload
    def tokenize(self, inputs: Batch) -> list[list[int]]: ...
    def tokenize(self, inputs: str | Batch) -> list[int] | list[list[int]]:
        """Each input's ids, with special tokens and no truncation."""
        items, single = as_batch(inputs)
        ids = self.tokenizer.encode(items)
        return ids[0] if single else ids

    def decode(self, ids: Ids, *, skip_special: bool = True) -> str:
        """The text of token ids."""
        return self.tokenizer.decode(list(ids), skip_special)

    def attention(self, text: Input | tuple[str, str], *, positions: Positions = None) -> Floats:
        """[layers, heads, tokens, tokens]: the weight that each query gives each key."""
        return self._engine.attention(with_positions([text], True, positions))

    def tables(self, length: int, layer: int = 0, *, positions: Positions = None) -> Tables:
        """The positional tables that an input of `length` tokens gets in `layer`."""
        return Tables(**self._engine.tables(length, layer, None if positions is None else as_coordinates(positions)))


def fetch(name: str, folder: str | os.PathLike[str] | None = None, *, update: bool = False) -> None:
    """Copies a hub model into a folder, which then loads with no network.

    `update` moves the cached branch to the hub's latest commit, and needs no folder.
    """
    if folder is None and not update:
        raise TypeError("fetch() needs a folder to copy into, or update=True")
    _core.fetch(os.fsencode(name), os.fsencode(folder or ""), update)
