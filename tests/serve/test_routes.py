"""Each route against the command line, on tiny checkpoints."""

import base64
import json
import math
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from serving import CLASSIFIER, EMBEDDER, FIXTURES, GENERATOR, RERANKER, command_line, events, serve

TEXTS = ["the sea", "a star over the calm sea at night", "Größe 北京 🙂", "sea " * 200]


@pytest.fixture(scope="module")
def server():
    with serve("-m", EMBEDDER, "-m", RERANKER, "-m", CLASSIFIER, "-m", GENERATOR) as running:
        yield running


def bits(values):
    return np.array(values, np.float32).tobytes()


def vectors(texts, *options):
    return [row["embedding"] for row in command_line("embed", "-m", EMBEDDER, *options, lines=texts)]


def test_embeddings_as_floats_and_base64(server):
    expected = command_line("embed", "-m", EMBEDDER, lines=TEXTS)
    reply = server.post("/v1/embeddings", input=TEXTS, model=EMBEDDER, user="anyone", dimensions=None)
    assert [item["index"] for item in reply["data"]] == [0, 1, 2, 3]
    assert [item["embedding"] for item in reply["data"]] == [row["embedding"] for row in expected]
    assert reply["usage"]["prompt_tokens"] == sum(row["input_tokens"] for row in expected)
    (item,) = server.post("/v1/embeddings", input=TEXTS[1], encoding_format="base64")["data"]
    assert base64.b64decode(item["embedding"]) == bits(expected[1]["embedding"])


def test_embed_with_options(server):
    got = server.post("/embed", inputs=TEXTS, dimensions=3, prompt_name="query", truncation_direction="Right")
    assert bits(got) == bits(vectors(TEXTS, "--dimensions", "3", "--prompt-name", "query"))
    (raw,) = server.post("/embed", inputs=TEXTS[0], normalize=False)
    assert abs(np.linalg.norm(raw) - 1) > 0.01
    np.testing.assert_allclose(raw / np.linalg.norm(raw), vectors(TEXTS)[0], atol=1e-6)


def test_truncation_is_reported(server):
    dropped = command_line("embed", "-m", EMBEDDER, lines=TEXTS)[3]["dropped_tokens"]
    reply = server.post("/v1/embeddings", input=TEXTS)
    assert [item.get("dropped_tokens") for item in reply["data"]] == [None, None, None, dropped]
    assert reply["usage"]["dropped_tokens"] == dropped
    headers = server.ask("/embed", {"inputs": TEXTS}).headers
    assert (headers["X-Truncated-Inputs"], headers["X-Dropped-Tokens"]) == ("1", str(dropped))
    assert [item.get("truncated") for item in server.post("/rerank", query="sea", texts=TEXTS[3:])] == [True]


def test_a_request_of_many_batches_keeps_its_order_and_names_its_bad_input(server):
    texts = [f"{'star ' * (i % 5)}{'sea ' * (i % 11)}night" for i in range(2048)]
    assert bits(server.post("/embed", inputs=texts)) == bits(vectors(texts))
    reply = server.ask("/v1/embeddings", {"input": [*texts[:2000], TEXTS[3]], "truncate": False})
    assert (reply.status, reply.json["error"]["code"]) == (400, "context_length_exceeded")
    assert reply.json["error"]["message"].startswith("input 2000: ")


def test_rerank_in_each_form(server):
    logits = [row["score"] for row in command_line("rerank", "a star", "-m", RERANKER, "--logits", lines=TEXTS)]
    order = sorted(range(4), key=lambda index: -logits[index])
    raw = server.post("/rerank", query="a star", texts=TEXTS, raw_scores=True, return_text=True)
    assert [(item["index"], item["score"], item["text"]) for item in raw] == [(i, logits[i], TEXTS[i]) for i in order]
    documents = [TEXTS[0], {"text": TEXTS[1]}, *TEXTS[2:]]
    for path in ("/v1/rerank", "/v2/rerank", "/rerank"):
        results = server.post(path, query="a star", documents=documents, top_n=2, return_documents=True)["results"]
        assert [(item["index"], item["document"]["text"]) for item in results] == [(i, TEXTS[i]) for i in order[:2]]
        assert results[0]["relevance_score"] == pytest.approx(1 / (1 + math.exp(-max(logits))), rel=1e-6)


