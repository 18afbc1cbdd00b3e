// The tokenizer, and the tasks that say where in a text. Offsets count characters, as a str's indices do.
#include "sextant/text.h"

#include "call.h"

namespace sextant::python {
namespace {

template <class Item, class Make>
nb::list to_list(const std::vector<Item>& items, const Make& make) {
  nb::list list;
  for (const Item& item : items) list.append(make(item));
  return list;
}

/// A Tokens keeps the engine's vectors, and makes Python's objects only for what is read.
void bind_tokens(nb::module_& module) {
  nb::class_<Tokens>(module, "Tokens")
      .def_ro("ids", &Tokens::ids)
      .def_prop_ro("offsets",
                   [](const Tokens& tokens) {
                     return to_list(tokens.offsets, [](Span span) { return nb::make_tuple(span.start, span.end); });
                   })
      .def_prop_ro("sequence_ids",
                   [](const Tokens& tokens) {
                     return to_list(tokens.texts, [](int text) { return text < 0 ? nb::none() : nb::cast(text); });
                   })
      .def("__repr__",
           [](nb::handle tokens) {
             return nb::str("Tokens(ids={}, offsets={})").format(tokens.attr("ids"), tokens.attr("offsets"));
           })
      .def("__len__", [](const Tokens& tokens) { return tokens.ids.size(); });
}

void load_tokenizer(Tokenizer* tokenizer, const nb::bytes& name, const nb::kwargs& given) {
  without_gil([tokenizer, text = from_bytes(name), options = load_options(given)] {
    new (tokenizer) Tokenizer(text, options);
  });
}

nb::object read_tokens(const Tokenizer& tokenizer, const nb::list& items, bool special, bool offsets) {
  std::vector<Tokens> all = without_gil([&, inputs = to_inputs(items)] {
    return tokenizer.tokens(inputs, {.special = special, .offsets = offsets, .unit = Unit::characters});
  });
  if (offsets) return nb::cast(std::move(all));
  return to_list(all, [](const Tokens& tokens) { return nb::cast(tokens.ids); });
}

/// `Reader` is a Model or a Tokenizer.
template <class Reader>
nb::list split_documents(const Reader& reader, const nb::list& items, const nb::kwargs& given) {
  SplitOptions options{.unit = Unit::characters};
  take(given, "max_tokens", options.max_tokens);
  take(given, "overlap", options.overlap);
  take(given, "prompt", options.prefix);
  const auto all = without_gil([&, inputs = to_inputs(items)] { return split(reader, inputs, options); });
  return to_list(all, [](const std::vector<Part>& parts) {
    return to_list(
        parts, [](const Part& part) { return nb::make_tuple(part.text, part.span.start, part.span.end, part.tokens); });
  });
}

nb::list entities(const Model& model, const nb::list& items, nb::handle progress) {
  Call call;
  const Inputs texts = to_inputs(items);
  const EntityOptions options{.unit = Unit::characters, .progress = call.progress(progress)};
  return to_list(call.run([&] { return find_entities(model, texts, options); }), [](const Entities& found) {
    return to_list(found.entities, [](const Entity& entity) {
      return nb::make_tuple(entity.label, entity.score, entity.text, entity.span.start, entity.span.end);
    });
  });
}

nb::tuple classify_by_labels(const Model& model, const nb::list& items, nb::handle progress, const nb::kwargs& given) {
  Call call;
  const Inputs texts = to_inputs(items);
  std::vector<std::string> labels;
  ZeroShotOptions options{.call = call_options(given, call.progress(progress))};
  take(given, "labels", labels);
  take(given, "hypothesis", options.hypothesis);
  take(given, "multi_label", options.multi_label);
  return to_tuple(call.run([&] { return zero_shot(model, texts, labels, options); }));
}

}  // namespace

void bind_text(nb::module_& module) {
  bind_tokens(module);
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__", load_tokenizer)
      .def("tokens", read_tokens)
      .def("decode", [](const Tokenizer& tokenizer, const std::vector<int>& ids,
                        bool skip_special) { return tokenizer.decode(ids, skip_special); })
      .def("token", &Tokenizer::token)
      .def("id", &Tokenizer::id)
      .def("named_token", &Tokenizer::named_token)
      .def("size", &Tokenizer::size);
  module.def("split", split_documents<Model>).def("split", split_documents<Tokenizer>);
  module.def("find_entities", entities, "model"_a, "items"_a, "progress"_a.none());
  module.def("zero_shot", classify_by_labels, "model"_a, "items"_a, "progress"_a.none(), "options"_a);
}

}  // namespace sextant::python
