import pytest
from support import WRITER

import sextant


def test_stream_refuses_the_callbacks_that_it_would_not_call():
    with pytest.raises(TypeError, match="on_text"):
        next(sextant.Model(WRITER).stream("a cat", on_text=print))


def test_drafts_and_known_prefixes_change_no_text_and_can_be_turned_off():
    model, cold = sextant.Model(WRITER), sextant.Model(WRITER, prefix_cache_bytes=0)
    drafted, plain = list(model.stream("a cat ran")), list(cold.stream("a cat ran", draft=False))
    assert "".join(drafted) == "".join(plain)
    assert len(drafted) < len(plain)
    again, fresh = model.generate("a cat ran"), cold.generate("a cat ran", draft=False)
    assert again == fresh
    assert (again.cached_tokens, fresh.cached_tokens) == (again.prompt_tokens - 1, 0)


def test_a_stream_returns_its_result():
    model = sextant.Model(WRITER)
    stream = model.stream("a cat", temperature=2, max_new_tokens=1)
    text = next(stream)
    with pytest.raises(StopIteration) as end:
        next(stream)
    assert model.generate("a cat", temperature=2, max_new_tokens=1, seed=end.value.value.seed).text == text


def test_a_stream_keeps_its_result_for_a_loop():
    model = sextant.Model(WRITER)
    stream = model.stream("a cat", max_new_tokens=3)
    assert stream.result is None
    assert "".join(stream) == stream.result.text
    assert (list(stream), stream.result) == ([], model.generate("a cat", max_new_tokens=3))
    closed = model.stream("a cat")
    closed.close()
    assert (list(closed), closed.result) == ([], None)


def test_the_options_of_a_search_reach_the_engine():
    model = sextant.Model(WRITER)

    def tokens(**options):
        return model.generate("a cat", max_new_tokens=12, **options).tokens

    assert len(set(tokens(repetition_penalty=0.01))) < 12
    assert len(set(tokens(repetition_penalty=0.01, no_repeat_ngram_size=1))) == 12
    assert model.generate("cat", prefix="a ", max_new_tokens=12).tokens == tokens()
    with pytest.raises(ValueError, match="beam"):
        tokens(beams=2, temperature=1)
    for name in "length_penalty", "min_new_tokens", "source_language", "target_language", "long":
        with pytest.raises(ValueError, match=f"^{name} cannot be"):
            tokens(**{name: []})


def test_a_sample_reports_its_seed():
    model = sextant.Model(WRITER)
    first, second = (model.generate("a cat", temperature=2) for _ in range(2))
    assert first.tokens != second.tokens
    assert model.generate("a cat", temperature=2, seed=first.seed) == first
