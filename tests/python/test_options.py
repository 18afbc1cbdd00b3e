"""What a program asks for is applied, or refused by name."""

import warnings

import numpy as np
import pytest
from support import MODELS, WRITER

import sextant


def test_a_lone_tuple_of_two_texts_is_not_guessed_at():
    model = sextant.Model(MODELS / "bert-reranker")
    for call in (model.classify, lambda inputs: model.forward(inputs, logits=True)):
        with pytest.raises(ValueError, match=r"\[\(a, b\)\].*\[a, b\]"):
            call(("query", "passage"))
    assert model.classify([("query", "passage")]).shape == (1, 1)
    assert model.classify(["query", "passage"]).shape == (2, 1)


@pytest.mark.parametrize("name", ["max_tokens", "default_prompt", "precision", "info"])
def test_what_would_have_no_effect_cannot_be_assigned(model, name):
    with pytest.raises(AttributeError, match=name):
        setattr(model, name, 16)
    with pytest.raises(TypeError):
        model.info.prompts["query"] = "other: "


def test_a_subclass_keeps_attributes_of_its_own():
    class Counting(sextant.Model):
        pass

    model = Counting(WRITER)
    model.calls = 0
    model.max_seq_length = 16
    assert (model.calls, model.info.max_tokens) == (0, 16)


def test_each_line_that_truncates_is_warned():
    model = sextant.Model(WRITER, max_tokens=4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        model.encode_query("a b c d e f")
        model.encode_document("a b c d e f")
        model.encode_document("a b c d e f")
    assert [warning.filename for warning in caught] == [__file__] * 3


def test_none_is_every_options_default():
    model = sextant.Model(WRITER, positional=None, precision=None, offline=None)
    names = ["max_new_tokens", "temperature", "top_k", "top_p", "repetition_penalty", "seed", "stop"]
    assert model.generate("a cat", **dict.fromkeys(names)) == model.generate("a cat")
    np.testing.assert_array_equal(model.forward("a cat", long=None, logits=None), model.forward("a cat"))


@pytest.mark.parametrize("options", [{"seed": -1}, {"top_k": "5"}, {"stop": [1]}, {"max_new_tokens": 2**40}])
def test_a_value_of_the_wrong_kind_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} cannot be"):
        sextant.Model(WRITER).generate("a cat", **options)
