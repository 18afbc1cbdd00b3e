"""Makes tests/fixtures/models: tiny checkpoints, and what transformers and sentence-transformers compute from them.

    python tests/reference/make_models.py

A case is a checkpoint, some changes to its JSON files, and inputs. cases.json lists the cases, and expected.safetensors
holds their outputs. The weights are large enough for every setting to show in the result.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.cross_encoder.modules import LogitScore
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from torch.nn import functional

ROOT = Path(__file__).parent.parent / "fixtures" / "models"
LETTERS = "abcdefghijklmnopqrstuvwxyz"
WORDS = ["the", "ship", "star", "north", "sea", "query", "is", "where", "of", "a", ".", ",", "?", ":"]
LABELS = {"0": "calm", "1": "breeze", "2": "gale"}
ROW_STEP = 5  # of a result with a row for each token, only every fifth is kept
SHAPE = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 32}

TEXTS = ["Where is the north star?", "Fog.", "The ship lay off a low coast, and the mate shot the sun at noon. " * 3]
DOCUMENTS = ["The star is north of the ship.", "Salt.", TEXTS[2]]
PHI_DIVISORS = {"short_factor": [1, 1.2, 1.5], "long_factor": [2, 4, 8]}
PAIR_TEMPLATE = """{% macro said(role) %}{{ messages | selectattr("role", "eq", role) | map(attribute="content") \
| first | default("Judge.") }}{% endmacro %}{{ said("system") }}<|endoftext|>Q: {{ said("query") }}
D: {{ said("document") }}<|endoftext|>Answer:{% if add_generation_prompt %} well,{% endif %}"""

cases, expected = {}, {}


# ---- Tokenizers


def wordpiece_vocabulary():
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return list(dict.fromkeys(specials + WORDS + list(LETTERS) + [f"##{letter}" for letter in LETTERS]))


def wordpiece(lowercase=True):
    vocabulary = {token: index for index, token in enumerate(wordpiece_vocabulary())}
    return tf.BertTokenizer(vocab=vocabulary, do_lower_case=lowercase)


def byte_level():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he")]
    tokens = ["<|endoftext|>", *alphabet, *("".join(merge) for merge in merges)]
    return tf.GPT2Tokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=merges)


def unigram():
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces += [(f"▁{word}", -2.0) for word in WORDS] + [(letter, -4.0) for letter in "▁.,?" + LETTERS]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", model_max_length=64)


# ---- Checkpoints


def randomise(module):
    gain = 0 if type(module).__name__.startswith("Gemma3") else 1  # Gemma adds 1 to the stored one
    for name, weight in module.named_parameters():
        if weight.dim() == 1:
            weight.normal_(0 if name.endswith("bias") else gain, 0.2)
        elif "relative_attention_bias" in name:
            weight.normal_(0, 1.5)
        else:
            weight.normal_(0, 1.3 / weight.shape[1] ** 0.5)
    return module


def save(name, config, head, other_heads=(), dtype=torch.float16, tokenizer=None, rename=None, **options):
    """Saves a model with `head`. The tensors of `other_heads` join it, so that a case can switch to one of them."""
    torch.manual_seed(sum(name.encode()))
    folder = ROOT / name
    model = randomise(head.from_config(config)).to(dtype)
    model.save_pretrained(folder, **options)
    if other_heads or rename:
        tensors = load_file(folder / "model.safetensors")
        known = set(model.state_dict())
        for other in other_heads:
            state = randomise(other.from_config(config)).to(dtype).state_dict()
            tensors |= {key: value.clone() for key, value in state.items() if key not in known}
        renamed = {rename(key) if rename else key: value for key, value in tensors.items()}
        save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    if tokenizer:
        tokenizer.save_pretrained(folder)


def old_norm_names(key):
    return key.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")


def save_encoders():
    masked, classifier = tf.AutoModelForMaskedLM, tf.AutoModelForSequenceClassification
    both = (tf.AutoModelForTokenClassification, classifier)
    common = {"vocab_size": 72, "id2label": LABELS}
    bert = SHAPE | common | {"max_position_embeddings": 64}
    roberta = SHAPE | common | {"max_position_embeddings": 66, "type_vocab_size": 1}
    one_label = {"id2label": {"0": "LABEL_0"}}

    save("bert", tf.BertConfig(**bert), masked, both, torch.float32, wordpiece(), old_norm_names)
    config = tf.BertConfig(**bert | one_label)
    save("bert-reranker", config, classifier, tokenizer=wordpiece(), max_shard_size="10KB")
    save("roberta", tf.RobertaConfig(**roberta), masked, both, torch.bfloat16)
    save("xlm-roberta-reranker", tf.XLMRobertaConfig(**roberta | one_label), classifier, tokenizer=unigram())
    save("mpnet", tf.MPNetConfig(**SHAPE, **common, max_position_embeddings=162), masked, both)

    config = tf.DistilBertConfig(dim=24, n_layers=2, n_heads=3, hidden_dim=32, max_position_embeddings=64, **common)
    save("distilbert", config, classifier, (masked,))
    (ROOT / "distilbert" / "vocab.txt").write_text("\n".join(wordpiece_vocabulary()) + "\n")
    (ROOT / "distilbert" / "tokenizer_config.json").write_text('{"do_lower_case": true, "model_max_length": 64}')

    ids = {f"{kind}_token_id": 0 for kind in ("pad", "eos", "bos", "cls", "sep")}
    modern = bert | ids | {"num_hidden_layers": 4, "intermediate_size": 16, "local_attention": 8}
    save("modernbert", tf.ModernBertConfig(**modern), masked, both)
    biases = dict.fromkeys(("norm_bias", "attention_bias", "mlp_bias", "classifier_bias"), True)
    config = tf.ModernBertConfig(**modern | biases | {"num_hidden_layers": 2, "decoder_bias": False})
    save("modernbert-biases", config, masked)


def save_decoders():
    causal = tf.AutoModelForCausalLM
    both = (tf.AutoModelForSequenceClassification, tf.AutoModelForTokenClassification)
    common = {"vocab_size": 72, "id2label": LABELS, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1}
    text = {"vocab_size": 260}
    llama = SHAPE | common | {"max_position_embeddings": 64, "num_attention_heads": 4, "num_key_value_heads": 2}

    config = tf.GPT2Config(n_embd=24, n_layer=2, n_head=3, n_inner=32, n_positions=64, **common | text)
    save("gpt2", config, causal, both, tokenizer=byte_level(), rename=lambda key: key.removeprefix("transformer."))
    config = tf.LlamaConfig(**llama | text, head_dim=16, tie_word_embeddings=True)
    save("llama", config, causal, both, torch.bfloat16, byte_level())
    # Tied embeddings that are stored under the head's name.
    config = tf.LlamaConfig(**llama, attention_bias=True, mlp_bias=True, tie_word_embeddings=True)
    save("llama-biases", config, causal, rename=lambda key: key.replace("model.embed_tokens", "lm_head"))
    save("qwen2", tf.Qwen2Config(**llama), causal)
    save("qwen3", tf.Qwen3Config(**llama | {"num_key_value_heads": 1}, head_dim=8), causal)
    save("bloom", tf.BloomConfig(hidden_size=24, n_layer=2, n_head=6, **common), causal, both)


def save_later_encoders():
    masked, answerer = tf.AutoModelForMaskedLM, tf.AutoModelForQuestionAnswering
    classifier, tagger = tf.AutoModelForSequenceClassification, tf.AutoModelForTokenClassification
    bert = SHAPE | {"vocab_size": 72, "max_position_embeddings": 64}

    save("electra", tf.ElectraConfig(**bert, embedding_size=24), tf.AutoModelForPreTraining, (classifier, answerer))
    save("electra-narrow", tf.ElectraConfig(**bert, embedding_size=10), masked, (tagger,), tokenizer=wordpiece())
    save("electra-wide", tf.ElectraConfig(**bert, embedding_size=32), masked)
    save("nomic-bert", tf.NomicBertConfig(**bert), masked)
    save("nomic-bert-classifier", tf.NomicBertConfig(**bert, head_dim=12), classifier)
    ids = {f"{kind}_token_id": 0 for kind in ("pad", "eos", "bos", "cls", "sep")}
    save("modernbert-answerer", tf.ModernBertConfig(**bert | ids | {"intermediate_size": 16}), answerer)

    relative = {"relative_attention": True, "pos_att_type": "p2c|c2p"}
    v3 = {"position_buckets": 16, "norm_rel_ebd": "layer_norm", "share_att_key": True, "position_biased_input": False}
    v3 |= {"max_position_embeddings": 96, "max_relative_positions": 64}
    save("deberta", tf.DebertaV2Config(**bert | relative | v3), classifier, (masked, answerer))
    other = {"max_relative_positions": 6, "type_vocab_size": 2, "legacy": False, "tie_word_embeddings": False}
    save("deberta-unshared", tf.DebertaV2Config(**bert | relative | other), masked)


def save_later_decoders():
    causal, answerer = tf.AutoModelForCausalLM, tf.AutoModelForQuestionAnswering
    classifier, tagger = tf.AutoModelForSequenceClassification, tf.AutoModelForTokenClassification
    common = SHAPE | {"vocab_size": 72, "max_position_embeddings": 64, "bos_token_id": 0, "eos_token_id": 0}
    llama = common | {"pad_token_id": 1, "num_attention_heads": 4, "num_key_value_heads": 2}

    config = tf.GPTNeoXConfig(**common | {"hidden_size": 32, "num_attention_heads": 2}, pad_token_id=1)
    save("gpt-neox", config, causal, (classifier, tagger, answerer))
    config = tf.SmolLM3Config(**llama | {"num_hidden_layers": 4})
    save("smollm3", config, causal, dtype=torch.bfloat16)
    save("qwen2-answerer", tf.Qwen2Config(**llama), answerer)
    rope = {"rope_type": "longrope", "partial_rotary_factor": 0.75} | PHI_DIVISORS
    config = tf.Phi3Config(**llama | {"hidden_size": 32}, original_max_position_embeddings=16, rope_parameters=rope)
    save("phi3", config, causal, (classifier,), torch.bfloat16)

    gemma = llama | {"num_hidden_layers": 3, "head_dim": 8, "query_pre_attn_scalar": 5, "sliding_window": 6}
    gemma["sliding_window_pattern"] = 2
    save("gemma3", tf.Gemma3TextConfig(**gemma), causal, (classifier,), torch.bfloat16)
    vision = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision |= {"image_size": 2, "patch_size": 1, "vision_use_head": False}
    config = tf.Gemma3Config(text_config=gemma, vision_config=vision, mm_tokens_per_image=1)
    save("gemma3-with-images", config, tf.AutoModelForImageTextToText, dtype=torch.bfloat16)

    def text_model(folder, head, config, template=None):
        torch.manual_seed(3)
        randomise(head(config)).half().save_pretrained(folder)
        tokenizer = byte_level()
        tokenizer.pad_token, tokenizer.chat_template = tokenizer.eos_token, template
        tokenizer.save_pretrained(folder)

    text = {"vocab_size": 260, "max_position_embeddings": 128}
    with tempfile.TemporaryDirectory() as body:
        config = tf.Gemma3TextConfig(**gemma | text | {"sliding_window": 40}, use_bidirectional_attention=True)
        text_model(body, tf.Gemma3TextModel, config)
        dense = [modules.Dense(*sizes, bias=False, activation_function=None) for sizes in ((24, 32), (32, 24))]
        steps = [modules.Transformer(body), modules.Pooling(24, "mean"), *map(randomise, dense), modules.Normalize()]
        model = SentenceTransformer(modules=steps, prompts={"query": "query: "})
        model.save(str(ROOT / "embeddinggemma"), create_model_card=False)
    with tempfile.TemporaryDirectory() as body:
        config = tf.Qwen3Config(**llama | text, head_dim=8, tie_word_embeddings=True)
        text_model(body, tf.Qwen3ForCausalLM, config, PAIR_TEMPLATE)
        steps = [modules.Transformer(body, transformer_task="text-generation"), LogitScore(89, 78)]
        model = CrossEncoder(modules=steps, prompts={"query": "Is it of use?"}, default_prompt_name="query")
        model.save(str(ROOT / "qwen3-reranker"), create_model_card=False)


def save_embedder():
    with tempfile.TemporaryDirectory() as body:
        torch.manual_seed(1)
        config = tf.BertConfig(**SHAPE, vocab_size=72, max_position_embeddings=64)
        randomise(tf.BertModel(config)).save_pretrained(body)
        wordpiece(lowercase=False).save_pretrained(body)
        steps = [
            modules.Transformer(body, max_seq_length=48),
            modules.Pooling(24, ("mean", "cls")),
            randomise(modules.Dense(48, 20)),
            randomise(modules.Dense(20, 12, bias=False, activation_function=torch.nn.Identity())),
            modules.Normalize(),
        ]
        model = SentenceTransformer(modules=steps, prompts={"query": "query: ", "document": "the sea, "})
        model.save(str(ROOT / "embedder"), create_model_card=False)


# ---- Cases


@contextmanager
def changed(base, changes) -> Iterator[str]:
    """A copy of a checkpoint. A change to an object sets its top-level keys, and removes those that are None."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / base, folder, dirs_exist_ok=True)
        for name, change in changes.items():
            file = Path(folder, name)
            file.parent.mkdir(exist_ok=True)
            if isinstance(change, dict) and file.exists():
                kept = {key: value for key, value in json.loads(file.read_text()).items() if key not in change}
                change = kept | {key: value for key, value in change.items() if value is not None}
            file.write_text(json.dumps(change))
        yield folder