def test_predict_takes_a_text_a_pair_or_a_batch(server):
    def ranked(row):
        return sorted(({"label": k, "score": v} for k, v in row["probabilities"].items()), key=lambda x: -x["score"])

    (one,) = command_line("classify", "-m", CLASSIFIER, lines=["the sea"])
    options = ("--format", "jsonl", "--field", "a", "--pair-field", "b")
    (pair,) = command_line("classify", "-m", CLASSIFIER, *options, lines=['{"a": "the sea", "b": "a star"}'])
    assert server.post("/predict", inputs="the sea") == ranked(one)
    assert server.post("/predict", inputs=["the sea", "a star"]) == ranked(pair)
    assert server.post("/predict", inputs=[["the sea"], ["the sea", "a star"]]) == [ranked(one), ranked(pair)]


def tiny_bert_for(task, folder):
    shutil.copytree(FIXTURES / "bert", folder)
    changes = json.loads((FIXTURES.parent / "text-tasks.json").read_text())[task][-1]["config"]
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))
    return str(folder)


def test_predict_finds_entities_and_takes_labels(tmp_path):
    tagger, entailer = (tiny_bert_for(task, tmp_path / task) for task in ("entities", "zero_shot"))
    rows = command_line("classify", "-m", tagger, lines=TEXTS)
    expected = [
        [each | {"entity_group": each["label"], "word": each["text"]} for each in row["entities"]] for row in rows
    ]
    (row,) = command_line("classify", "-m", entailer, "--labels", "sea,a star", "--multi-label", lines=TEXTS[:1])
    with serve("-m", tagger, "-m", entailer) as running:
        assert any(expected)
        assert running.post("/predict", model=tagger, inputs=[[text] for text in TEXTS]) == expected
        assert running.post("/", model=tagger, inputs=TEXTS[1], parameters={}) == expected[1]
        labels = {"candidate_labels": ["sea", "a star"], "multi_label": True}
        scores = running.post("/", model=entailer, inputs=TEXTS[0], parameters=labels)
        assert {each["label"]: each["score"] for each in scores} == row["probabilities"]
        for model, parameters, status in [
            (tagger, labels, 422),
            (tagger, {"aggregation_strategy": "max"}, 422),
            (entailer, {"multi_label": True}, 422),
            (entailer, {"candidate_labels": ["a", "a"]}, 422),
            (entailer, {"candidate_labels": ["a"] * 65}, 413),
        ]:
            assert running.ask("/predict", {"model": model, "inputs": "a", "parameters": parameters}).status == status


def test_completions_have_openais_defaults(server):
    options = ("--temperature", "1", "--seed", "7", "--max-new-tokens", "16", "--input", "-")
    expected = command_line("generate", "-m", GENERATOR, *options, lines=TEXTS[:3])
    neutral = {"n": 1, "logprobs": None, "frequency_penalty": 0.0, "logit_bias": {}, "echo": False, "stop": []}
    reply = server.post("/v1/completions", prompt=TEXTS[:3], seed=7, **neutral)
    assert [choice["text"] for choice in reply["choices"]] == [row["text"] for row in expected]
    assert reply["usage"]["completion_tokens"] == sum(len(row["tokens"]) for row in expected)

    (drawn,) = server.post("/v1/completions", prompt="the sea")["choices"]
    assert server.post("/v1/completions", prompt="the sea", seed=drawn["seed"])["choices"] == [drawn]
    assert server.post("/v1/completions", prompt="a", seed=2**64 - 2)["choices"][0]["seed"] == 2**64 - 2


