// The C interface's functions that find places in texts, or label them with no training.
#include <set>

#include "engine/c/convert.h"
#include "sextant/text.h"

using namespace sextant::c_api;

namespace {

// The caller sees the C part; the rest is what that points into.
struct OwnedSpans : sextant_spans {
  std::vector<sextant_span> all;
  std::set<std::string> labels;

  void add(size_t input, sextant::Span place, sextant_span span) {
    span.input = input;
    span.start = place.start;
    span.end = place.end;
    all.push_back(span);
    static_cast<sextant_spans&>(*this) = {all.data(), all.size()};
  }
};

}  // namespace

sextant_status sextant_token_spans(const sextant_model* model, const sextant_input* inputs, size_t count, bool special,
                                   sextant_spans** spans) {
  return deliver(spans, [&] {
    auto made = std::make_unique<OwnedSpans>();
    const auto all = loaded(model).tokenizer().tokens(inputs_of(inputs, count), {.special = special});
    for (size_t input = 0; input < count; ++input) {
      const auto& [ids, offsets, texts] = all[input];
      for (size_t i = 0; i < ids.size(); ++i) made->add(input, offsets[i], {.id = ids[i], .text = texts[i]});
    }
    return made;
  });
}

sextant_status sextant_split(const sextant_model* model, const sextant_input* documents, size_t count,
                             const sextant_split_options* options, sextant_spans** spans) {
  return deliver(spans, [&] {
    sextant::SplitOptions chosen;
    if (options != nullptr) chosen = {options->max_tokens, options->overlap};
    if (options != nullptr && options->prefix != nullptr) chosen.prefix = options->prefix;
    auto made = std::make_unique<OwnedSpans>();
    const auto all = split(loaded(model), inputs_of(documents, count), chosen);
    for (size_t input = 0; input < count; ++input) {
      for (const sextant::Part& part : all[input]) made->add(input, part.span, {.tokens = part.tokens});
    }
    return made;
  });
}

sextant_status sextant_find_entities(const sextant_model* model, const sextant_input* texts, size_t count,
                                     const sextant_entity_options* options, sextant_spans** spans) {
  return deliver(spans, [&] {
    sextant::EntityOptions chosen;
    if (options != nullptr) chosen.progress = from_c(options->progress, options->user);
    auto made = std::make_unique<OwnedSpans>();
    const auto all = find_entities(loaded(model), inputs_of(texts, count), chosen);
    for (size_t input = 0; input < count; ++input) {
      for (const auto& [label, score, text, span] : all[input].entities) {
        made->add(input, span, {.label = made->labels.insert(label).first->c_str(), .score = score});
      }
    }
    return made;
  });
}

void sextant_spans_free(sextant_spans* spans) { delete static_cast<OwnedSpans*>(spans); }

sextant_status sextant_zero_shot(const sextant_model* model, const sextant_input* texts, size_t count,
                                 const sextant_labels* labels, const sextant_call_options* options,
                                 sextant_result** result) {
  return deliver(result, [&] {
    sextant::ZeroShotOptions chosen{.multi_label = required(labels, "labels")->multi_label, .call = from_c(options)};
    if (labels->hypothesis != nullptr) chosen.hypothesis = labels->hypothesis;
    std::vector<std::string> names;
    for (const char* name : items(labels->names, labels->count, "names")) names.emplace_back(required(name, "a label"));
    return to_c(zero_shot(loaded(model), inputs_of(texts, count, options), names, chosen));
  });
}