def record(name, kind, base, changes, inputs, outputs, **more):
    cases[name] = {"kind": kind, "base": base, "changes": changes, "inputs": inputs} | more
    expected.update({f"{name}/{key}": value.float().contiguous().clone() for key, value in outputs.items()})


def token_inputs(longest=41):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randint(2, 72, (length,), generator=generator).tolist() for length in (longest, 10)]
    inputs[1][4] = inputs[1][-1] = 1  # the padding id, which RoBERTa's positions and a decoder's classifier look for
    return inputs


def logit_rows(result, tokens):
    if "start_logits" in result:
        return torch.stack([result.start_logits[0], result.end_logits[0]], 1)
    return result.logits.reshape(tokens if result.logits.shape[1] == tokens else 1, -1)


def network(name, base=None, longest=41, generates=False, **config):
    """Token ids through the class that the config names."""
    changes, inputs = {"config.json": config} if config else {}, token_inputs(longest)
    with changed(base or name, changes) as folder:

        def load():  # afresh each time, because dynamic RoPE remembers the longest input
            head = getattr(tf, json.loads(Path(folder, "config.json").read_text())["architectures"][0])
            model, report = head.from_pretrained(
                folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
            )
            assert not report["missing_keys"], (name, report)
            return model

        rows = {"first_block": [], "hidden": [], "logits": []}
        for ids in inputs:
            body = load().base_model(torch.tensor([ids]), output_hidden_states=True)
            rows["first_block"].append(body.hidden_states[1][0])
            rows["hidden"].append(body.last_hidden_state[0])
            rows["logits"].append(logit_rows(load()(torch.tensor([ids])), len(ids)))
        outputs = {key: torch.cat(parts) for key, parts in rows.items()}
        outputs = {key: value[::ROW_STEP] if len(value) > len(inputs) else value for key, value in outputs.items()}
        if config and "architectures" not in config:
            del outputs["logits"]  # the head is as in the unchanged checkpoint

        more = {}
        if generates:
            model, ids = load(), torch.tensor([inputs[0][:9]])
            for _ in range(24):
                ids = torch.cat([ids, model(ids).logits[:, -1:].argmax(-1)], dim=1)
            more = {"prompt": ids[0, :9].tolist(), "continuation": ids[0, 9:].tolist()}
    record(name, "network", base or name, changes, inputs, outputs, **more)


