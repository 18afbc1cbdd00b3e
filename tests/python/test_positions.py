import numpy as np
import pytest
from support import MODELS

import sextant

IDS = [5, 9, 3, 7, 11, 4]
HALVED = np.arange(len(IDS)) / 2


def load(folder, positional="native"):
    return sextant.Model(MODELS / folder, positional=positional, precision="f32")


@pytest.mark.parametrize(
    ("folder", "call"),
    [
        ("bert", "encode"),
        ("bert", "forward"),
        ("bert", "attention"),
        ("bert-reranker", "classify"),
        ("llama", "perplexity"),
    ],
)
def test_positions_give_what_a_map_does(folder, call):
    plain, mapped = (getattr(load(folder, spec), call) for spec in ("native", "native+interpolate:factor=2"))
    np.testing.assert_allclose(plain(IDS, positions=HALVED), mapped(IDS), rtol=1e-5, atol=1e-6)
    assert np.abs(plain(IDS) - mapped(IDS)).max() > 1e-4


def test_generation_counts_on_from_the_last():
    model, options = load("gpt2"), {"max_new_tokens": 8, "ignore_end_tokens": True}
    expected = load("gpt2", "native+shift:by=9").generate(IDS, **options)
    moved, usual = model.generate([IDS, IDS], positions=[range(9, 15), None], **options)
    assert moved == expected != usual == model.generate(IDS, **options)
    assert "".join(model.stream(IDS, positions=range(9, 15), **options)) == expected.text


def test_each_form_of_positions_gives_the_same():
    model, spread = load("bert"), np.arange(12)[::2]
    expected = model.encode(IDS, positions=[0, 2, 4, 6, 8, 10])
    for form in spread, spread[:, None], spread.astype(np.float16), spread.astype(">u2"), range(0, 12, 2):
        np.testing.assert_array_equal(model.encode(IDS, positions=form), expected)
    np.testing.assert_array_equal(model.encode(np.array([IDS, IDS]), positions=np.stack([spread] * 2))[1], expected)
    assert model.tables(6, positions=spread).positions.tolist() == spread.tolist()


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([0, 1], "2 positions for 6 tokens"),
        ([], "must be numbers"),
        (3, "must be numbers"),
        (list("012345"), "must be numbers"),
        ([0, 1, 2, 3, 4, None], "must be numbers"),
        (np.zeros((6, 1, 1)), "must be numbers"),
        ([[0, 1]] * 5 + [[0]], "as many axes|must be numbers"),
        ([0, 1, 2, 3, 4, np.nan], "nan"),
        (np.zeros((6, 2)), "2 axes"),
    ],
)
def test_bad_positions_name_their_input(positions, message):
    with pytest.raises(sextant.InputError, match=message) as caught:
        load("bert").encode([IDS, IDS], positions=[None, positions])
    assert caught.value.index == 1


def test_each_input_needs_an_entry():
    with pytest.raises(ValueError, match="each of the 2 inputs"):
        load("bert").encode([IDS, IDS], positions=HALVED)
