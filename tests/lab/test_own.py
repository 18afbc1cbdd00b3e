"""A user's own examples, and a user's own schemes in Python."""

import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from sextant_lab import LabError, compare, report, train
from sextant_lab.tasks import FileTask

import sextant

ROOT = Path(__file__).parents[2]


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return file


def read_rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    draw = random.Random(0)
    words = ["".join(draw.choices("abé 北", k=draw.randint(1, 9))) + "x" for _ in range(800)]
    rows = [{"prompt": word, "answer": word[: draw.choice([1, 1, 1, 1, 2]) + (word[0] == "a")]} for word in words]
    return write_rows(tmp_path_factory.mktemp("data") / "my task.jsonl", rows)


@pytest.fixture(scope="module")
def answering(prompts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    train(folder, data=prompts, positional="rope", length=10, steps=120, width=16, heads=2, scales=1)
    return folder / "data/rope-seed0"


def test_exact_match_is_that_of_greedy_generation(answering, prompts):
    examples = read_rows(prompts)
    model = sextant.Model(answering, precision="f32", max_tokens=20)
    replies = model.generate([row["prompt"] for row in examples], max_new_tokens=5)
    right = sum(str(reply) == row["answer"] for reply, row in zip(replies, examples, strict=True))
    rows = compare(answering, data=prompts, no_speed=True)
    assert sum(row["answers"] for row in rows) == len(examples)
    assert 0.2 * len(examples) < right == round(sum(row["accuracy"] * row["answers"] for row in rows)) < len(examples)


def test_what_is_tested_was_never_trained_on(answering, prompts):
    task, held_out = FileTask(prompts, 10, False), read_rows(answering / "held-out.jsonl")
    trained = {tuple(ids[: len(ids) - len(answer) + 1]) for ids, answer in task.training}
    short = [row for row in held_out if len(task.encode(row)[0]) <= 10]
    assert short
    assert not trained & {tuple(task.vocabulary.encode(row["prompt"])) for row in short}
    assert len(task.training) + sum(len(ids) for ids, _ in task.validation) + len(held_out) == 800
    rows = compare(answering, no_speed=True)
    assert sum(row["answers"] for row in rows if row["length"] > 10) == len(held_out) - len(short) > 0


def test_a_scheme_may_not_learn_where_an_answer_ends(quick_train, prompts, tmp_path):
    with pytest.raises(LabError, match="give away where an answer ends"):
        quick_train(tmp_path, "--data", prompts, "-p", "normalized")


def test_labelled_texts_get_the_engine_s_tokens_and_its_accuracy(quick_train, tmp_path):
    draw, words = random.Random(0), ["Good,", "bad!", "ΟΔΟΣ", "it's", "İz", "北京。", "$5", "a\u00a0b", "x" * 101]
    texts = [" ".join(draw.choices(words, k=3)) for _ in range(200)] + ["rare Good"]
    file = write_rows(tmp_path / "a.jsonl", [{"text": text, "label": int("Good" in text)} for text in texts])
    model = sextant.Model(quick_train(tmp_path, "--data", file, "-p", "rope") / "data/rope-seed0", max_tokens=16)
    assert model.tokenize(texts) == list(map(FileTask(file, 8, False).vocabulary.encode, texts))
    assert model.info.labels == ["0", "1"]
    [row] = compare(tmp_path, data=file, lengths=16, no_speed=True, precision="int8")
    assert row["accuracy"] == pytest.approx(np.mean(model.classify(texts).argmax(1) == ["Good" in it for it in texts]))
    assert row["chance"] == pytest.approx(np.mean(["Good" not in text for text in texts]))


def test_text_without_spaces_is_not_one_unknown_word(quick_train, tmp_path):
    draw = random.Random(0)
    texts = ["".join(draw.choices("猫犬がカไท้", k=6)) + " Wi2" for _ in range(60)]
    file = write_rows(tmp_path / "a.jsonl", [{"text": text, "label": "猫" in text} for text in texts])
    model = sextant.Model(quick_train(tmp_path, "--data", file, "-p", "rope") / "data/rope-seed0")
    ids = {word: index for index, word in enumerate(sorted([*"猫犬がカไท้", "wi2"]), 1)}
    expected = [[ids[word] for word in [*text[:6], "wi2"]] for text in texts]
    assert model.tokenize(texts) == list(map(FileTask(file, 8, False).vocabulary.encode, texts)) == expected


def test_names_are_spelt_although_one_has_a_space(tmp_path):
    names = [f"name{at}" for at in range(30)] + ["van Dam"]
    file = write_rows(tmp_path / "a.jsonl", [{"text": name, "label": len(name)} for name in names])
    assert FileTask(file, None, False).notes["tokens"] == "characters"


def test_a_whole_number_is_one_label_however_it_is_written(tmp_path):
    rows = [{"text": f"t{at}", "label": label} for at, label in enumerate([1, 1.0, 10.0, 1.5, "2.0"] * 4)]
    assert FileTask(write_rows(tmp_path / "a.jsonl", rows), None, False).labels == ["1", "1.5", "10", "2.0"]


def test_one_very_long_example_leaves_a_stored_table_its_rank(quick_train, prompts, tmp_path):
    sizes = [3, 12, 30, 30, 100]  # the tables reach 64
    file = write_rows(tmp_path / "a.jsonl", [{"prompt": "a" * size, "answer": "a"} for size in sizes])
    quick_train(tmp_path, "--data", prompts, "-p", "learned", "-p", "none", "--seeds=3")
    rows = compare(tmp_path, data=file, no_speed=True)
    assert all(row["rank"] for row in rows)
    for scheme, last in ("learned", 0), ("none", 1):
        own = [row for row in rows if row["positional"] == scheme]
        assert {row["length"]: row["answers"] for row in own} == {8: 1, 16: 1, 64: 2, 103: last}
        right = sum(row["accuracy"] * row["answers"] for row in own if row["length"] in (16, 64))
        assert own[0]["ranked_by"][0] == pytest.approx(right / 9)


def test_a_python_plugin_is_for_the_trainer(answering):
    with pytest.raises(LabError, match="only `sextant train` takes a plug-in in Python"):
        compare(answering, plugin=ROOT / "examples/own_task/offsets.py")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])  # Notepad's, and that of > in PowerShell