def networks():
    for name in ("bert", "roberta", "distilbert", "modernbert", "modernbert-biases"):
        network(name)
    network("mpnet", longest=151)
    for name in ("gpt2", "llama", "llama-biases", "qwen2", "qwen3", "bloom"):
        network(name, generates=True)

    for prefix in ("Bert", "Roberta", "MPNet", "ModernBert", "GPT2", "Llama", "Bloom"):
        base = prefix.lower()
        network(f"{base}-classifier", base, architectures=[f"{prefix}ForSequenceClassification"])
        network(f"{base}-tagger", base, architectures=[f"{prefix}ForTokenClassification"])
    network("distilbert-tagger", "distilbert", architectures=["DistilBertForTokenClassification"])
    network("distilbert-masked", "distilbert", architectures=["DistilBertForMaskedLM"])
    mean = {"classifier_pooling": "mean", "classifier_activation": "silu"}
    network("modernbert-mean-classifier", "modernbert", architectures=["ModernBertForSequenceClassification"], **mean)
    network("camembert", "roberta", model_type="camembert", architectures=["CamembertForMaskedLM"])

    for activation in ("gelu_new", "gelu_fast", "gelu_pytorch_tanh", "quick_gelu", "relu", "silu"):
        network(f"bert-{activation}", "bert", hidden_act=activation)
    network("bert-epsilon", "bert", layer_norm_eps=0.1)
    network("roberta-other-padding", "roberta", pad_token_id=3)
    network("distilbert-relu", "distilbert", activation="relu")
    network("gpt2-unscaled", "gpt2", scale_attn_weights=False, activation_function="gelu", layer_norm_epsilon=0.1)
    network("gpt2-scaled-by-layer", "gpt2", scale_attn_by_inverse_layer_idx=True)
    network("llama-epsilon", "llama", rms_norm_eps=0.1, hidden_act="gelu")
    network("bloom-old-keys", "bloom", hidden_size=None, n_embed=24, n_head=None, num_attention_heads=6)
    for base in ("gpt2", "distilbert"):
        network(f"{base}-common-keys", base, num_attention_heads=6, num_hidden_layers=1)

    mistral = {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": 6}
    network("mistral-window", "llama", generates=True, **mistral)
    listed = {"layer_types": ["sliding_attention", "full_attention"]}
    ministral = {"architectures": ["MinistralForCausalLM"]}  # what AutoModel makes of a Mistral with layer_types
    network("mistral-window-listed", "llama", **mistral | listed | ministral)
    window = {"use_sliding_window": True, "sliding_window": 6}
    network("qwen2-window", "qwen2", generates=True, layer_types=None, max_window_layers=1, **window)
    network("qwen2-window-unused", "qwen2", layer_types=None, max_window_layers=0, sliding_window=6)
    network("qwen3-window-listed", "qwen3", **listed, **window)


def ropes():
    original = {"original_max_position_embeddings": 32}
    divisors = {"short_factor": [1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.5], "long_factor": [1.5, 2, 3, 4, 5, 6, 7, 8]}
    scalings = {
        "default": {},
        "linear": {"factor": 2.5},
        "dynamic": {"factor": 3.0},
        "llama3": {"factor": 8.0, "low_freq_factor": 0.5, "high_freq_factor": 3.0} | original,
        "yarn": {"factor": 2.0} | original,
        "yarn-betas": {"factor": 4.0, "beta_fast": 4.0, "beta_slow": 0.5, "truncate": False, "attention_factor": 1.3},
        "yarn-mscale": {"factor": 2.0, "mscale": 2.0, "mscale_all_dim": 0.5} | original,
        "longrope": divisors | original,
        "longrope-factor": {"factor": 8.0} | divisors | original,
    }
    for name, scaling in scalings.items():
        kind = name.split("-")[0]
        short = {"max_position_embeddings": 16} if kind == "dynamic" else {}
        parameters = {"rope_type": kind, "rope_theta": 300.0} | scaling
        network(f"rope-{name}", "llama", rope_parameters=parameters, **short)
        if name == kind:
            old = {"type" if kind in ("linear", "dynamic") else "rope_type": kind} | scaling if scaling else None
            network(f"rope-{name}-old", "llama", rope_parameters=None, rope_theta=300.0, rope_scaling=old, **short)
    yarn = {"rope_type": "yarn", "factor": 4.0} | original
    network("rope-outer-original", "llama", rope_parameters=yarn, original_max_position_embeddings=16)

    old = {"rope_parameters": None, "layer_types": None, "global_rope_theta": 900.0, "local_rope_theta": 20.0}
    network("modernbert-old", "modernbert", global_attn_every_n_layers=2, norm_eps=0.1, **old)
    network("modernbert-old-scaled", "modernbert", rope_scaling={"rope_type": "linear", "factor": 2.0}, **old)
    by_kind = {"full_attention": yarn | {"rope_theta": 900.0}, "sliding_attention": {"rope_theta": 20.0}}
    kinds = [f"{kind}_attention" for kind in ("sliding", "full", "full", "sliding")]
    network("modernbert-per-layer", "modernbert", rope_parameters=by_kind, layer_types=kinds, local_attention=13)


def own_family():
    """The `sextant` family, as docs/models.md defines it, written out in torch."""
    torch.manual_seed(2)
    sizes = dict.fromkeys(("query", "key", "value", "output"), (24, 24)) | {"up": (32, 24), "down": (24, 32)}
    linears = {f"blocks.{n}.{name}": size for n in range(2) for name, size in sizes.items()} | {"head": (72, 24)}
    norms = [f"blocks.{n}.{name}_norm" for n in range(2) for name in ("attention", "feed_forward")] + ["final_norm"]
    weights = {"embedding.weight": torch.randn(72, 24), "positional.learned": torch.randn(64, 24)}
    weights |= {f"{name}.weight": torch.randn(size) / size[1] ** 0.5 for name, size in linears.items()}
    weights |= {f"{name}.bias": 0.2 * torch.randn(size[0]) for name, size in linears.items()}
    weights |= {f"{name}.weight": 1 + 0.2 * torch.randn(24) for name in norms}
    weights = {name: weight.half() for name, weight in weights.items()}
    config = {"model_type": "sextant", "format_version": 1, "vocab_size": 72, "max_position_embeddings": 64} | SHAPE
    config |= {"positional": "learned", "causal": True, "window": 5, "rms_norm_eps": 0.01, "head": "language_model"}
    (ROOT / "sextant").mkdir()
    (ROOT / "sextant" / "config.json").write_text(json.dumps(config | {"training": {"steps": 0}}))
    save_file(weights, ROOT / "sextant" / "model.safetensors")

    def linear(name, x):
        return functional.linear(x, weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float())

    def norm(name, x):
        return functional.rms_norm(x, (24,), weights[f"{name}.weight"].float(), 0.01)

    def hidden(ids, causal):
        x = weights["embedding.weight"].float()[ids] + weights["positional.learned"].float()[: len(ids)]
        back = torch.arange(len(ids))[:, None] - torch.arange(len(ids))
        seen = (back <= 5) & (back >= (0 if causal else -5))
        for at in ("blocks.0.", "blocks.1."):
            normed = norm(at + "attention_norm", x)
            q, k, v = (linear(at + name, normed).view(-1, 3, 8).transpose(0, 1) for name in ("query", "key", "value"))
            mixed = functional.scaled_dot_product_attention(q, k, v, seen)
            x = x + linear(at + "output", mixed.transpose(0, 1).flatten(1))
            x = x + linear(at + "down", functional.gelu(linear(at + "up", norm(at + "feed_forward_norm", x))))
        return norm("final_norm", x)

    inputs = token_inputs()
    rows = torch.cat([hidden(ids, causal=True) for ids in inputs])[::ROW_STEP]
    record("sextant", "network", "sextant", {}, inputs, {"hidden": rows, "logits": linear("head", rows)})
    pooled = torch.stack([hidden(ids, causal=False).mean(0) for ids in inputs])
    changes = {"config.json": {"causal": False, "head": "classifier", "pooling": "mean"}}
    changes["config.json"]["id2label"] = {str(label): f"class {label}" for label in range(72)}
    record("sextant-classifier", "network", "sextant", changes, inputs, {"logits": linear("head", pooled)})


def embedder(name, base, changes, prompt_name=None):
    with changed(base, changes) as folder:
        model = SentenceTransformer(folder, model_kwargs={"dtype": torch.float32})
        vectors = [model.encode(text, prompt_name=prompt_name, convert_to_tensor=True) for text in TEXTS]
    more = {"prompt_name": prompt_name} if prompt_name else {}
    record(name, "embedder", base, changes, TEXTS, {"vectors": torch.stack(vectors)}, **more)


def old_modules(*flags, **pooling):
    steps = [("", "Transformer"), ("1_Pooling", "Pooling")]
    return {
        "modules.json": [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for index, (path, kind) in enumerate(steps)
        ],
        "sentence_bert_config.json": {"max_seq_length": 32, "do_lower_case": False},
        "1_Pooling/config.json": {"word_embedding_dimension": 24, "pooling_mode_mean_tokens": False}
        | {f"pooling_mode_{flag}": True for flag in flags}
        | pooling,
    }


def embedders():
    options = "config_sentence_transformers.json"
    flags = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")
    for flag in flags:
        embedder(f"pooling-{flag}", "bert", old_modules(flag))
    embedder("pooling-joined", "bert", old_modules(*reversed(flags)))
    prompt = {options: {"prompts": {"query": "where is the sea: "}, "default_prompt_name": "query"}}
    embedder("pooling-without-prompt", "bert", old_modules(*flags, include_prompt=False) | prompt)
    embedder("no-modules", "bert", {})
    embedder("no-modules-vocab-txt", "distilbert", {})
    embedder("no-modules-decoder", "llama", {"tokenizer_config.json": {"pad_token": "<|endoftext|>"}})

    embedder("embedder", "embedder", {})
    embedder("embedder-named-prompt", "embedder", {}, prompt_name="document")
    embedder("embedder-default-prompt", "embedder", {options: {"default_prompt_name": "query"}})
    embedder("embedder-shortened", "embedder", {options: {"truncate_dim": 5}})
    embedder("embedder-lowercase", "embedder", {"sentence_bert_config.json": {"do_lower_case": True}})
    embedder("embedder-cut-at-start", "embedder", {"tokenizer_config.json": {"truncation_side": "left"}})
    embedder("embedder-default-dense", "embedder", {"3_Dense/config.json": {"activation_function": None}})


def reranker(name, base, changes):
    pairs = [(TEXTS[0], document) for document in DOCUMENTS]
    with changed(base, changes) as folder:
        model = CrossEncoder(folder, model_kwargs={"dtype": torch.float32})
        outputs = {"scores": model.predict(pairs, convert_to_tensor=True)}
        outputs["logits"] = model.predict(pairs, activation_fn=torch.nn.Identity(), convert_to_tensor=True)
    record(name, "reranker", base, changes, DOCUMENTS, outputs, query=TEXTS[0])


def rerankers():
    identity, tanh = "torch.nn.modules.linear.Identity", "torch.nn.modules.activation.Tanh"
    for name in ("bert-reranker", "xlm-roberta-reranker"):
        reranker(name, name, {})
    reranker("reranker-cut-at-start", "bert-reranker", {"tokenizer_config.json": {"truncation_side": "left"}})
    oldest = {"config.json": {"sbert_ce_default_activation_function": identity}}
    reranker("reranker-oldest", "bert-reranker", oldest)
    reranker("reranker-old", "bert-reranker", {"config.json": {"sentence_transformers": {"activation_fn": tanh}}})
    with tempfile.TemporaryDirectory() as folder:
        CrossEncoder(str(ROOT / "bert-reranker"), activation_fn=torch.nn.Tanh()).save(folder, create_model_card=False)
        names = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
        saved = {name: json.loads(Path(folder, name).read_text()) for name in names}
    reranker("reranker-new", "bert-reranker", oldest | saved)


def classifiers():
    for problem in ("single_label_classification", "multi_label_classification", "regression"):
        changes = {"config.json": {"problem_type": problem}}
        with changed("distilbert", changes) as folder:
            results = tf.pipeline("text-classification", folder, dtype=torch.float32)(
                TEXTS, top_k=None, truncation=True
            )
        scores = [{entry["label"]: entry["score"] for entry in result} for result in results]
        outputs = {"scores": torch.tensor([[row[label] for label in LABELS.values()] for row in scores])}
        record(problem, "classifier", "distilbert", changes, TEXTS, outputs, labels=list(LABELS.values()))


def with_heads(base, prefix, *tasks):
    for task in tasks:
        network(f"{base}-{task}", base, architectures=[f"{prefix}For{task}"])


def later_encoders():
    for name in ("electra", "electra-narrow", "electra-wide", "modernbert-answerer"):
        network(name)
    with_heads("electra", "Electra", "SequenceClassification", "QuestionAnswering")
    with_heads("electra-narrow", "Electra", "TokenClassification")
    embedder("electra-texts", "electra-narrow", {})

    network("deberta", longest=91)  # past the last bucket
    network("deberta-unshared")
    with_heads("deberta", "DebertaV2", "MaskedLM", "QuestionAnswering")
    for term in ("c2p", "p2c"):
        network(f"deberta-{term}", "deberta-unshared", pos_att_type=[term])
    network("deberta-nearer", "deberta", max_relative_positions=17, norm_rel_ebd="none", layer_norm_eps=0.1)
    network("deberta-absolute", "deberta-unshared", relative_attention=False)
    network("deberta-pooler", "deberta", architectures=["DebertaV2ForSequenceClassification"], pooler_hidden_act="tanh")

    network("nomic-bert")
    network("nomic-bert-classifier")
    network("nomic-bert-settings", "nomic-bert", rope_parameters={"rope_theta": 50.0}, layer_norm_eps=0.1)


def later_decoders():
    for name in ("gpt-neox", "smollm3", "phi3", "gemma3", "gemma3-with-images"):
        network(name, generates=True)
    network("qwen2-answerer")
    with_heads("gpt-neox", "GPTNeoX", "SequenceClassification", "TokenClassification", "QuestionAnswering")
    with_heads("phi3", "Phi3", "SequenceClassification")
    with_heads("gemma3", "Gemma3Text", "SequenceClassification")

    network(
        "gpt-neox-old", "gpt-neox", rope_parameters=None, rotary_pct=0.5, rotary_emb_base=50, hidden_act="gelu_fast"
    )
    network("gpt-neox-in-turn", "gpt-neox", use_parallel_residual=False, attention_bias=False)
    network("smollm3-listed", "smollm3", no_rope_layers=[0, 1, 1, 0], rope_parameters=None)
    window = {"use_sliding_window": True, "sliding_window": 6, "layer_types": None}
    network("smollm3-window", "smollm3", no_rope_layers=None, no_rope_layer_interval=2, **window)

    code = {"AutoConfig": "configuration_phi3.Phi3Config", "AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"}
    old = {"rope_parameters": None, "rope_theta": 300.0, "partial_rotary_factor": 0.75, "auto_map": code}
    for kind in ("longrope", "yarn"):
        network(f"phi3-old-{kind}", "phi3", rope_scaling={"type": kind} | PHI_DIVISORS, **old)
    network("phi3-window", "phi3", generates=True, rope_parameters=None, sliding_window=6)

    old = {"rope_parameters": None, "layer_types": None, "rope_theta": 900.0, "rope_local_base_freq": 20.0}
    linear = {"rope_type": "linear", "factor": 8.0}
    network("gemma3-old", "gemma3", rope_scaling=linear, sliding_window_pattern=3, query_pre_attn_scalar=None, **old)
    embedder("embeddinggemma", "embeddinggemma", {}, prompt_name="query")

    reranker("qwen3-reranker", "qwen3-reranker", {})
    options = "config_sentence_transformers.json"
    reranker("qwen3-reranker-no-prompt", "qwen3-reranker", {options: {"default_prompt_name": None}})
    reranker("qwen3-reranker-one-logit", "qwen3-reranker", {"1_LogitScore/config.json": {"false_token_id": None}})
    plain = {"modality_config": {"text": {"method": "forward", "method_output_name": "logits"}}}
    reranker("qwen3-reranker-no-template", "qwen3-reranker", {"sentence_bert_config.json": plain})


@torch.no_grad()
def main():
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    torch.set_num_threads(1)
    for folder in ROOT.glob("*/"):
        if folder.is_dir():
            shutil.rmtree(folder)
    for step in (save_encoders, save_decoders, save_embedder, save_later_encoders, save_later_decoders):
        step()
    for step in (networks, ropes, own_family, embedders, rerankers, classifiers, later_encoders, later_decoders):
        step()
    for file in ROOT.glob("*/tokenizer.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), ensure_ascii=False) + "\n")
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
    (ROOT / "cases.json").write_text(f"{{\n{lines}\n}}\n")
    save_file(expected, ROOT / "expected.safetensors", {"transformers": tf.__version__})


if __name__ == "__main__":
    main()
