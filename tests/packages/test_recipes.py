"""The recipes of examples/python and the tasks on texts, against transformers. It runs where PyTorch is."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

import sextant

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/python"
PASSAGE = "Café owner Zoë O'Brien 🙂 left Zürich in 1998, and now works for Siemens in Berlin."


def run(example, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *arguments], text=True)


def test_extracting_an_answer():
    name = "distilbert/distilbert-base-cased-distilled-squad"
    model, extract = (
        sextant.Model(name, precision="f32"),
        runpy.run_path(EXAMPLES / "extract_answer.py")["extract_answer"],
    )
    original = transformers.AutoModelForQuestionAnswering.from_pretrained(name)
    for question in "Where does she work now?", "When did she leave Zürich?", "Who owns a café?":
        tokens = transformers.AutoTokenizer.from_pretrained(name)(question, PASSAGE, return_tensors="pt")
        with torch.no_grad():
            logits = original(tokens.input_ids)
        first, last = (tokens.token_to_chars(int(row.argmax())) for row in (logits.start_logits, logits.end_logits))
        assert extract(model, question, PASSAGE) == (first.start, last.end)
    assert extract(model, "Who?", "\u200b") == (0, 0)
    long = "Bread needs an hour to rise. " * 100 + PASSAGE
    assert run("extract_answer.py", "When did she leave Zürich?", long).startswith(
        f"1998 (characters {long.index('1998')} "
    )


def test_filling_a_mask():
    name, text = "google-bert/bert-base-uncased", "Owls [MASK] at [MASK]."
    ours = runpy.run_path(EXAMPLES / "fill_mask.py")["fill_mask"](sextant.Model(name, precision="f32"), text)
    theirs = transformers.pipeline("fill-mask", name)(text)
    assert ours == [[(row["token_str"], pytest.approx(row["score"], abs=1e-4)) for row in rows] for rows in theirs]
    assert run("fill_mask.py", "The capital of France is [MASK].").startswith("paris ")


def test_a_cited_answer(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "owls.txt").write_text("Owls hunt at night. " * 60)
    bread = "Bread needs an hour to rise. " * 15
    (tmp_path / "notes/travel.md").write_text(f"{bread}\n\n{'The ferry to Oslo leaves from pier 14. ' * 9}\n")
    answer, sources = run("cited_answer.py", tmp_path, "Which pier does the Oslo ferry leave from?").split("\n\n[1] ")
    assert "14" in answer
    assert sources.startswith("notes/travel.md, lines ")
    assert sources.splitlines()[0].endswith(" to 3")


def test_entities():
    name = "dslim/bert-base-NER"
    model = sextant.Model(name, precision="f32")
    theirs = transformers.pipeline("token-classification", name, aggregation_strategy="first")(PASSAGE)
    spans = [(row["entity_group"], row["score"], row["start"], row["end"]) for row in theirs]
    expected = [(label, pytest.approx(score, abs=1e-4), PASSAGE[a:b], a, b) for label, score, a, b in spans]
    assert len(expected) > 2
    assert model.find_entities(PASSAGE) == expected
    assert model.find_entities(["", PASSAGE]) == [[], expected]
    with pytest.raises(ValueError, match="ask for its entities"):
        model.classify(PASSAGE)
