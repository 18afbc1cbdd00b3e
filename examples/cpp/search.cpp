// Prints the sentence that is closest in meaning to a question.
#include <sextant/sextant.h>

#include <algorithm>
#include <iostream>
#include <numeric>
#include <print>

int main(int argc, char** argv) try {
  const sextant::Model model(argc > 1 ? argv[1] : "sentence-transformers/all-MiniLM-L6-v2");
  const sextant::Inputs sentences{"The train leaves at nine.", "Bread needs an hour to rise.", "Owls hunt at night."};

  const sextant::Array vectors = model.embed(sentences, {.normalize = true}).values;
  const sextant::Array question = model.embed({"How long does dough take?"}, {.normalize = true}).values;

  std::vector<float> cosines(sentences.size());
  for (size_t i = 0; i < cosines.size(); ++i) {
    cosines[i] = std::inner_product(question.values.begin(), question.values.end(), vectors.row(i).begin(), 0.0F);
  }
  const auto best = std::ranges::max_element(cosines);
  std::println("{} {}", sentences[best - cosines.begin()].text, *best);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
