import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import RANDOM, TEXTS, run_python

import sextant


class Sinusoids(sextant.Scheme):
    """Sines and cosines."""

    def __init__(self, options):
        self.base = options.number("base", 10000)

    def add(self, position, context):
        angles = position / self.base ** (np.arange(0, context.width, 2) / context.width)
        return np.stack([np.sin(angles), np.cos(angles)], axis=1).ravel()


class Normalized(sextant.Scheme):
    def add(self, position, context):
        return [(position + 1) / context.length] * context.width


class Rope(sextant.Scheme):
    def rotate(self, context):
        return sextant.Rotation(10000 ** -(np.arange(0, context.head_width, 2) / context.head_width))


class Alibi(sextant.Scheme):
    def bias(self, head, distance, context):
        return -abs(distance) * 2 ** (-8 * (head + 1) / context.heads)


class Shift(sextant.Scheme):
    def place(self, position, context):
        return position + 3


class PairAlibi(sextant.Scheme):
    def pair_bias(self, query, key, context):
        return -abs(key.position - query.position) * 2 ** (-8 * np.arange(1, context.heads + 1) / context.heads)


class PairMask(sextant.Scheme):
    def pair_bias(self, query, key, context):
        return 0 if abs(key.index - query.index) < 3 else -math.inf


class Sinks(sextant.Scheme):
    def visible_keys(self, query, context):
        return [range(-(10**30), 2), range(query.index - 2, query.index + 3)]


class Window(sextant.Scheme):
    def visible_keys(self, query, context):
        return range(query.index - 2, query.index + 3)


class Logn(sextant.Scheme):
    def position_gain(self, position, context):
        return np.float32(max(1, math.log2(position + 1))), [1] * context.head_width


class Rerope(sextant.Scheme):
    def __init__(self, options):
        self.window = options.count("window", 100)

    def far_positions(self, position, context):
        return sextant.FarPositions(self.window, key=0, behind=self.window, ahead=-self.window)


class Integer(sextant.Scheme):
    def add(self, position, context):
        return position


def spec_of(scheme):
    name = "python_" + scheme.__name__.lower()
    sextant.register_scheme(name, scheme)
    return name


