"""Writes the expected values of the Python package's tests. It needs sentence-transformers and transformers."""

import json
import tempfile
from pathlib import Path

import numpy as np
import support
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer, util
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer


def rounded(values):
    return np.round(np.asarray(values, dtype=float), 7).tolist()


def summary(vectors):
    return {"shape": vectors.shape, "first": rounded(vectors[:, :4]), "norms": rounded(np.linalg.norm(vectors, axis=1))}


torch.set_grad_enabled(False)
embedder = SentenceTransformer(support.EMBEDDER)
reference = {"encodings": {}, "ids": embedder.tokenizer(support.TEXTS).input_ids}
reference["states"] = summary(embedder.encode(support.TEXTS[0], output_value="token_embeddings").numpy())
with tempfile.TemporaryDirectory() as folder:
    embedder.save(f"{folder}/original")
    for name, normalizes in ("normalized", True), ("plain", False):
        model = SentenceTransformer(str(support.with_prompts(f"{folder}/original", Path(folder, name), normalizes)))
        results = (getattr(model, method)(support.TEXTS, **options) for method, options in support.ENCODINGS)
        reference["encodings"][name] = [summary(vectors) for vectors in results]
    vectors = model.encode(support.TEXTS)
measures = {"cosine": util.cos_sim, "dot": util.dot_score, "euclidean": util.euclidean_sim}
measures["manhattan"] = util.manhattan_sim
reference["similarities"] = {name: rounded(measure(vectors[:1], vectors[1:])) for name, measure in measures.items()}

reference["scores"] = rounded(CrossEncoder(support.RERANKER).predict([(support.QUERY, text) for text in support.TEXTS]))

tokenizer = AutoTokenizer.from_pretrained(support.CLASSIFIER)
classifier = AutoModelForSequenceClassification.from_pretrained(support.CLASSIFIER)
logits = classifier(**tokenizer(support.TEXTS, padding=True, return_tensors="pt")).logits
reference |= {"logits": rounded(logits), "probabilities": rounded(logits.softmax(1))}

tokenizer = AutoTokenizer.from_pretrained(support.GENERATOR)
generator = AutoModelForCausalLM.from_pretrained(support.GENERATOR, dtype=torch.float32)
prompt = tokenizer(support.PROMPT, return_tensors="pt")
tokens = generator.generate(**prompt, max_new_tokens=12, do_sample=False)[0, prompt.input_ids.shape[1] :].tolist()
reference["generation"] = {"tokens": tokens, "text": tokenizer.decode(tokens)}
reference["perplexity"] = rounded(generator(**prompt, labels=prompt.input_ids).loss.exp())

support.REFERENCE_FILE.write_text(json.dumps(reference) + "\n")
