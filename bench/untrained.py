"""Checkpoints with the shapes of published ones and random weights, so that a family is timed with no download."""

from pathlib import Path
from typing import Any

import torch
import transformers as tf

WORDPIECE, BPE = "sentence-transformers/all-MiniLM-L6-v2", "openai-community/gpt2"  # whose tokenizers they borrow


def shape(width: int, layers: int, heads: int, feed_forward: int, **more: Any) -> dict[str, Any]:
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    return sizes | {"intermediate_size": feed_forward} | more


BASE = shape(768, 12, 12, 3072)
RELATIVE = {"relative_attention": True, "pos_att_type": "p2c|c2p", "position_buckets": 256, "share_att_key": True}
GEMMA = {"vocab_size": 262144, "num_key_value_heads": 1, "sliding_window": 512}
PHI = {"vocab_size": 200064, "num_key_value_heads": 8, "tie_word_embeddings": True, "partial_rotary_factor": 0.75}


def both_stacks(width: int, layers: int, heads: int, **more: Any) -> dict[str, Any]:
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    return (
        {"d_model": width} | {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()} | more
    )


CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "deberta-v3-base": ("deberta-v2", BASE | RELATIVE | {"position_biased_input": False, "norm_rel_ebd": "layer_norm"}),
    "electra-base": ("electra", BASE | {"embedding_size": 768}),
    "electra-small": ("electra", {}),
    "nomic-embed-text": ("nomic_bert", {}),
    "embeddinggemma-300m": ("gemma3_text", shape(768, 24, 3, 1152, use_bidirectional_attention=True, **GEMMA)),
    "gemma-3-1b": ("gemma3_text", shape(1152, 26, 4, 6912, **GEMMA)),
    "phi-4-mini": ("phi3", shape(3072, 32, 24, 8192, **PHI)),
    "smollm3-3b": ("smollm3", {}),
    "opus-mt": ("marian", both_stacks(512, 6, 8, activation_function="swish", scale_embedding=True)),
    "nllb-600m": ("m2m_100", both_stacks(1024, 12, 16, vocab_size=256206)),
    "mbart-large": ("mbart", both_stacks(1024, 12, 16, vocab_size=250054, scale_embedding=True)),
    "mt5-base": ("mt5", {"d_model": 768, "num_layers": 12, "num_heads": 12, "d_ff": 2048}),
}


@torch.no_grad()
def save(name: str, decoder: bool, folder: Path) -> None:
    kind, settings = CONFIGS[name]
    config = tf.AutoConfig.for_model(kind, **settings)
    loader = tf.AutoModelForCausalLM if decoder and not config.is_encoder_decoder else tf.AutoModel
    with torch.device("meta"):
        model = loader.from_config(config, dtype=torch.bfloat16)
    model.to_empty(device="cpu").tie_weights()
    # Drawing billions of numbers takes minutes, so matrices are filled from one pool, each from a place of its own.
    pool = torch.randn(2**24 + 1, generator=torch.Generator().manual_seed(0)).mul(0.02).bfloat16()
    for index, (key, weight) in enumerate(model.named_parameters()):
        if weight.dim() == 1:
            weight.fill_(0 if key.endswith("bias") or kind == "gemma3_text" else 1)
            continue
        for part in weight.view(-1).split(2**23 - 1):
            part.copy_(pool[index * 7919 :][: len(part)])
        # Otherwise rounding would grow from block to block, and Sextant would run them all in int16.
        if key.endswith(".q.weight"):  # T5 does not scale its scores
            weight /= 8
        if key.endswith("embed_tokens.weight") and config.num_hidden_layers > 20:
            weight *= 64
        if key.endswith(("o_proj.weight", "down_proj.weight")):  # as GPT-2 starts its residual branches
            weight /= (2 * config.num_hidden_layers) ** 0.5
    model.save_pretrained(folder)
    tf.AutoTokenizer.from_pretrained(BPE if decoder else WORDPIECE).save_pretrained(folder)
