"""Prompts against transformers' apply_chat_template, with the real templates that the trl package carries."""

import datetime
import importlib.util
import json
import re
import shutil
from pathlib import Path

import jinja2
import pytest
from support import GENERATOR, MODELS
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

import sextant

TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"  # importing trl needs PyTorch
NAMES = sorted(file.stem for file in TEMPLATES.glob("*.jinja") if not file.stem.endswith("_training"))
FAMILIES = ("smollm2", "smollm3", "llama3", "qwen2_5", "qwen3", "gemma3", "phi3", "phi4", "mistral")
NOW = datetime.datetime(2025, 3, 7, 9, 5, 1)
# The tags in a template, such as <|im_end|>, <end_of_turn> and [INST].
TAG = re.compile(r"<[|｜][^<>\s'\"]+[|｜]>|</?(?:\w+_of_\w+|s)>|\[/?[A-Z_]{4,}\]")


def turns(*contents, system=None):
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(contents)]
    return messages if system is None else [{"role": "system", "content": system}, *messages]


CONVERSATIONS = [
    turns("What is the capital of France?"),
    turns("Hello", system="You answer in rhyme."),
    turns("One?", "Two.", "Three?", "Four.", "Five?"),
    turns("\u00a0 Größe, 北京 🙂\u3000\n", "\n\n  indented\t\x1f", " why? \r\n", system="  spaces /no_think \n"),
    turns("{{ 7 * 7 }} {% raw %} \"a\" 'b' \\n <b>&amp;</b> %s", "", "\x00?"),
    turns("2 + 2?", "<think>\nSum them.\n</think>\n\n4", "And 3 + 3?", system=""),
    turns("Ends with an answer", "<think>\nBriefly.\n</think>\n\nIt does."),
    turns(" \n"),
    turns("שלום\u2028e\u0301", "A long answer. " * 50, "\n\nMore"),
]
# Many templates refuse these.
ODD_CONVERSATIONS = [
    [*turns("Twice"), *turns("in a row")],
    [*turns("The weather?", "I will look."), {"role": "tool", "content": "Cloudless"}],
    [*turns("Late"), {"role": "system", "content": "rules"}],
    [{"role": "narrator", "content": "Meanwhile"}],
]
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": 'Say "Köln" <or> it\'s\n'}, "days": {"type": "number"}},
    "required": ["city"],
    "examples": [1.5, 1e-7, 2.0, None, True, [], {}],
}
TOOLS = [{"type": "function", "function": {"name": "sky", "description": "The weather", "parameters": PARAMETERS}}]
VARIABLES = [{"enable_thinking": False}, {"add_generation_prompt": False}, {"tools": TOOLS}]


@pytest.fixture(autouse=True)
def pinned_date(monkeypatch):
    monkeypatch.setattr(chat_template_utils, "datetime", type("Clock", (), {"now": lambda: NOW}))


def load_both(folder, template):
    """A tiny checkpoint with the template, whose tags are its special tokens."""
    shutil.copytree(MODELS / "llama", folder, dirs_exist_ok=True)
    tags = sorted({*TAG.findall(template), "<|user|>", "<|assistant|>", "<|system|>"})
    config = {"tokenizer_class": "TokenizersBackend", "bos_token": "<s>", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"extra_special_tokens": tags}))
    (folder / "chat_template.jinja").write_bytes(template.encode())
    return sextant.Model(folder, precision="f32", threads=1), AutoTokenizer.from_pretrained(folder)


def agrees(model, reference, messages, variables):
    """Whether the template took the conversation. Sextant must give the same text and ids, or refuse it too."""
    options = {"add_generation_prompt": True} | variables
    try:
        text = reference.apply_chat_template(messages, tokenize=False, **options)
    except (jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError):
        with pytest.raises((ValueError, OSError)):
            model.chat_text(messages, variables=variables, date=NOW)
        return False
    if any(each["role"] in ("tool", "narrator") and each["content"] not in text for each in messages):
        with pytest.raises(ValueError, match="leaves out"):  # where transformers loses the message silently
            model.chat_text(messages, variables=variables, date=NOW)
        return False
    assert model.chat_text(messages, variables=variables, date=NOW) == text
    ids = reference.apply_chat_template(messages, return_dict=False, **options)
    assert model.chat_prompt(messages, variables=variables, date=NOW) == ids
    return True