def test_a_file_saved_on_windows_gives_the_same_task(prompts, tmp_path, encoding):
    file = tmp_path / "WINDOWS.JSONL"
    file.write_bytes(prompts.read_text().replace("\n", "\r\n\r\n").rstrip().encode(encoding))
    assert FileTask(file, 10, False).notes == FileTask(prompts, 10, False).notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no example"),
        ('[{"text": "a", "label": 1}]', "line 1: JSON Lines has one whole object"),
        ('{"question": "a", "answer": "b"}', 'line 1: an example needs "prompt" and "answer"'),
        ('{"prompt": "a", "answer": "b"}\n{"prompt": "a"}', 'line 2.*"answer"'),
        ('{"text": " ", "label": 1}', 'line 1.*"text" is blank'),
        ('{"text": "a", "label": 1}\n{"text": "b", "label": 1}', "the same label"),
        ('{"prompt": "a", "answer": "b"}\n' * 50, "has 1 different examples"),
    ],
)
def test_a_bad_file_is_refused(quick_train, tmp_path, content, message):
    (tmp_path / "bad.jsonl").write_text(content)
    with pytest.raises(LabError, match=message):
        quick_train(tmp_path, "--data", tmp_path / "bad.jsonl")


@pytest.mark.parametrize("call", [train, compare, report])
def test_a_list_of_folders_is_refused(call):
    with pytest.raises(LabError, match=r"cannot be \['a', 'b'\]"):
        call(["a", "b"])


def test_a_missing_file_is_a_lab_error(tmp_path):
    with pytest.raises(LabError, match=r"missing\.txt"):
        train(tmp_path, text=tmp_path / "missing.txt")


HOOKS = {
    "place": lambda position, _: 3 * math.sqrt(position),
    "add": lambda position, context: np.sin(position * np.arange(context.width)),
    "rotate": lambda _: sextant.Rotation([0.9, 0.2], "interleaved", 1.5),
    "bias": lambda head, distance, context: math.cos(distance + head + context.layer),
    "pair_bias": lambda query, key, _: key.position / (1 + query.position),
    "visible_keys": lambda query, _: range(query.index // 3 * 3, query.index + 2),
    "position_gain": lambda position, _: (1 + position / 9, 2),
    "far_positions": lambda position, _: sextant.FarPositions(3, 0, 3, -3),
    "relative_vectors": lambda farthest, _: sextant.RelativeVectors(np.arange(40).reshape(5, 8) / 20),
}


@pytest.mark.parametrize("hook", HOOKS)
def test_a_python_scheme_is_saved_as_its_tables(quick_train, tmp_path, hook):
    sextant.register_scheme("own", type("Own", (sextant.Scheme,), {hook: staticmethod(HOOKS[hook])}))
    spec = "rope+own" if hook in ("place", "far_positions") else "own"
    folder = quick_train(tmp_path, "--task=next", "-p", spec) / f"next/{spec}-seed0"
    saved, live = (sextant.Model(folder, positional=it, precision="f32", max_tokens=64) for it in ("native", spec))
    assert "own" not in saved.info.positional
    ids = [at * at % 31 for at in range(64)]
    np.testing.assert_allclose(saved.forward(ids), live.forward(ids), atol=1e-4)
    assert all(row["loss"] for row in compare(folder, no_speed=True, examples=4))


def test_a_scheme_that_no_table_holds_keeps_its_name(quick_train, tmp_path, capsys):
    hooks = {"add": staticmethod(lambda position, context: position / context.length)}
    sextant.register_scheme("share", type("Share", (sextant.Scheme,), hooks))
    folder = quick_train(tmp_path, "--task=next", "-p", "share") / "next/share-seed0"
    assert "no table holds share" in capsys.readouterr().err
    assert sextant.Model(folder).info.positional == "share"


def test_the_guide_shows_the_example_as_it_is():
    assert (ROOT / "examples/own_task/offsets.py").read_text() in (ROOT / "docs/lab.md").read_text()
