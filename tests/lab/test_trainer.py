import json

import numpy as np
import pytest
import torch
from sextant_lab.engine import Engine
from sextant_lab.model import Model
from sextant_lab.parametric import Parametric
from sextant_lab.program import LabError
from sextant_lab.tasks import DrawnTask, Recipe, TextTask

import sextant


class Frequencies(Parametric, name="frequencies", kind="rotate"):
    def __init__(self, geometry):
        super().__init__(geometry)
        self.values = torch.nn.Parameter(torch.rand(geometry.head_width // 2 - 1))

    def table(self):
        return self.values


class MisStored(Parametric, name="mis-stored", kind="add"):
    def table(self):
        return torch.randn(self.geometry.reach, self.geometry.width)


def random_table(name, kind, shape):
    """Registers a scheme whose table is its parameters."""

    class Table(Parametric, name=name, kind=kind):
        def __init__(self, geometry):
            super().__init__(geometry)
            self.values = torch.nn.Parameter(torch.randn(shape))

        def table(self):
            return self.values

    return name


class OwnScale(Parametric, name="own-scale", kind="add"):
    def __init__(self, geometry, scale=1):
        super().__init__(geometry)
        self.rows = torch.nn.Parameter(torch.full((geometry.reach, geometry.width), float(scale**2)))

    def table(self):
        return self.rows


KINDS = [
    "frequencies",
    random_table("pairs", "bias", (2, 32, 32)),
    random_table("query-gains", "query_gains", (32, 8)),
    random_table("key-gains", "key_gains", (32, 8)),
    random_table("query-vectors", "query_vectors", (5, 16)),
    random_table("key-vectors", "key_vectors", (7, 8)),
]
TOGETHER = [
    "frequencies:scale=2+self_extend:group=2,window=3",
    "xpos:span=8+rerope:window=3+query-gains+key-gains+shaw+key-vectors:scale=2+kerple+sinks:first=1,window=9",
    "query-vectors+pairs:scale=0.5,layers=1+interpolate:factor=1.5",
]

# A scheme that is not named here is tried with no options, so a new one is covered as soon as it is registered.
USES = {
    "shift": ["sinusoidal+shift:by=1e+1", "learned+shift:by=2"],
    "interpolate": ["learned+t5+interpolate:factor=2.5"],
    "group": ["alibi+t5+group:size=3"],
    "wrap": ["binary+wrap:every=3"],
    "table": [],  # these need a file, and have a test of their own
    "deberta": [],
    "rope": [
        "rope",
        "rope:scaling=yarn,factor=4,pairing=interleaved,fraction=0.5",
        "rope:scaling=dynamic,factor=2",
        "rope:layers=0+alibi:layers=1",
    ],
    "t5": ["t5", "t5:buckets=8,max_distance=12,scale=0.5,layers=1"],
    "shaw": ["shaw", "shaw:max_distance=5,scale=2+interpolate:factor=1.5"],
    "kerple": ["kerple:layers=0+kerple:form=power,r1=0.1/0.3,r2=2,layers=1+interpolate:factor=1.5"],
    "fire": ["fire", "fire:units=5,c=2,threshold=2.5,scale=3+shift:by=0.5"],
    "sinks": ["sinks:first=1,window=2", "alibi+sinks:first=0,window=3"],
    "self_extend": ["rope+self_extend:group=3,window=2"],
    "rerope": ["rope:pairing=interleaved,fraction=0.5+rerope:window=2,factor=3"],
    "randomized": ["rope+randomized", "learned+t5+randomized:seed=3"],
}
SPECS = [spec for row in Engine().rows("positions") for spec in USES.get(row["name"], [row["name"]])]


def recipe(task, causal):
    return Recipe(task, length=4, steps=10, batch=8, learning_rate=0.03, width=16, heads=2, layers=2, causal=causal)


@pytest.fixture(scope="module")
def tasks(text_file):
    made = {
        "classifier": DrawnTask(recipe("next", causal=False)),
        "causal classifier": DrawnTask(recipe("first", causal=True)),
        "answerer": DrawnTask(recipe("add", causal=True)),
        "language model": TextTask(recipe("text", causal=True), text_file),
    }
    return {name: (task, list(task.batches(0))) for name, task in made.items()}


@pytest.mark.parametrize(
    ("head", "spec", "half"),
    [(head, spec, False) for head in ("classifier", "language model") for spec in SPECS + KINDS + TOGETHER]
    + [
        ("causal classifier", "rope", False),
        ("answerer", "t5", False),
        ("classifier", "learned+t5+shaw+kerple+fire", True),
    ],
)
def test_the_engine_reproduces_the_logits(tasks, tmp_path, head, spec, half):
    task, batches = tasks[head]
    model = Model(task, spec, 0)
    model.fit(batches)
    model.save(tmp_path, half)
    assert model.gap_to_engine(tmp_path, [4, 29]) < 1e-4


def test_a_checkpoint_with_the_wrong_scheme_is_noticed(tasks, tmp_path):
    task, _ = tasks["language model"]
    Model(task, "rope:pairing=interleaved", 0).save(tmp_path)
    assert Model(task, "rope", 0).gap_to_engine(tmp_path, [4, 29]) > 1e-2


@pytest.mark.parametrize(
    ("term", "shape"),
    [
        ("table:kind=bias,", (2, 21)),
        ("shaw:scale=2,layers=1,", (5, 8)),
        ("fire:threshold=3,", (6, 4)),
        ("deberta:", (2, 2, 4, 16)),
    ],
)
def test_a_table_from_a_file_goes_into_the_checkpoint(tasks, tmp_path, term, shape):
    file = tmp_path / "mine.npy"
    np.save(file, np.random.default_rng(0).normal(size=shape))
    model = Model(tasks["classifier"][0], f"sine+{term}file={file}", 0)
    model.save(tmp_path)
    model.encoding(11)
    file.unlink()
    assert model.gap_to_engine(tmp_path, [11]) < 1e-4


def test_every_scheme_starts_from_the_same_weights(tasks):
    def weights(spec, seed):
        return torch.nn.utils.parameters_to_vector(Model(tasks["classifier"][0], spec, seed).network.parameters())

    assert torch.equal(weights("none", 0), weights("learned+t5", 0))
    assert not torch.equal(weights("none", 0), weights("none", 1))


@pytest.mark.parametrize("spec", ["learned", "t5", "shaw", "kerple", "kerple:form=power", "fire", *KINDS])
def test_a_scheme_s_parameters_get_a_gradient(tasks, spec):
    task, batches = tasks["classifier"]
    model = Model(task, spec, 0)
    model(batches[0][0]).square().sum().backward()
    assert {bool(each.grad.any() and each.grad.isfinite().all()) for each in model.encoding.parameters()} == {True}


@pytest.mark.parametrize("spec", ["kerple", "kerple:form=power"])
def test_kerple_starts_as_the_engine_s(tasks, spec):
    ours = Model(tasks["classifier"][0], spec, 0).encoding(5)[0].bias
    torch.testing.assert_close(ours[:, 0], torch.tensor(sextant.tables(spec, 5, heads=2).biases[:, 4:]))


def test_a_constructor_that_takes_scale_gets_it(tasks):
    encoding = Model(tasks["classifier"][0], "own-scale:scale=3", 0).encoding
    assert (encoding(4)[0].added.unique().tolist(), encoding.stored().spec) == ([9], "table:array=own-scale,kind=add")


def test_the_tables_of_every_length_are_not_all_kept(tasks, monkeypatch):
    monkeypatch.setattr("sextant_lab.encoding.MOST_KEPT_PAIRS", 1000)
    encoding = Model(tasks["classifier"][0], "alibi", 0).encoding
    assert [encoding(length)[1].bias.shape[-1] for length in range(20, 30)] == list(range(20, 30))
    assert {length for length, _ in encoding.kept} == {2, 20, 21}


def test_each_batch_has_its_own_draw(tasks):
    task, batches = tasks["classifier"]
    drawn = []
    for seed in 0, 1:
        model = Model(task, "rope+randomized:range=1000", seed)
        model.network.register_forward_pre_hook(lambda _, given: drawn.append([each.positions for each in given[1]]))
        model.fit(batches)
    assert all(torch.equal(first, second) for first, second in drawn)
    assert len({tuple(first.tolist()) for first, _ in drawn}) == 2 * len(batches)


def test_a_model_does_not_depend_on_what_else_was_trained(runs, quick_train, tmp_path):
    quick_train(tmp_path, "-p", "learned", "--task", "next")
    alone = (tmp_path / "next/learned-seed0/model.safetensors").read_bytes()
    assert alone == (runs / "next/learned-seed0/model.safetensors").read_bytes()
    assert alone != (runs / "next/learned-seed1/model.safetensors").read_bytes()


def test_a_token_of_the_text_task_is_its_byte(runs, engine):
    text = "".join(map(chr, range(0x250))) + "北京 😀"
    options = ["--model", runs / "text/rope-seed0", "--format", "jsonl", "--json"]
    assert engine.rows("tokenize", *options, text=json.dumps({"text": text}))[0]["tokens"] == list(text.encode())


def test_held_out_text_is_never_trained_on(text_file):
    task = TextTask(recipe("text", causal=True), text_file)
    text, held_out = text_file.read_text(), task.files["held-out.txt"]
    judged = text[-2 * len(held_out) : -len(held_out)].encode()
    assert held_out
    assert bytes(task.data) + judged + held_out.encode() == text_file.read_bytes()
    assert judged.startswith(bytes(task.validation[0][0].flatten().tolist()))


def test_a_text_saved_on_windows_gives_the_same_model(runs, quick_train, text_file, tmp_path):
    file = tmp_path / "windows.TXT"
    file.write_bytes(b"\xef\xbb\xbf" + text_file.read_bytes().replace(b"\n", b"\r\n"))
    quick_train(tmp_path, "-p", "rope", "--text", file)
    for name in ("model.safetensors", "config.json", "held-out.txt"):
        assert (tmp_path / "text/rope-seed0" / name).read_bytes() == (runs / "text/rope-seed0" / name).read_bytes()


@pytest.mark.parametrize(
    ("content", "message"), [(b"too short", "has 9 characters"), (b"one\ncaf\xe9", "line 2: the text is not UTF-8")]
)
def test_a_bad_text_is_refused(quick_train, tmp_path, content, message):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(LabError, match=message):
        quick_train(tmp_path, "--text", tmp_path / "bad.txt")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ropes", 'there is no scheme "ropes"'),
        ("t5:colour=3", "colour"),
        ("t5:buckets=many", "key=number"),
        ("learned+shift:by=1000", "learned"),
        ("rope:base", "expected key=value"),
        ("shaw:max_distance=0", "max_distance must be"),
        ("shaw+shaw", "only one shaw"),
        ("kerple:r1=1/2/3", "r1 must be"),
        ("kerple:form=cubic", "log or power"),
        ("fire:c=0", "c must be"),
        ("query-gains:scale=2", "scale"),
        ("frequencies+rope", "two rotations"),
        ("mis-stored", "the engine's logits differ"),
    ],
)
def test_a_bad_spec_is_refused_before_any_training(quick_train, tmp_path, spec, message):
    with pytest.raises(LabError, match=message):
        quick_train(tmp_path, "--task", "next", "--length=4", "-p", "none", "-p", spec)
    assert not list(tmp_path.iterdir())


def test_a_model_is_replaced_only_on_request_and_by_a_whole_one(quick_train, tmp_path):
    options = ["--task", "next", "-p", "none"]
    weights = quick_train(tmp_path, *options) / "next/none-seed0/model.safetensors"
    before = weights.read_bytes()
    with pytest.raises(LabError, match="--overwrite"):
        quick_train(tmp_path, *options, "--batch", 3)
    with pytest.raises(LabError, match="lower --learning-rate"):
        quick_train(tmp_path, *options, "--overwrite", "--learning-rate", 1e30)
    assert weights.read_bytes() == before
    quick_train(tmp_path, *options, "--overwrite", "--batch", 3)
    assert weights.read_bytes() != before


def test_overwriting_a_model_leaves_the_user_s_files_beside_it(quick_train, tmp_path):
    options = ["--task", "next", "-p", "none"]
    notes = quick_train(tmp_path, *options) / "next/none-seed0/notes.txt"
    notes.write_text("mine")
    quick_train(tmp_path, *options, "--overwrite")
    assert notes.read_text() == "mine"