def test_a_stream_is_the_whole_reply_in_pieces(server):
    body = {"prompt": TEXTS[:2], "seed": 3, "max_tokens": 25, "ignore_eos": True}
    stop = server.post("/v1/completions", **body)["choices"][0]["text"][10:13]
    whole = server.post("/v1/completions", **body, stop=stop)
    assert whole["choices"][0]["finish_reason"] == "stop"
    reply = server.ask(
        "/v1/completions", body | {"stop": [stop], "stream": True, "stream_options": {"include_usage": True}}
    )
    assert reply.headers["Content-Type"] == "text/event-stream"
    *chunks, last = events(reply.text)
    assert (last["choices"], last["usage"]["total_tokens"]) == ([], whole["usage"]["total_tokens"])
    for choice in whole["choices"]:
        pieces = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == choice["index"]]
        assert "".join(piece["text"] for piece in pieces[:-1]) == choice["text"]
        assert [piece["finish_reason"] for piece in pieces] == [None] * (len(pieces) - 1) + [choice["finish_reason"]]


def test_the_routes_that_describe(server):
    listed = server.ask("/v1/models").json["data"]
    assert [model["id"] for model in listed] == [EMBEDDER, RERANKER, CLASSIFIER, GENERATOR]
    assert server.ask(f"/v1/models/{RERANKER}").json["id"] == RERANKER
    info = server.ask("/info").json
    kinds = [kind for model in info["models"] for kind in model["model_type"]]
    assert (info["model_id"], kinds) == (EMBEDDER, ["embedding", "reranker", "classifier", "generator"])
    assert server.ask("/health").status == server.ask("/health", method="HEAD").status == 200
    assert 'sextant_request_duration_seconds_bucket{route="/info",le="+Inf"} 1\n' in server.ask("/metrics").text


