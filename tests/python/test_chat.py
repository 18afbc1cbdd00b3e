import datetime
import shutil

import pytest
from support import MODELS

import sextant

OPTIONS = {"max_new_tokens": 9, "temperature": 1, "seed": 2}


@pytest.fixture(scope="module")
def chatter(tmp_path_factory):
    folder = shutil.copytree(MODELS / "llama", tmp_path_factory.mktemp("chat") / "model")
    template = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}{{ strftime_now(clock) if clock }}"
    (folder / "chat_template.jinja").write_text(template)
    return sextant.Model(folder)


def test_chat_continues_the_templates_prompt(chatter):
    expected = chatter.generate("user:Hi;", **OPTIONS)
    assert expected.text
    assert chatter.chat("Hi", **OPTIONS) == expected
    assert chatter.chat([{"role": "user", "content": "Hi", "tool_calls": None}], **OPTIONS) == expected
    assert "".join(chatter.chat("Hi", stream=True, **OPTIONS)) == expected.text


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2025-07-26", "26 00"),
        (datetime.date(2025, 7, 26), "26 00"),
        (datetime.datetime(2025, 7, 26, 9, 0, 0, 5, datetime.timezone.utc), "26 09"),
    ],
)
def test_variables_and_the_date_reach_the_template(chatter, date, expected):
    assert chatter.chat_text("Hi", variables={"clock": "%d %H"}, date=date) == f"user:Hi;{expected}"


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "no messages"),
        ({"role": "user", "content": "a"}, "not dict"),
        (["a"], r"messages\[0\] must be a dict"),
        ([{"role": "user"}], "'content'"),
        ([{"role": "user", "content": "a", "name": "b"}], "'name'"),
        ("\ud800", r"messages\[0\].*UTF-8"),
    ],
)
def test_a_bad_conversation_is_refused_before_the_stream_is_read(chatter, messages, cause):
    with pytest.raises(ValueError, match=cause):
        chatter.chat(messages, stream=True)


def test_a_model_says_whether_it_has_a_template(chatter, model):
    assert (chatter.has_chat_template, model.has_chat_template) == (True, False)