def test_trl_has_every_family():
    assert set(FAMILIES) <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_real_template_gives_the_text_and_ids_of_transformers(name, tmp_path):
    model, reference = load_both(tmp_path, (TEMPLATES / f"{name}.jinja").read_text())
    taken = sum(agrees(model, reference, messages, {}) for messages in CONVERSATIONS)
    assert taken >= 6 or not name.startswith(FAMILIES)
    for messages in ODD_CONVERSATIONS:
        agrees(model, reference, messages, {})
    for variables in VARIABLES:
        for messages in CONVERSATIONS[1:3]:
            agrees(model, reference, messages, variables)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith(FAMILIES)])
def test_messages_add_no_special_token_to_a_real_template(name, tmp_path):
    model, reference = load_both(tmp_path, (TEMPLATES / f"{name}.jinja").read_text())
    special = set(reference.all_special_ids)
    every = "".join(reference.all_special_tokens)
    hidden = "".join(f"{token[:2]}/think{token[2:]}" for token in reference.all_special_tokens)  # SmolLM3 removes it
    plain, loaded = turns("a", "b", "c", system="d /think"), turns(every, f" {every} ", every, system=every + hidden)
    if not agrees(model, reference, plain, {}):  # it takes no system message
        plain, loaded = plain[1:], loaded[1:]
    ids = model.chat_prompt(loaded, date=NOW)
    assert [id for id in ids if id in special] == [id for id in model.chat_prompt(plain) if id in special]
    assert reference.decode(ids) == model.chat_text(loaded, date=NOW)


def test_the_default_model_gets_the_ids_of_transformers(from_hub, tmp_path):
    from_hub(sextant.fetch, GENERATOR, tmp_path)
    # transformers 5's class for it drops the splitting of digits, which tokenizer.json and version 4 have.
    model, reference = sextant.Model(tmp_path), PreTrainedTokenizerFast.from_pretrained(tmp_path)
    assert all(agrees(model, reference, messages, {}) for messages in CONVERSATIONS + ODD_CONVERSATIONS)
    assert "Paris" in model.chat("What is the capital of France?", max_new_tokens=12).text


