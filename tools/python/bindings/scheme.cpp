// Positional schemes that are written in Python, or loaded from it.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>

#include "convert.h"
#include "gil.h"

namespace sextant::python {
namespace {

/// Python may keep this; the options themselves last only while the scheme is made.
struct LentOptions {
  const SchemeOptions* options;

  const SchemeOptions& get() const {
    if (options == nullptr) throw std::invalid_argument("a scheme can read its options only in __init__");
    return *options;
  }
};

std::shared_ptr<nb::object> hold(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const WithGil gil;
            delete held;
          }};
}

/// Python gets a copy of the context, which it may keep. What it reads there is then read in the original.
void repeat_reads(nb::handle copy, const Context& original) {
  const auto& read = nb::cast<const Context&>(copy);
  if (read.length_was_read()) original.length();
  if (read.layer_was_read()) original.layer();
  if (read.draw_was_read()) original.draw();
}

template <class T>
T answer_of(const char* hook, nb::handle answer, const char* expected) {
  if (T value; nb::try_cast(answer, value)) return value;
  throw std::invalid_argument(std::string(hook) + " must give " + expected + ", not " + nb::inst_name(answer).c_str());
}

/// Writes an answer of one number for each place, or of one for all. `size_is` says what the places are.
void write_answer(const char* hook, nb::handle answer, std::span<double> places, const char* size_is) {
  std::vector<double> values;
  if (!nb::try_cast(answer, values)) {
    std::ranges::fill(places, answer_of<double>(hook, answer, "a number or a sequence of numbers"));
  } else if (values.size() == places.size()) {
    std::ranges::copy(values, places.begin());
  } else {
    throw std::invalid_argument(std::string(hook) + " gave " + std::to_string(values.size()) + " numbers, but " +
                                size_is + " " + std::to_string(places.size()));
  }
}

/// A count of tokens. Python's may be far past any input.
int to_index(const char* hook, nb::handle number) {
  const auto value = answer_of<double>(hook, number, "whole numbers of tokens");
  if (value == std::floor(value)) return static_cast<int>(std::clamp(value, -0x1p30, 0x1p30));
  throw std::invalid_argument(std::string(hook) + " must give whole numbers of tokens, not " + shown(number));
}

Array to_array(nb::handle table) {
  if (table.is_none()) return {};
  const auto rows = nb::cast<Matrix<float>>(table);
  return {{rows.shape(0), rows.shape(1)}, {rows.data(), rows.data() + rows.size()}};
}

void require_type(const char* hook, nb::handle answer, const char* type) {
  if (nb::isinstance(answer, nb::module_::import_("sextant._scheme").attr(type))) return;
  throw std::invalid_argument(std::string(hook) + " must give a sextant." + type + ", not " + shown(answer));
}

class PythonScheme : public Scheme {
 public:
  /// `hooks` holds, by name, the bound methods that the class overrides. The others never take the GIL.
  explicit PythonScheme(const nb::dict& hooks) {
    const auto hook = [&](const char* name) { return hooks.contains(name) ? hold(hooks[name]) : nullptr; };
    place_ = hook("place");
    add_ = hook("add");
    rotate_ = hook("rotate");
    bias_ = hook("bias");
    pair_bias_ = hook("pair_bias");
    visible_keys_ = hook("visible_keys");
    position_gain_ = hook("position_gain");
    far_positions_ = hook("far_positions");
    relative_vectors_ = hook("relative_vectors");
    longest_ = hook("longest");
    stretch_ = hook("stretch");
  }

  double place(double position, const Context& context) const override {
    if (!place_) return Scheme::place(position, context);
    const WithGil gil;
    return answer_of<double>("place", ask(*place_, context, position), "a number");
  }

  void add(double position, std::span<double> row, const Context& context) const override {
    const WithGil gil;
    write_answer("add", ask(*add_, context, position), row, "the width is");
  }

  Rotation rotate(const Context& context) const override {
    const WithGil gil;
    const auto copy = hold(nb::cast(context, nb::rv_policy::copy));
    const nb::object answer = (*rotate_)(*copy);
    repeat_reads(*copy, context);
    if (!nb::hasattr(answer, "frequencies")) throw std::invalid_argument("rotate must give a sextant.Rotation");
    Rotation rotation{
        .frequencies = answer_of<std::vector<double>>("rotate", answer.attr("frequencies"), "a list of frequencies"),
        .pairing = nb::cast<std::string>(answer.attr("pairing")) == "halves" ? Pairing::halves : Pairing::interleaved,
        .gain = answer_of<double>("rotate", answer.attr("gain"), "a number as the gain")};
    if (const nb::object axes = nb::getattr(answer, "axes", nb::none()); !axes.is_none()) {
      rotation.axes = answer_of<std::vector<int>>("rotate", axes, "a list of whole numbers as the axes");
    }
    if (!answer.attr("angle").is_none()) {
      rotation.angle = [angle = hold(answer.attr("angle")), copy, &context](double position, int pair) {
        const WithGil again;
        const auto value = answer_of<double>("angle", (*angle)(position, pair), "a number");
        repeat_reads(*copy, context);
        return value;
      };
    }
    return rotation;
  }

