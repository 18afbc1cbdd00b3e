"""The contents of tokenizer.json for the lab's models."""

from collections.abc import Sequence
from typing import Any

UNKNOWN = "[UNK]"


def word_tokenizer(vocabulary: Sequence[str]) -> dict[str, Any]:
    """Lower-cased whole words. `vocabulary` must hold UNKNOWN."""
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": None,
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": False},
        "model": {
            "type": "WordPiece",
            "unk_token": UNKNOWN,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: index for index, word in enumerate(vocabulary)},
        },
    }


def byte_tokenizer() -> dict[str, Any]:
    """Byte-level BPE with no merges, in which a token's id is its byte."""
    # Visible Latin-1 bytes stand for themselves; the others take the characters from U+0100 on, in order.
    hidden = [byte for byte in range(256) if byte == ord(" ") or not chr(byte).isprintable()]
    characters = [chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {text: byte for byte, text in enumerate(characters)}, "merges": []},
    }
