/* Prints the sentence that is closest in meaning to a question. */
#include <sextant/sextant_c.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "sentence-transformers/all-MiniLM-L6-v2";
  const sextant_input texts[] = {sextant_text("How long does dough take?"), sextant_text("The train leaves at nine."),
                                 sextant_text("Bread needs an hour to rise."), sextant_text("Owls hunt at night.")};
  const sextant_call_options options = {.normalize = true};
  sextant_model* model = nullptr;
  sextant_result* vectors = nullptr;
  if (sextant_load(name, nullptr, &model) != SEXTANT_OK ||
      sextant_embed(model, texts, 4, &options, &vectors) != SEXTANT_OK) {
    fprintf(stderr, "%s\n", sextant_last_error());
    sextant_model_free(model);
    return 1;
  }

  size_t best = 1;
  float best_cosine = -1;
  for (size_t row = 1; row < vectors->rows; ++row) {
    float cosine = 0;
    for (size_t i = 0; i < vectors->columns; ++i) {
      cosine += vectors->values[i] * vectors->values[row * vectors->columns + i];
    }
    if (cosine > best_cosine) {
      best = row;
      best_cosine = cosine;
    }
  }
  printf("%s %g\n", texts[best].text, best_cosine);
  sextant_result_free(vectors);
  sextant_model_free(model);
  return 0;
}