  double bias(int head, double distance, const Context& context) const override {
    const WithGil gil;
    return answer_of<double>("bias", ask(*bias_, context, head, distance), "a number");
  }

  void pair_bias(const Token& query, const Token& key, std::span<double> heads, const Context& context) const override {
    const WithGil gil;
    write_answer("pair_bias", ask(*pair_bias_, context, query, key), heads, "the number of heads is");
  }

  std::vector<KeyRange> visible_keys(const Token& query, const Context& context) const override {
    const WithGil gil;
    const auto is_range = [](nb::handle value) { return value.type().is(reinterpret_cast<PyObject*>(&PyRange_Type)); };
    const nb::object answer = ask(*visible_keys_, context, query);
    std::vector<KeyRange> ranges;
    for (const nb::object& keys :
         is_range(answer) ? std::vector{answer}
                          : answer_of<std::vector<nb::object>>("visible_keys", answer, "a range or a list of ranges")) {
      if (!is_range(keys) || !keys.attr("step").equal(nb::int_(1))) {
        throw std::invalid_argument("visible_keys must give ranges with a step of 1, not " + shown(keys));
      }
      ranges.push_back({to_index("visible_keys", keys.attr("start")), to_index("visible_keys", keys.attr("stop"))});
    }
    return ranges;
  }

  void position_gain(double position, std::span<double> query, std::span<double> key,
                     const Context& context) const override {
    const WithGil gil;
    const auto gains = answer_of<std::pair<nb::object, nb::object>>(
        "position_gain", ask(*position_gain_, context, position), "two gains, the query's and the key's");
    write_answer("position_gain", gains.first, query, "the head width is");
    write_answer("position_gain", gains.second, key, "the head width is");
  }

  FarPositions far_positions(double position, const Context& context) const override {
    const WithGil gil;
    const nb::object far = ask(*far_positions_, context, position);
    require_type("far_positions", far, "FarPositions");
    const auto field = [&](const char* name) { return answer_of<double>("far_positions", far.attr(name), "numbers"); };
    return {to_index("far_positions", far.attr("window")), field("key"), field("behind"), field("ahead")};
  }

  RelativeVectors relative_vectors(int farthest, const Context& context) const override {
    const WithGil gil;
    const nb::object vectors = ask(*relative_vectors_, context, farthest);
    require_type("relative_vectors", vectors, "RelativeVectors");
    return {to_array(vectors.attr("query")), to_array(vectors.attr("key"))};
  }

  double longest() const override {
    if (!longest_) return Scheme::longest();
    const WithGil gil;
    return answer_of<double>("longest", (*longest_)(), "a number");
  }

  double stretch(double positions) const override {
    if (!stretch_) return Scheme::stretch(positions);
    const WithGil gil;
    return answer_of<double>("stretch", (*stretch_)(positions), "a number");
  }

  Hooks hooks() const override {
    return {add_ != nullptr,           rotate_ != nullptr,          bias_ != nullptr,
            pair_bias_ != nullptr,     visible_keys_ != nullptr,    position_gain_ != nullptr,
            far_positions_ != nullptr, relative_vectors_ != nullptr};
  }

 private:
  template <class... Arguments>
  static nb::object ask(nb::handle hook, const Context& context, const Arguments&... arguments) {
    const nb::object copy = nb::cast(context, nb::rv_policy::copy);
    nb::object answer = hook(nb::cast(arguments, nb::rv_policy::copy)..., copy);
    repeat_reads(copy, context);
    return answer;
  }

  std::shared_ptr<nb::object> place_, add_, rotate_, bias_, pair_bias_, visible_keys_, position_gain_, far_positions_,
      relative_vectors_, longest_, stretch_;
};

/// The class stays in Python's keeping, because the engine's list of schemes outlives the interpreter.
std::unique_ptr<Scheme> make_scheme(const std::string& name, const SchemeOptions& options) {
  const WithGil gil;
  const nb::object lent = nb::cast(LentOptions{&options});
  const auto take_back = [](LentOptions* loan) { loan->options = nullptr; };
  const std::unique_ptr<LentOptions, decltype(take_back)> loan(nb::cast<LentOptions*>(lent));
  return std::make_unique<PythonScheme>(
      nb::cast<nb::dict>(nb::module_::import_("sextant._scheme").attr("hooks_of")(name, lent)));
}

