"""Loading a checkpoint, its settings, and pickling it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Literal, TypeVar

from sextant import _core
from sextant._drop_in import ModelCard, check_device, read_loading_arguments
from sextant._tensors import find_torch
from sextant._vectors import SIMILARITIES

Self = TypeVar("Self", bound="Loaded")

# What a program may assign besides the length limit, as in sentence-transformers. Each call reads them anew.
_SETTINGS = ("prompts", "default_prompt_name", "truncate_dim", "similarity_fn_name", "activation_fn")


@dataclass(frozen=True, eq=False)
class Info:
    """What a model runs with."""

    name: str
    revision: str  # the hub's commit; empty for a folder
    family: str
    geometry: _core.Geometry
    vocabulary: int
    dimensions: int  # of encode's vectors
    max_tokens: int
    positional: str  # with `native` written out
    precision: str
    instruction_set: str
    threads: int
    labels: list[str]  # of classify's columns
    prompts: Mapping[str, str]
    similarity: str
    decoder_layers: int = 0  # of an encoder-decoder, whose `geometry` is its encoder's


class Loaded:
    """What every kind of call stands on."""

    prompts: dict[str, str]
    default_prompt_name: str | None
    truncate_dim: int | None
    similarity_fn_name: str
    activation_fn: Callable[[Any], Any] | None  # of predict and rank; None is the checkpoint's

    def __init__(
        self,
        name: str | os.PathLike[str] | None = None,
        *,
        positional: str = "native",
        precision: Literal["int4", "int7", "int8", "int16", "bf16", "f32"] = "int8",
        threads: int | None = None,
        max_tokens: int | None = None,
        pooling: str | None = None,
        offline: bool = False,
        prefix_cache_bytes: int | None = None,
        cache_folder: str | os.PathLike[str] | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        prompts: Mapping[str, str] | None = None,
        default_prompt_name: str | None = None,
        truncate_dim: int | None = None,
        similarity_fn_name: str | None = None,
        activation_fn: Callable[[Any], Any] | None = None,
        **others: Any,
    ) -> None:
        name = engine_name(others.pop("model_name_or_path", None) or others.pop("model_name", name), revision)
        offline = others.pop("local_files_only", None) or offline
        activation_fn = others.pop("default_activation_function", activation_fn)
        max_length, labels = others.pop("max_length", None), others.pop("num_labels", None)
        token = others.pop("use_auth_token", token)
        tokenizer_limit = read_loading_arguments(others)
        self._token = {True: None, False: ""}[token] if isinstance(token, bool) else token  # never pickled
        self._load(
            name,
            positional=positional,
            precision=precision,
            threads=threads,
            max_tokens=max_tokens or max_length or tokenizer_limit,
            pooling=pooling,
            offline=offline,
            prefix_cache_bytes=prefix_cache_bytes,
            cache_folder=cache_folder and os.path.abspath(os.path.expanduser(cache_folder)),
        )
        commit = self._info.revision
        self._name, self._pinned_name = self._info.name, f"{name.partition('@')[0]}@{commit}" if commit else name
        if labels not in (None, len(self._info.labels)):
            raise ValueError(f"num_labels is {labels}, but {name} has {len(self._info.labels)} labels")

        own = self._own_settings()
        self.prompts = own["prompts"] | dict(prompts or {})
        self.default_prompt_name = default_prompt_name or own["default_prompt_name"]
        self.truncate_dim, self.activation_fn = truncate_dim, activation_fn
        self.similarity_fn_name = similarity_fn_name or own["similarity_fn_name"]
        self._prompt(None, None)  # refuses a default that names no prompt

    def _load(self, name: str, **options: Any) -> None:
        engine = _core.Model(os.fsencode(name), token=self._token, **options)
        self._engine, self._info, self._options = engine, Info(**engine.info()), options

    def _own_settings(self) -> dict[str, Any]:
        """The checkpoint's. sentence-transformers gives every model these two prompts."""
        return dict.fromkeys(_SETTINGS) | {
            "prompts": {"query": "", "document": "", **self._info.prompts},
            "default_prompt_name": self._engine.setting("default_prompt"),
            "similarity_fn_name": self._info.similarity,
        }

    def _changed_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, own in self._own_settings().items() if getattr(self, name) != own}

    def _prompt(self, prompt: str | None, name: str | None) -> str:
        if prompt is not None:
            return prompt
        name = name or self.default_prompt_name
        if name and name not in self.prompts and name not in ("query", "document"):
            raise ValueError(f'{self._name} has no prompt named "{name}"; it has {", ".join(self.prompts) or "none"}')
        return (name and self.prompts.get(name)) or ""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "similarity_fn_name":
            value = getattr(value, "value", value) or "cosine"  # it may be a SimilarityFunction
            if value not in SIMILARITIES:
                raise ValueError(f"similarity_fn_name must be one of {', '.join(SIMILARITIES)}, not {value!r}")
        is_subclass = not type(self).__module__.startswith("sextant.")
        if not (name.startswith("_") or name in (*_SETTINGS, "max_seq_length", "max_length") or is_subclass):
            raise AttributeError(f"{name} cannot be set; use the arguments of Model() or of a call")
        super().__setattr__(name, value)

    @property
    def info(self) -> Info:
        prompts = {name: text for name, text in self.prompts.items() if text or name in self._info.prompts}
        return replace(
            self._info,
            name=self._name,
            dimensions=min(self._info.dimensions, self.truncate_dim or self._info.dimensions),
            prompts=MappingProxyType(prompts),
            similarity=self.similarity_fn_name,
        )

    @property
    def max_seq_length(self) -> int:
        """The length limit. Assigning another loads the model again."""
        return self._info.max_tokens

    @max_seq_length.setter
    def max_seq_length(self, tokens: int) -> None:
        if tokens != self._info.max_tokens:
            self._load(self._pinned_name, **self._options | {"max_tokens": tokens})

    max_length = max_seq_length

    def get_max_seq_length(self) -> int:
        return self.max_seq_length

    def fingerprint(self) -> str:
        """Changes with the weights, tokenizer, positions, pooling, prompts or limit: stored vectors are then stale."""
        changed = self._changed_settings()
        shaping = {key: changed[key] for key in changed.keys() - {"similarity_fn_name", "activation_fn"}}
        if not shaping:
            return self._engine.fingerprint()
        text = json.dumps([self._engine.fingerprint(), shaping], sort_keys=True, default=int)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def __repr__(self) -> str:
        return f"Model({self._pinned_name!r}, positional={self.info.positional!r}, precision={self.info.precision!r})"

    def __getstate__(self) -> tuple[str, dict[str, Any], str, dict[str, Any]]:
        return self._pinned_name, self._options, self._engine.fingerprint(), self._changed_settings()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        name, options, fingerprint, settings = state if len(state) == 4 else (*state, "", {})  # 0.1 stored two
        Loaded.__init__(self, name, **options)
        if fingerprint and fingerprint != self._engine.fingerprint():
            raise OSError(f"{name} is not the model that was pickled: its files or its positional scheme have changed")
        vars(self).update(settings)

    @property
    def model_card_data(self) -> ModelCard:
        short = os.path.basename(self._name.partition("@")[0].rstrip("/"))
        return ModelCard(f"sextant/{short}", self._name, f"{self._info.precision}-{self.fingerprint()}")

    @property
    def device(self) -> Any:
        torch = find_torch()
        return torch.device("cpu") if torch else "cpu"

    def to(self: Self, device: object) -> Self:
        check_device(device)
        return self

    def eval(self: Self) -> Self:
        return self

    cpu = eval


def engine_name(name: str | os.PathLike[str] | None, revision: str | None = None) -> str:
    """A folder's is absolute, so that a pickle finds it from any directory."""
    if name is None:
        raise TypeError("a model's name or folder is needed")
    if not isinstance(name, str) or os.path.isdir(name):
        return os.path.join(os.getcwd(), name)
    if revision and "@" in name:
        raise ValueError(f"{name} has a revision already, so revision={revision!r} cannot apply")
    return f"{name}@{revision}" if revision else name