USER = [{"role": "user", "content": "hi"}]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/embeddings", {"input": "a", "model": "gpt-4"}, 404, RERANKER),
        ("/v1/embeddings", {"input": "a", "model": EMBEDDER + "/../bert"}, 404, "is served"),
        ("/v1/embeddings", {"input": "a", "positional": "table:file=x.npy"}, 400, "positional"),
        ("/v1/embeddings", {"input": [[1, 2]]}, 400, "check_embedding_ctx_length=False"),
        ("/v1/embeddings", {"input": [1, 2]}, 400, "--tokens"),
        ("/v1/embeddings", {"input": []}, 400, "is empty"),
        ("/v1/embeddings", {"input": ["a", None]}, 400, "input[1]"),
        ("/v1/embeddings", {"input": ["a"] * 2049}, 413, "2048"),
        ("/v1/embeddings", {"input": "a" * (2**20 + 1)}, 413, "1048576"),
        ("/v1/embeddings", {"input": "a", "dimensions": 9999}, 400, "9999 dimensions"),
        ("/v1/embeddings", {"input": "a", "dimensions": 0}, 400, "dimensions"),
        ("/v1/embeddings", {"input": "a", "encoding_format": "int8"}, 400, "encoding_format"),
        ("/v1/embeddings", {}, 400, "is missing"),
        ("/v1/embeddings", b'{"input": "a', 400, "not valid JSON"),
        ("/v1/embeddings", b'{"input": "\xff"}', 400, "UTF-8"),
        ("/v1/embeddings", b"[" * 9999, 400, "JSON"),
        ("/v1/embeddings", b"[]", 400, "should be an object"),
        ("/v1/embeddings", b"", 400, "empty"),
        ("/v1/embeddings", None, 405, "POST"),
        ("/v1/files", None, 404, "/v1/models"),
        ("/v1/models/other", None, 404, EMBEDDER),
        ("/v1/models/caf%E9", None, 404, "caf\\xe9"),
        ("/v1/completions", {"prompt": "a", "logprobs": 0}, 400, "logprobs"),
        ("/v1/completions", {"prompt": "a", "n": 2}, 400, "or send 1"),
        ("/v1/completions", {"prompt": "a", "temperature": 2.5}, 400, "from 0 to 2"),
        ("/v1/completions", {"prompt": "a", "seed": 1e30}, 400, "seed"),
        ("/v1/completions", {"prompt": "a", "stop": [""]}, 400, "stop string"),
        ("/v1/completions", {"prompt": ["a", TEXTS[3]], "stream": True}, 400, "input 1: it has"),
        ("/v1/completions", {"prompt": "a", "model": EMBEDDER}, 400, "not a causal"),
        ("/v1/chat/completions", {"messages": USER}, 400, "template"),
        ("/v1/chat/completions", {"messages": [{"role": "tool", "content": "a"}]}, 400, "messages[0].role"),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "type"),
        ("/v1/rerank", {"query": "a", "documents": ["b"], "model": CLASSIFIER}, 400, "not a reranker"),
        ("/v1/rerank", {"query": "a" * 40000, "documents": ["b"]}, 413, "query"),
        ("/embed", {"inputs": "a", "truncation_direction": "left"}, 422, "truncation_direction"),
        ("/embed", {"inputs": "a", "prompt_name": "other"}, 422, "no prompt named"),
        ("/embed", {"inputs": []}, 400, "is empty"),
        ("/predict", {"inputs": ["a", "b", "c"]}, 422, "list of lists"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_its_cause(server, path, body, status, words):
    reply = server.ask(path, body)
    error = reply.json["error"]
    assert reply.status == status
    assert words in (error["message"] if path.startswith("/v1") else error)


def test_ids_with_the_option_and_a_choice_of_models():
    (row,) = command_line("tokenize", "-m", EMBEDDER, lines=["the sea"])
    with serve("-m", EMBEDDER, "-m", "random:", "--tokens") as server:
        assert bits(server.post("/embed", inputs=row["tokens"], model=EMBEDDER)) == bits(vectors(["the sea"]))
        assert server.ask("/embed", {"inputs": [[1], [99999]], "model": EMBEDDER}).status == 422
        assert "name one" in server.ask("/v1/embeddings", {"input": "a"}).json["error"]["message"]
        assert server.ask("/v1/completions", {"prompt": "a"}).status == 404


def test_under_load_each_request_gets_its_own_bits_or_its_own_error(server):
    texts = [f"{'a star ' * (i % 7)}{'sea ' * (i % 5)}night" for i in range(35)]
    expected = {None: vectors(texts), 3: vectors(texts, "--dimensions", "3")}
    options = ("--temperature", "1", "--seed", "1", "--max-new-tokens", "16", "--input", "-")
    continued = command_line("generate", "-m", GENERATOR, *options, lines=[text[:30] for text in texts])

    def one(seed):
        draw = random.Random(seed)
        chosen, dimensions = draw.sample(range(35), draw.randint(1, 9)), draw.choice([None, 3])
        body = {"inputs": [texts[i] for i in chosen], "dimensions": dimensions, "truncate": False}
        if seed % 5 == 0:
            reply = server.ask("/embed", body | {"inputs": [*body["inputs"], TEXTS[3]]})
            assert reply.json["error"].startswith(f"input {len(chosen)}: ")
        elif seed % 5 == 1:
            reply = server.post("/v1/completions", prompt=[texts[i][:30] for i in chosen], seed=1)
            assert [choice["text"] for choice in reply["choices"]] == [continued[i]["text"] for i in chosen]
        else:
            assert bits(server.post("/embed", **body)) == bits([expected[dimensions][i] for i in chosen])

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(one, range(600)))


def test_an_encoder_decoder_keeps_its_own_settings():
    case = json.loads((FIXTURES.parent / "encoder-decoders/cases.json").read_text())["nllb-languages"]
    request = {"prompt": case["inputs"], "source_language": case["source"], "target_language": case["target"]}
    with serve("-m", str(FIXTURES.parent / "encoder-decoders/nllb-languages"), "--precision", "f32") as server:
        choices = server.post("/v1/completions", **request)["choices"]
        assert [choice["text"] for choice in choices] == case["texts"]
        assert server.ask("/v1/completions", request | {"beams": 2, "temperature": 1}).status == 400