/// A plug-in links to nothing, and Python keeps the engine's symbols private, so they are first made global.
void load_plugin(const std::string& file) {
  Dl_info engine{};
  dladdr(reinterpret_cast<void*>(&version), &engine);
  dlopen(engine.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(std::string("cannot load the plug-in ") + dlerror());
  void* entry = dlsym(library, "sextant_plugin");
  if (entry == nullptr) throw std::runtime_error(file + " does not define sextant_plugin()");
  reinterpret_cast<void (*)()>(entry)();
}

}  // namespace

void bind_schemes(nb::module_& module) {
  nb::class_<Geometry>(module, "Geometry")
      .def_ro("width", &Geometry::width)
      .def_ro("heads", &Geometry::heads)
      .def_ro("head_width", &Geometry::head_width)
      .def_ro("layers", &Geometry::layers)
      .def_ro("causal", &Geometry::causal)
      .def_ro("trained_length", &Geometry::trained_length)
      .def("__repr__", [](const Geometry& sizes) {
        return nb::str("Geometry(width={}, heads={}, head_width={}, layers={}, causal={}, trained_length={})")
            .format(sizes.width, sizes.heads, sizes.head_width, sizes.layers, sizes.causal, sizes.trained_length);
      });
  nb::class_<Context, Geometry>(module, "Context")
      .def_prop_ro("length", &Context::length)
      .def_prop_ro("layer", &Context::layer)
      .def_prop_ro("draw", &Context::draw);
  nb::class_<Token>(module, "Token")
      .def_ro("index", &Token::index)
      .def_ro("position", &Token::position)
      .def_ro("axes", &Token::axes)
      .def("axis", &Token::axis)
      .def("__repr__", [](const Token& token) {
        return nb::str("Token(index={}, position={}, axes={})").format(token.index, token.position, token.axes);
      });

  using Key = const std::string&;
  nb::class_<LentOptions>(module, "SchemeOptions")
      .def("has", [](const LentOptions& lent, Key key) { return lent.get().has(key); })
      .def("text", [](const LentOptions& lent, Key key, Key fallback) { return lent.get().text(key, fallback); })
      .def("number", [](const LentOptions& lent, Key key, double fallback) { return lent.get().number(key, fallback); })
      .def("numbers", [](const LentOptions& lent, Key key) { return lent.get().numbers(key); })
      .def("positive",
           [](const LentOptions& lent, Key key, double fallback) { return lent.get().positive(key, fallback); })
      .def("count", [](const LentOptions& lent, Key key, int fallback) { return lent.get().count(key, fallback); })
      .def("whole", [](const LentOptions& lent, Key key, int fallback) { return lent.get().whole(key, fallback); })
      .def("by_head", [](const LentOptions& lent, Key key,
                         const std::vector<double>& fallback) { return lent.get().by_head(key, fallback); })
      .def("weights", [](const LentOptions& lent, Key name) { return to_numpy(lent.get().weights(name)); })
      .def("array", [](const LentOptions& lent, Key name) { return to_numpy(lent.get().array(name)); })
      .def_prop_ro("geometry", [](const LentOptions& lent) { return lent.get().geometry(); });

  module.def("register_scheme", [](const std::string& name, const std::string& summary, const std::string& options) {
    register_scheme({name, summary, options, [name](const SchemeOptions& given) { return make_scheme(name, given); }});
  });
  module.def("schemes", [] {
    nb::dict summaries;
    for (const SchemeInfo& scheme : schemes()) summaries[nb::cast(scheme.name)] = scheme.summary;
    return summaries;
  });
  module.def(
      "tables",
      [](const std::string& spec, int length, int width, int heads, int layer, int layers, bool causal,
         int trained_length, const std::optional<Matrix<double>>& positions, int draw) {
        const Geometry geometry{width, heads, width / std::max(heads, 1), layers, causal, trained_length};
        return to_dict(
            without_gil([&] { return tables(spec, geometry, length, layer, to_coordinates(positions), draw); }));
      },
      "spec"_a, "length"_a, "width"_a, "heads"_a, "layer"_a, "layers"_a, "causal"_a, "trained_length"_a,
      "positions"_a.none(), "draw"_a);
  module.def("split_spec", [](const std::string& spec, int layers) {
    nb::list parts;
    for (const SpecPart& part : split_spec(spec, layers))
      parts.append(nb::make_tuple(part.name, part.options, part.layers, part.text));
    return parts;
  });
  module.def("load_plugin", [](const nb::bytes& file) { load_plugin(from_bytes(file)); });
}

}  // namespace sextant::python
