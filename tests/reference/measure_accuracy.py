"""Measures the `sextant` command on real checkpoints: f32 against the reference libraries, and int8 against f32.

It prints a Markdown row for each figure, and exits with 1 if any misses its bar. bench/accuracy.md describes the files.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from make_real_outputs import CHECKPOINTS, F32
from scipy.stats import spearmanr
from sentence_transformers import CrossEncoder, SentenceTransformer

WINDOW = 512
CANDIDATES = 20
NEW_TOKENS = 64


def lines(file):
    return file.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def spread(items, count):
    """`count` items at even steps, or all of them."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def gap(actual, expected):
    """The largest difference, relative to the largest value where that is over 1."""
    expected = np.asarray(expected)
    return np.abs(actual - expected).max() / max(1.0, np.abs(expected).max())


def cosines(a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


class Measurement:
    """The figures of one checkpoint."""

    def __init__(self, name, arguments, folder):
        self.name, self.checkpoint, self.given, self.folder = name, CHECKPOINTS[name], arguments, folder
        self.missed = False

    def sample(self, items, count):
        return spread(items, max(1, round(count * self.given.scale)))

    def call(self, *words, precision, isa=None):
        command = [self.given.sextant, *words, "-m", self.checkpoint, "--precision", precision]
        command += ["--threads", str(self.given.threads)]
        environment = os.environ | ({"SEXTANT_ISA": isa} if isa else {})
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return [json.loads(row) for row in done.stdout.splitlines()]

    def write(self, inputs):
        """The words that give the command these texts, tuples of two texts, or lists of ids."""
        name, words = "texts.jsonl", []
        if isinstance(inputs[0], list):
            name, words = "ids.txt", ["--tokens"]
        elif isinstance(inputs[0], tuple):
            inputs, words = [{"text": first, "pair": second} for first, second in inputs], ["--pair-field", "pair"]
        else:
            inputs = [{"text": text} for text in inputs]
        (self.folder / name).write_text("".join(json.dumps(item) + "\n" for item in inputs))
        return [self.folder / name, *words]

    def array(self, words, inputs, precision, isa=None):
        output = self.folder / "output.npy"
        self.call(*words, *self.write(inputs), "-o", output, precision=precision, isa=isa)
        return np.load(output)

    def report(self, what, figure, bar, met):
        self.missed |= not met
        print(f"| {self.name} | {what} | {figure} | {bar} | {'yes' if met else 'NO'} |", flush=True)

    def report_gap(self, what, actual, expected, bar):
        self.report(f"f32 {what}", f"{gap(actual, expected):.1e}", f"{bar:.0e}", gap(actual, expected) <= bar)

    def report_agreement(self, what, agrees, bar):
        self.report(what, f"{sum(agrees)} of {len(agrees)}", f"{bar:.0%}", np.mean(agrees) >= bar)

    def embedder(self, small, bar, tolerance=1e-4, prefix="", multilingual=False):
        """`bar` is the mean and the worst cosine on English. Models that are not `small` get a sample of the texts."""
        files = [(self.given.sentences, 300, bar), (self.given.passages, 30, bar)]
        files += [(self.given.multilingual, 300, (0.999, 0.995))] * multilingual
        reference = SentenceTransformer(self.checkpoint, model_kwargs=F32)
        actual, expected = [], []
        for file, count, (mean_bar, worst_bar) in files:
            texts = [prefix + text for text in (lines(file) if small else self.sample(lines(file), count))]
            exact = self.array(["embed"], texts, "f32")
            for index in self.sample(range(len(texts)), count // (3 if small else 10)):
                actual.append(exact[index])
                expected.append(reference.encode(texts[index]))
            runs = [("int8", None, mean_bar, worst_bar)]
            if self.name == "minilm":
                runs.append(("int8 on AVX2", "avx2", 0.999, 0.995))
            for label, isa, mean, worst in runs:
                found = cosines(self.array(["embed"], texts, "int8", isa), exact)
                met = found.mean() >= mean and found.min() >= worst
                figure = f"{found.mean():.5f} / {found.min():.4f}"
                self.report(f"{label} cosine, {len(texts)} of {file.name}", figure, f"{mean} / {worst}", met)
        self.report_gap(f"vectors, {len(actual)} texts", np.array(actual), expected, tolerance)

    def similarity(self):
        with self.given.sts.open(encoding="utf-8", newline="") as file:
            first, second, scores = zip(*csv.reader(file), strict=True)

        def spearman(precision):
            vectors = self.array(["embed"], first + second, precision)
            return spearmanr(cosines(*np.split(vectors, 2)), [float(score) for score in scores]).statistic

        fast, exact = spearman("int8"), spearman("f32")
        figure = f"{fast:.4f} / {exact:.4f}"
        self.report(f"Spearman at int8 / f32, {len(scores)} pairs", figure, "within 0.001", abs(fast - exact) <= 0.001)

    def logits(self, head, inputs):
        """Checks the head's rows for lists of ids, and returns the reference's model."""
        model = head.from_pretrained(self.checkpoint, **F32)

        def run(reference):
            return torch.cat([reference(torch.tensor([ids])).logits.flatten(0, -2) for ids in inputs]).numpy()

        actual, expected = self.array(["forward", "--output", "logits"], inputs, "f32"), run(model)
        what, bar = f"logits, {sum(map(len, inputs))} tokens", 1e-4
        if gap(actual, expected) > bar:  # the reference's own rounding may be the cause
            exact = run(head.from_pretrained(self.checkpoint, **F32).double())
            what, bar, expected = f"{what}, against f64", max(bar, gap(expected, exact)), exact
        self.report_gap(what, actual, expected, bar)
        return model

    def token_ids(self, texts):
        return tf.AutoTokenizer.from_pretrained(self.checkpoint)(texts).input_ids

    def masked_language_model(self, bar):
        self.embedder(small=False, bar=bar)
        self.logits(tf.AutoModelForMaskedLM, self.token_ids(self.sample(lines(self.given.passages), 3)))

    def classifier(self):
        texts = [json.loads(row)["text"] for row in lines(self.given.sentiment)]
        self.logits(tf.AutoModelForSequenceClassification, self.token_ids(self.sample(texts, 50)))
        fast, exact = (self.array(["classify"], texts, precision).argmax(1) for precision in ("int8", "f32"))
        self.report_agreement("int8 labels that equal f32's", fast == exact, 0.99)

    def reranker(self):
        passages, pairs, own = lines(self.given.passages), [], []
        for question in self.sample([json.loads(row) for row in lines(self.given.questions)], 200):
            start = question["passage"] // CANDIDATES * CANDIDATES  # its neighbours are from the same articles
            own.append(len(pairs) + question["passage"] - start)
            pairs += [(question["text"], passage) for passage in passages[start : start + CANDIDATES]]
        # `classify` takes the pairs of all the questions in one run, and its logits are `rerank`'s.
        fast, exact = (self.array(["classify", "--logits"], pairs, precision).ravel() for precision in ("int8", "f32"))
        expected = CrossEncoder(self.checkpoint, model_kwargs=F32).predict([pairs[at] for at in own], batch_size=1)
        self.report_gap(f"logits, {len(own)} pairs", exact[own], expected, 1e-4)
        agrees = fast.reshape(-1, CANDIDATES).argmax(1) == exact.reshape(-1, CANDIDATES).argmax(1)
        self.report_agreement(f"int8 first choices of {CANDIDATES} that equal f32's", agrees, 0.99)

    def decoder(self):
        ids = self.token_ids(self.given.corpus.read_text(encoding="utf-8"))
        windows = self.sample([ids[start : start + WINDOW] for start in range(0, len(ids) - WINDOW + 1, WINDOW)], 24)
        self.greedy(self.logits(tf.AutoModelForCausalLM, windows[:1]))

        sums = np.zeros(3)  # int8's loss, f32's loss, and the divergence
        for start in range(0, len(windows), 4):  # the logits of a window take 100 MB
            group, words = windows[start : start + 4], ["forward", "--output", "logits"]
            logits = [
                torch.from_numpy(self.array(words, group, precision)).split(WINDOW) for precision in ("int8", "f32")
            ]
            for window, *both in zip(group, *logits, strict=True):
                fast, exact = (rows[:-1].log_softmax(-1) for rows in both)
                losses = [-rows[range(WINDOW - 1), window[1:]].sum().item() for rows in (fast, exact)]
                sums += [*losses, (exact.exp() * (exact - fast)).sum().item()]
        fast_loss, exact_loss, divergence = sums / (len(windows) * (WINDOW - 1))
        figure = f"{np.exp(fast_loss):.2f} / {np.exp(exact_loss):.2f}"
        met = abs(np.expm1(fast_loss - exact_loss)) <= 0.01
        self.report(f"perplexity at int8 / f32, {len(windows)} windows", figure, "within 1%", met)
        self.report("int8 KL divergence a token", f"{divergence:.4f}", 0.006, divergence <= 0.006)

    def greedy(self, model):
        """A continuation is the reference's greedy one if each of its tokens is the reference's first choice there."""
        prompts = [ids[:16] for ids in self.token_ids(spread(lines(self.given.passages), 20))]
        words = ["generate", "--input", *self.write(prompts)]
        words += ["--max-new-tokens", str(NEW_TOKENS), "--ignore-end-tokens"]
        agrees = []
        for prompt, row in zip(prompts, self.call(*words, "--json", precision="f32"), strict=True):
            choices = model(torch.tensor([prompt + row["tokens"]])).logits[0, len(prompt) - 1 : -1].argmax(-1)
            agrees.append(len(row["tokens"]) == NEW_TOKENS and choices.tolist() == row["tokens"])
        self.report_agreement(f"f32 prompts with the reference's {NEW_TOKENS} greedy tokens", agrees, 1)


ENGLISH = (0.9995, 0.997)
PLANS = {
    "minilm": lambda m: (m.embedder(True, (0.9995, 0.998), tolerance=1e-5, multilingual=True), m.similarity()),
    "e5": lambda m: m.embedder(True, ENGLISH, prefix="query: "),
    "multilingual": lambda m: m.embedder(True, ENGLISH, multilingual=True),
    "mpnet": lambda m: m.embedder(False, ENGLISH),
    "roberta": lambda m: m.masked_language_model(ENGLISH),
    "modernbert": lambda m: m.masked_language_model(ENGLISH),
    "distilbert": Measurement.classifier,
    "reranker": Measurement.reranker,
    "gpt2": Measurement.decoder,
    "smollm2": Measurement.decoder,
    "pythia": Measurement.decoder,
}


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sentences", "passages", "multilingual", "questions", "sts", "sentiment", "corpus"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--sextant", default="build/sextant")
    parser.add_argument("--only", nargs="+", choices=PLANS, default=list(PLANS), help="the checkpoints to measure")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every sample")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()

    print("| Checkpoint | Measure | Figure | Bar | Met |\n|---|---|---|---|---|")
    missed = False
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            measurement = Measurement(name, arguments, Path(folder))
            PLANS[name](measurement)
        missed |= measurement.missed
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
