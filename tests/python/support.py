"""What the tests of the Python package share."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MODELS = REPOSITORY / "tests/fixtures/models"
REFERENCE_FILE = REPOSITORY / "tests/fixtures/python/reference.json"

RANDOM = "random:layers=2,width=64,heads=4,seed=0"
WRITER = "random:causal=1"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
GENERATOR = "HuggingFaceTB/SmolLM2-135M-Instruct"

TEXTS = ["Bread needs an hour to rise.", "Owls hunt at night.", "Größe, café, 北京 🙂"]
QUERY = "How long does dough take?"
PROMPT = "The capital of Japan, in kanji, is"
# Each is a method of the model, and its arguments besides the texts.
ENCODINGS = [
    ("encode", {}),
    ("encode", {"batch_size": 2, "normalize_embeddings": True, "convert_to_numpy": True}),
    ("encode", {"truncate_dim": 8}),
    ("encode", {"truncate_dim": 8, "normalize_embeddings": True}),
    ("encode", {"truncate_dim": 1000}),
    ("encode", {"prompt": "topic: "}),
    ("encode", {"prompt_name": "query"}),
    ("encode_query", {}),
    ("encode_document", {}),
    ("encode_query", {"prompt": "topic: "}),
]


def with_prompts(original, folder, normalizes):
    """A copy of a sentence-transformers folder that has prompts, and may lack its last module, which normalises."""
    shutil.copytree(original, folder)
    prompts = {"query": "question: ", "document": "answer: ", "other": "other: "}
    config = {"prompts": prompts, "default_prompt_name": "other"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))
    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps(modules if normalizes else modules[:-1]))
    return folder


def run_python(code, *arguments, python=sys.executable, **variables):
    """Runs code in a new interpreter, with OpenMP's defaults, and returns what it printed. It must end cleanly."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("OMP_")} | variables
    command = [python, "-c", f"RANDOM = {RANDOM!r}\n" + textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