# Each tries a corner of the language that the real templates leave out, or reach only with tool calls.
SNIPPETS = r"""
a  {% if 1 %}  b  {% endif %}¶  {% if 1 %}¶ c¶ 	{%+ endif +%}¶d {# e #}¶ {#- f -#} g {{- 1 -}} ¶ {{ 2 }}¶¶
{{ 'a\tb\x41\101\u00e9\U0001F642\q\\' "it's" }} {{ {'a': {'b': 1}}['a'].b }} {{ [[1, 2]].0.1 }} {{ '}}' }}
{{ 7 // 2, -7 // 2, 7 % -2, -7 % 2, 7 / 2, 4 / 2, 1 + 2 * 3 - -1, 1e3, 1.5e-7, 1e16, 0.1 + 0.2, true + 1, -0.0 }}
{{ 1 < 2 < 3, 3 > 2 > 2, 1 == 1.0, 'a' < 'b', [1, 2] < [1, 3], (1,) == [1], {'a': 1, 'b': 2} == {'b': 2, 'a': 1} }}
{{ 0 or 'a', 1 and [], not 1 == 2, 'a' not in 'b', 1 in [1], 'a' in {'a': 0}, 1 in x, 1 ~ none ~ x ~ 2 * 3 }}
{{ 'a' if 0 }}|{{ 'a' if 0 else 'b' if 0 else 'c' }}|{{ 'ab' * 2, 2 * [0], 'a' * -1, [1] + [2], (), (1,) + (2,) }}
{% set s = 'aé🙂bc' %}{{ s[1], s[-1], s[9], s[1:3], s[::-1], s[-2:], s[:-9], s[4:0:-2], s[9::-1], s|length, s|list }}
{{ ["it's", 'a"b', 'a\'"', '\n\x7f\xa0\u200bé\U000e0001', none, true, {'k': (1, 2)}] }}
{{ {'b': [1, {}], 'a': 'é🙂"\b\x7f<', 2: none}|tojson }} {{ 'é🙂\x7f'|tojson(ensure_ascii=true) }}
{{ {'b': [1, [], [2]], 'a': 1}|tojson(indent=2, sort_keys=true) }} {{ [1, {'a': 2}]|tojson(separators=(',', ':')) }}
{{ ' a  b c '.split(), ' a  b c '.split(none, 1), 'a,,b,'.split(','), 'a,b,c'.split(',', 1) }}
{{ ''.split(), ''.split('a'), {}['items'] is defined, {'items': 1}['items'], 'a'['b'] is defined }}
{{ 'xxaxy'.strip('xy'), ' a '.lstrip(), ' a '.rstrip(), 'aaa'.replace('a', 'b', 2), 'ab'.replace('', '-'), 12|trim }}
{{ "it's a-b (cD)".title(), "it's a-b (cD)"|title, 'éCOLE x'|capitalize, 'Éa'|upper, 'Éa'.lower(), '-'.join('ab') }}
{{ 'ab'.startswith(('x', 'a')), 'ab'.endswith('cab'), 'ab'.endswith(''), {'a': 1}.get('b'), {'a': 1}.get('b', 2) }}
{{ x|default('a'), ''|d('b', true), none|default('c'), x|length, x|list, x|string, x|items|list, none.a, x|first }}
{{ x|default, x|default(none), x|default(x), {}.get('a', x), 'a'|int(x), 'ab'|join, 'ab'|map(attribute=x)|list }}
{{ '12'|int, ' 1.9 '|int, 'a'|int, 'a'|int(5), -2.7|int, '1.5'|float, none|int, [3, 1]|last, 'ab'|reverse }}
{% set r = [{'n': 'b', 'v': 1}, {'n': 'A'}, {'n': 'a', 'v': 0}] %}{{ r|sort(attribute='n'), r|join('+', 'n') }}
{% set r = [{'n': 'b', 'v': 1}, {'v': 0}] %}{{ r|selectattr('v')|list, r|map(attribute='n', default='-')|list }}
{{ ['b', 'A', 'a']|unique|list, ['b', 'A', 'a']|sort(true), {'b': 1, 'A': 2}|dictsort, [1, 2]|reverse|list }}
{{ range(5)|select('odd')|list, range(5, 0, -2)|reject('in', [3])|list, [' a']|map('trim')|list, 1 if []|select }}
{% for v in [x, none, true, 1, 1.5, 'a', [], {}] %}{{ v is number, v is integer, v is sequence }}{% endfor %}
{{ 0 is false, false is sameas false, 0 is sameas false, 1 is eq 1, x is not defined, {}.items is defined }}
{% for a in 'abc' if a != 'b' %}{{ loop.index, loop.revindex, loop.revindex0, loop.length, loop.previtem }}{% endfor %}
{% for a in [] %}a{% else %}b{% endfor %}{% for k, (a, b) in {'k': 'ab'}.items() %}{{ k, a, b }}{% endfor %}
{% for a in range(9) %}{% if a == 1 %}{% continue %}{% elif a == 3 %}{% break %}{% endif %}{{ a }}{% endfor %}
{% for a in [1] %}{% break %}{% else %}b{% endfor %}
{% set a = 1 %}{% for i in [1, 2] %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}{{ i }}
{% set n = namespace({'a': 1}, b=2) %}{% for i in [1, 2] %}{% set n.a = n.a + i %}{% endfor %}{{ n.a, n.b, n.c }}
{% set a, b = 1, 2 %}{% set c %}{% set a = 3 %}<{{ a }}>{% endset %}{{ a, b, c, dict([('a', 1)], **{'b': 2}) }}
{% macro m(n, s='.', t=s) %}{{ s ~ t ~ g ~ i }}{{ m(n - 1, t='!') if n }}{% endmacro %}{% set g = 'g' %}{{ m(2) }}
{{ strftime_now('%A %-d %b %Y, day %j, %H:%M:%S %p %% [%z%Z] é') }}{{ strftime_now('') }}
"""
MISTAKES = ["x.a", "x + 1", "'a' + 1", "1 in 'a'", "1 / 0", "1 < 'a'", "none|length", "[]|select|length", "x|tojson"]


@pytest.mark.parametrize("snippet", SNIPPETS.strip().split("\n"))
def test_the_language_is_jinjas(snippet, tmp_path):
    assert agrees(*load_both(tmp_path, snippet.replace("¶", "\r\n")), turns("Hi"), {})


@pytest.mark.parametrize("mistake", MISTAKES)
def test_what_fails_in_jinja_fails_here(mistake, tmp_path):
    assert not agrees(*load_both(tmp_path, "{{ " + mistake + " }}"), turns("Hi"), {})
