"""Prints the sentence that is closest in meaning to a question."""

import sys

import sextant

model = sextant.Model(sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2")
sentences = ["The train leaves at nine.", "Bread needs an hour to rise.", "Owls hunt at night."]
scores = model.similarity(model.encode_query("How long does dough take?"), model.encode_document(sentences))[0]
print(sentences[scores.argmax()], scores.max())
