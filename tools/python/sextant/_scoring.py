"""The calls that go through a classifier's head."""

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, Literal, overload

import numpy as np

from sextant import _core
from sextant._drop_in import check_call_arguments
from sextant._inputs import (
    Batch,
    Floats,
    Input,
    InputError,
    Output,
    Positions,
    as_batch,
    refuse_lone_pair,
    with_positions,
)
from sextant._loaded import Loaded
from sextant._reports import OnTokens, OnTruncate, Progress, draw_progress, report_lengths
from sextant._spans import Entity
from sextant._tensors import convert_rows, tensor_or_array, to_floats

# By the names that checkpoints give them.
_ACTIVATIONS: dict[str | None, Callable[[Floats], Any]] = {
    "Identity": lambda logits: logits,
    "Sigmoid": lambda logits: np.exp(-np.logaddexp(0, -logits)),
    "Tanh": np.tanh,
}


class Scoring(Loaded):
    def rerank(
        self,
        query: str,
        documents: Input | Batch,
        *,
        logits: bool = False,
        long: Literal["truncate", "error"] = "truncate",
        on_truncate: OnTruncate | None = None,
        on_tokens: OnTokens | None = None,
        progress: Progress | None = None,
    ) -> Floats:
        """[documents]: how well each answers the query, in the order given."""
        items, single = as_batch(documents)
        scores, _, lengths = self._engine.run("rerank", items, progress, long=long, logits=logits, query=query)
        report_lengths(lengths, on_truncate, on_tokens)
        return scores[0] if single else scores

    def classify(
        self,
        inputs: Input | Batch,
        *,
        labels: Sequence[str] | None = None,
        hypothesis: str | None = None,
        multi_label: bool = False,
        positions: Positions = None,
        logits: bool = False,
        long: Literal["truncate", "error"] = "truncate",
        on_truncate: OnTruncate | None = None,
        on_tokens: OnTokens | None = None,
        progress: Progress | None = None,
    ) -> Floats:
        """[inputs, labels]: probabilities, in the order of `info.labels`.

        With `labels` of your own, an entailment model says how far each text entails `hypothesis` with a label for its
        {}. The scores sum to 1 unless `multi_label`.
        """
        refuse_lone_pair(inputs)
        items, single = as_batch(inputs)
        items = with_positions(items, single, positions)
        options: dict[str, object] = {"long": long, "logits": logits}
        if labels is not None:
            options |= {"labels": labels, "hypothesis": hypothesis, "multi_label": multi_label}
            probabilities, _, lengths = _core.zero_shot(self._engine, items, progress, **options)
        elif hypothesis is not None or multi_label:
            raise ValueError("hypothesis and multi_label go with labels=")
        else:
            probabilities, _, lengths = self._engine.run("classify", items, progress, **options)
        report_lengths(lengths, on_truncate, on_tokens)
        return probabilities[0] if single else probabilities

    @overload
    def find_entities(self, texts: str, *, progress: Progress | None = None) -> list[Entity]: ...  # type: ignore[overload-overlap]
    @overload
    def find_entities(self, texts: Batch, *, progress: Progress | None = None) -> list[list[Entity]]: ...
    def find_entities(self, texts: str | Batch, *, progress: Progress | None = None) -> Any:
        """What a token classifier finds in each text. A long one is read in windows, which `progress` counts."""
        items, single = as_batch(texts)
        found = [list(map(Entity._make, rows)) for rows in _core.find_entities(self._engine, items, progress)]
        return found[0] if single else found

    def predict(
        self,
        inputs: Batch | None = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int | None = None,
        show_progress_bar: bool | None = None,
        *,
        activation_fn: Callable[[Any], Any] | None = None,
        apply_softmax: bool = False,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        long: Literal["truncate", "error"] = "truncate",
        on_truncate: OnTruncate | None = None,
        on_tokens: OnTokens | None = None,
        progress: Progress | None = None,
        **others: Any,
    ) -> Output:
        """CrossEncoder's scores for one pair or many: [pairs] where there is one label, or else [pairs, labels]."""
        pairs, _ = as_batch(others.pop("sentences", inputs))
        activation_fn = others.pop("activation_fct", activation_fn) or self.activation_fn
        check_call_arguments("predict", others)
        single = len(pairs) == 2 and all(isinstance(text, str) for text in pairs)
        pairs = [pairs] if single else pairs
        for index, pair in enumerate(pairs):
            if isinstance(pair, str):
                raise InputError(index, "predict takes pairs of texts, and classify takes single ones")
        progress = progress or (draw_progress if show_progress_bar else None)
        prompt = self._prompt(prompt, prompt_name)
        logits, _, lengths = self._engine.run("classify", pairs, progress, long=long, prompt=prompt, logits=True)
        report_lengths(lengths, on_truncate, on_tokens)
        scores = to_floats(activation_fn(tensor_or_array(logits))) if activation_fn else self._activate(logits)
        if scores.shape[1:] == (1,):
            scores = scores[:, 0]
        elif apply_softmax:
            scores = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        results = convert_rows(scores, convert_to_numpy, convert_to_tensor)
        return results[0] if single else results

    def _activate(self, logits: Floats) -> Floats:
        name = self._engine.setting("score_activation")
        if name not in _ACTIVATIONS:
            raise ValueError(f"{self._name} names the activation {name}: give it as activation_fn=")
        return to_floats(_ACTIVATIONS[name](logits))

    def rank(
        self,
        query: str,
        documents: Iterable[str],
        top_k: int | None = None,
        return_documents: bool = False,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Each document's `corpus_id`, `score` and if asked `text`, the best first. It takes `predict`'s options."""
        if self.num_labels > 1:
            raise ValueError(f"{self._name} has {self.num_labels} labels, and rank needs one: use predict")
        texts, _ = as_batch(documents)
        options |= {"convert_to_numpy": True, "convert_to_tensor": False}
        scores = self.predict([(query, text) for text in texts], **options)
        return [
            {"corpus_id": index, "score": float(scores[index])} | ({"text": texts[index]} if return_documents else {})
            for index in np.argsort(-scores, kind="stable")[:top_k].tolist()
        ]

    @property
    def num_labels(self) -> int:
        return len(self._info.labels)

    @property
    def config(self) -> SimpleNamespace:
        """The labels, as transformers' config has them."""
        names = dict(enumerate(self._info.labels))
        return SimpleNamespace(id2label=names, label2id={name: i for i, name in names.items()}, num_labels=len(names))
