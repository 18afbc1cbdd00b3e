import ast
import json
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from support import MODELS, RANDOM, TEXTS, run_python

import sextant

COMMAND = Path(sys.executable).with_name("sextant")


def test_vectors_equal_the_commands(model):
    rows = subprocess.check_output([COMMAND, "embed", "-m", RANDOM], input="\n".join(TEXTS), text=True).splitlines()
    np.testing.assert_array_equal(model.encode(TEXTS), np.float32([json.loads(row)["embedding"] for row in rows]))


def test_the_command_has_the_labs_models_and_its_exit_status():
    rows = subprocess.check_output([COMMAND, "order", "--json"], text=True)
    answers = {row["positional"]: row["who_is_behind"] for row in map(json.loads, rows.splitlines())}
    assert answers["sinusoidal"] == ["cat", "mouse"]
    assert subprocess.run([COMMAND, "embed", "--no-such-option"], capture_output=True).returncode == 2


@pytest.mark.parametrize("container", [tuple, iter, np.array, lambda texts: pyarrow.chunked_array([texts])])
def test_any_sequence_of_texts(model, container):
    np.testing.assert_array_equal(model.encode(container(TEXTS)), model.encode(TEXTS))


def test_shapes(model):
    ids = model.tokenize("a cat ran")
    for single in ids, np.array(ids), list(np.array(ids)):
        np.testing.assert_array_equal(model.encode(single), model.encode("a cat ran"))
    assert model.encode("a cat ran").shape == (64,)
    assert model.encode(np.array([ids, ids])).shape == (2, 64)
    assert model.encode([]).shape == (0, 64)
    assert model.forward([]) == []
    assert [states.shape for states in model.forward([ids, [], [5]])] == [(len(ids), 64), (0, 64), (1, 64)]
    weights = sextant.Model(RANDOM, precision="f32").attention(ids)
    assert weights.shape == (2, 4, len(ids), len(ids))
    np.testing.assert_allclose(weights.sum(axis=-1), 1, atol=1e-5)


def test_a_result_outlives_its_model_and_can_be_written(model):
    vectors = sextant.Model(RANDOM).encode(TEXTS)
    vectors *= 2
    np.testing.assert_array_equal(vectors, 2 * model.encode(TEXTS))


@pytest.mark.parametrize("bad", [None, float("nan"), 7, b"bytes", "\ud800", [1.5], [2**40], [10**6], ["1", "2", "3"]])
def test_a_bad_input_is_named(model, bad):
    with pytest.raises(sextant.InputError, match=r"^input 1: ") as caught:
        model.encode(["fine", bad])
    assert pickle.loads(pickle.dumps(caught.value)).index == 1


@pytest.mark.parametrize("bad", [None, b"bytes", {"text": "a"}, {"a", "b"}])
def test_collections_that_would_mislead_are_refused(model, bad):
    with pytest.raises(ValueError, match=type(bad).__name__):
        model.encode(bad)


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ValueError, {"device": "cuda"}),
        (ValueError, {"precision": "int4"}),
        (ValueError, {"output_value": None}),
        (ValueError, {"truncate_dim": 0}),
        (TypeError, {"normalise": True}),
    ],
)
def test_other_arguments_are_refused_by_name(model, error, options):
    with pytest.raises(error, match=next(iter(options))):
        model.encode(TEXTS, **options)


def test_errors_are_value_errors_and_os_errors(tmp_path):
    for option in "positional", "precision", "pooling":
        with pytest.raises(ValueError, match="nonsense"):
            sextant.Model(RANDOM, **{option: "nonsense"})
    folder = tmp_path / "caf\udce9"  # not UTF-8
    folder.mkdir()
    (folder / "config.json").write_text("{")
    with pytest.raises(OSError, match=r"config\.json"):
        sextant.Model(folder)


def test_truncation_is_never_silent():
    model = sextant.Model(RANDOM, max_tokens=8)
    texts = ["short", "word " * 20]
    with pytest.warns(sextant.TruncationWarning):
        model.encode(texts)
    with pytest.raises(sextant.InputError, match="input 1"):
        model.encode(texts, long="error")
    cuts = []
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.encode(texts, long="chunk")
        model.forward(texts, on_truncate=cuts.append)
    assert cuts == [sextant.Truncation(input=1, kept=8, dropped=len(model.tokenize(texts[1])) - 8)]


def test_progress_is_shown_only_when_asked(model, capfd):
    model.encode(TEXTS)
    assert capfd.readouterr() == ("", "")
    model.encode(TEXTS, show_progress_bar=True)
    assert capfd.readouterr().err.endswith("3/3\n")


def test_an_exception_from_a_callback_cancels_the_call(model):
    seen = []

    def give_up(done, total):
        seen.append(done)
        raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        model.encode(["word " * 100] * 2000, progress=give_up)
    assert len(seen) == 1
    assert seen[0] < 2000


def test_a_callback_may_call_the_model():
    model, inner = sextant.Model(RANDOM, threads=1), []
    model.encode(["word " * 100] * 20, progress=lambda done, total: inner.append(model.encode("a cat")))
    np.testing.assert_array_equal(inner[0], model.encode("a cat"))


def test_a_tagger_gives_each_input_a_row_for_every_token(tmp_path):
    folder = shutil.copytree(MODELS / "bert-reranker", tmp_path / "tagger")
    config = folder / "config.json"
    config.write_text(config.read_text().replace("ForSequenceClassification", "ForTokenClassification"))
    model, inputs = sextant.Model(folder), [[1, 2, 3], [4, 5]]
    together = model.forward(inputs, logits=True)
    assert [rows.shape for rows in together] == [(3, 1), (2, 1)]
    for ids, rows in zip(inputs, together, strict=True):
        np.testing.assert_array_equal(rows, model.forward(ids, logits=True))
    with pytest.raises(ValueError, match=r"labels tokens.*entities"):
        model.classify(inputs)


def test_ctrl_c_ends_a_long_call():
    code = """
        import os, signal, threading, sextant
        model = sextant.Model("random:layers=24,width=256,heads=4")
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()  # runs only if the GIL is released
        try:
            model.encode([[5] * 2000] * 3000)  # far longer than run_python waits
        except KeyboardInterrupt:
            print(model.encode("still works").shape)
    """
    assert run_python(code) == "(256,)"


def test_a_model_pickles_as_its_name_and_options():
    model = sextant.Model(RANDOM, positional="rope", precision="f32", threads=1, max_tokens=9, pooling="max")
    pickled = pickle.dumps(model)
    assert len(pickled) < 400
    copy = pickle.loads(pickled)
    assert (copy.info.threads, copy.info.precision, copy.fingerprint()) == (1, "f32", model.fingerprint())
    assert copy.fingerprint() != sextant.Model(RANDOM).fingerprint()
    np.testing.assert_array_equal(copy.encode("a cat"), model.encode("a cat"))


def test_a_pickle_refuses_other_weights(tmp_path):
    folder = shutil.copytree(MODELS / "bert", tmp_path / "model")
    pickled = pickle.dumps(sextant.Model(folder))
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(OSError, match="not the model that was pickled"):
        pickle.loads(pickled)


def test_the_stub_names_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse(Path(sextant.__file__).with_name("_core.pyi").read_text())
    declared = {node.name: node for node in stub.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert set(declared) == public(vars(sextant._core))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert public(member.name for member in node.body) == public(vars(getattr(sextant._core, name)))