@pytest.mark.parametrize(
    ("scheme", "spec", "built_in"),
    [
        (Sinusoids, "{}:base=50", "sinusoidal:base=50"),
        (Normalized, "{}", "normalized"),
        (Rope, "{}", "rope"),
        (Alibi, "{}", "alibi"),
        (Shift, "native+{}", "native+shift:by=3"),
        (Integer, "{}:scale=0.5", "integer:scale=0.5"),
        (PairAlibi, "{}", "alibi"),
        (PairMask, "{}", "sinks:first=0,window=3"),
        (Window, "{}", "sinks:first=0,window=3"),
        (Sinks, "{}", "sinks:first=2,window=3"),
        (Logn, "{}", "logn:original=2"),
        (Rerope, "rope+{}:window=2", "rope+rerope:window=2"),
    ],
)
def test_each_hook_gives_what_the_built_in_scheme_does(scheme, spec, built_in):
    ours, theirs, plain = (
        sextant.Model(RANDOM, positional=each, precision="f32").encode(TEXTS)
        for each in (spec.format(spec_of(scheme)), built_in, "none")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert np.abs(ours - plain).max() > 1e-3


def test_a_scheme_is_asked_once_for_each_table():
    asked = []

    class Counting(sextant.Scheme):
        def add(self, position, context):
            asked.append(position)
            return [position] * context.width

    model = sextant.Model(RANDOM, positional=spec_of(Counting))
    model.encode("a b c")
    before = len(asked)
    model.encode(["word " * length for length in range(1, 40)])
    assert len(asked) == before > 0


def test_an_angle_that_reads_the_length_gets_a_table_for_each():
    class Circle(sextant.Scheme):
        def rotate(self, context):
            return sextant.Rotation([1], "interleaved", 2, lambda position, pair: math.tau * position / context.length)

    model = sextant.Model(RANDOM, positional=spec_of(Circle))
    np.testing.assert_allclose(model.tables(4).cosines[:, 0], [2, 0, -2, 0], atol=1e-6)
    np.testing.assert_allclose(model.tables(2).cosines[:, 0], [2, -2], atol=1e-6)
    assert model.tables(2).pairing == "interleaved"


def test_a_scheme_sees_the_trained_length():
    class Trained(sextant.Scheme):
        def place(self, position, context):
            return context.trained_length

    assert sextant.Model(RANDOM + ",max_tokens=50", positional=spec_of(Trained)).tables(1).positions[0] == 50


def test_longest_and_stretch_set_the_limit():
    class Short(sextant.Scheme):
        def longest(self):
            return 10

    class Halving(sextant.Scheme):
        def place(self, position, context):
            return position / 2

        def stretch(self, positions):
            return 2 * positions

    assert sextant.Model(RANDOM, positional=spec_of(Short)).info.max_tokens == 10
    assert sextant.Model(RANDOM + ",max_tokens=50", positional="native+" + spec_of(Halving)).info.max_tokens == 100


@pytest.mark.parametrize(
    ("name", "method", "meant"),
    [
        ("rotation", lambda self, context: None, "rotate"),
        ("Bias", lambda self, head, distance, where: 0, "bias"),
        ("longets", lambda self: 5, "longest"),
        ("penalty", lambda self, head, distance, context: 0, "place or add"),
    ],
)
def test_a_misspelt_hook_is_refused(name, method, meant):
    base = type("Base", (sextant.Scheme,), {name: method})
    with pytest.raises(TypeError, match=f"Mine.{name} is not a hook.*name it {meant}"):
        sextant.register_scheme("misspelt", type("Mine", (base,), {"place": lambda self, position, context: 0}))


def test_a_helper_is_not_taken_for_a_misspelt_hook():
    class Helped(sextant.Scheme):
        def biases(self, context):
            return range(context.heads)

        def describe(self):
            return "for its author's own use"

        def bias(self, head, distance, context):
            return next(self.biases(context)[head] for _ in range(1))  # used only in nested code

    assert sextant.tables(spec_of(Helped), 1).biases[:, 0].tolist() == [0, 1, 2, 3]


def test_tables_without_a_model():
    tables = sextant.tables("binary:order=msb", 3, width=4, heads=1)
    assert (tables.added[2].tolist(), tables.biases) == ([0, 0, 1, 0], None)
    assert sextant.schemes()[spec_of(Sinusoids)] == "Sines and cosines."


def test_mistakes_in_a_scheme_reach_the_caller():
    class Narrow(sextant.Scheme):
        def add(self, position, context):
            return [1, 2]

    class Silent(sextant.Scheme):
        def bias(self, head, distance, context):
            pass

    class Late(sextant.Scheme):
        def __init__(self, options):
            self.options = options

        def place(self, position, context):
            return self.options.number("by", 0)

    class Failing(sextant.Scheme):
        def place(self, position, context):
            return 1 / (position - 100)

    for scheme, message in (Narrow, "2 numbers, but the width is 64"), (Silent, "not NoneType"), (Late, "__init__"):
        with pytest.raises(ValueError, match=message):
            sextant.Model(RANDOM, positional=spec_of(scheme))
    with pytest.raises(ZeroDivisionError):
        sextant.Model(RANDOM, positional=spec_of(Failing)).encode("word " * 200)
    with pytest.raises(ValueError, match="bsae"):
        sextant.Model(RANDOM, positional=spec_of(Sinusoids) + ":bsae=3")
    with pytest.raises(ValueError, match="rope"):
        sextant.register_scheme("rope", Rope)


@pytest.mark.parametrize(
    ("hook", "answer", "message"),
    [
        ("pair_bias", [1, 2], "2 numbers, but the number of heads is 4"),
        ("pair_bias", None, "pair_bias must give a number or"),
        ("pair_bias", -math.inf, "sees no key"),
        ("visible_keys", None, "a range or a list of ranges"),
        ("visible_keys", range(0, 8, 2), "a step of 1"),
        ("visible_keys", [0, 1], "ranges"),
        ("visible_keys", [], "sees no key"),
        ("position_gain", 2, "two gains"),
        ("position_gain", (1, [1, 2]), "the head width is 16"),
        ("far_positions", 3, "sextant.FarPositions"),
        ("far_positions", sextant.FarPositions(1.5, 0, 0, 0), "whole numbers"),
        ("relative_vectors", np.ones((3, 16)), "sextant.RelativeVectors"),
        ("relative_vectors", sextant.RelativeVectors(np.ones((4, 16))), r"2n \+ 1"),
    ],
)
def test_a_wrong_answer_is_refused(hook, answer, message):
    scheme = type("Wrong", (sextant.Scheme,), {hook: lambda *_: answer})
    with pytest.raises(ValueError, match=message):
        sextant.Model("random:", positional="rope+" + spec_of(scheme)).forward([1, 2, 3, 4])


def test_tables_hold_every_kind():
    class Vectors(sextant.Scheme):
        def relative_vectors(self, farthest, context):
            return sextant.RelativeVectors(key=np.arange(6).reshape(2, 3).T + context.draw)

    spec = f"rope+rerope:window=2+sinks:first=1,window=1+logn:original=2+{spec_of(Vectors)}"
    tables = sextant.tables(spec, 4, width=2, heads=1, draw=10)
    assert tables.keys[3].tolist() == [[0, 1], [3, 4]]
    assert (tables.query_gains[3].tolist(), tables.key_gains) == ([2, 2], None)
    assert tables.far[3].tolist() == [2, 0, 2, -2]
    np.testing.assert_allclose(tables.far_cosines[:, 3, 0], np.cos([0, 2, -2]), atol=1e-6)
    np.testing.assert_allclose(tables.far_sines[:, 3, 0], np.sin([0, 2, -2]), atol=1e-6)
    assert (tables.query_vectors, tables.key_vectors.tolist()) == (None, [[10, 13], [11, 14], [12, 15]])
    assert tables.random
    assert not sextant.tables("rope", 4).random


def test_a_scheme_reads_the_axes():
    class Crossed(sextant.Scheme):
        def rotate(self, context):
            return sextant.Rotation([1, 1], axes=np.array([1, 0]))

        def pair_bias(self, query, key, context):
            return key.axes[-1] - query.axes[0]

    tables = sextant.tables(spec_of(Crossed), 2, positions=[[1, 2], [3, 5]])
    np.testing.assert_allclose(tables.sines, np.sin([[2, 1], [5, 3]]), atol=1e-6)
    assert tables.biases[3].tolist() == [[1, 4], [-1, 2]]


def test_a_spec_splits_into_terms():
    assert sextant.split_spec("rope:base=1e+6 + mine:layers=1", 2) == [
        ("rope", {"base": "1e+6"}, [True, True], "rope:base=1e+6"),
        ("mine", {}, [False, True], "mine:layers=1"),
    ]


def test_threads_that_need_new_tables_do_not_deadlock():
    model = sextant.Model(RANDOM, positional=spec_of(Normalized))
    texts = ["word " * length for length in range(1, 80)]
    with ThreadPoolExecutor(8) as threads:
        vectors = list(threads.map(model.encode, texts))
    np.testing.assert_array_equal(vectors, sextant.Model(RANDOM, positional="normalized").encode(texts))


def test_python_exits_cleanly_with_a_scheme_in_use():
    code = """
        import sextant
        class Shift(sextant.Scheme):
            def place(self, position, context): return position + 1
        sextant.register_scheme("mine", Shift)
        model = sextant.Model(RANDOM, positional="mine")
        print(model.tables(2).positions)
    """
    assert run_python(code) == "[1. 2.]"
