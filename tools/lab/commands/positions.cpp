// sextant positions: lists the schemes, or shows or writes the tables of one spec.
#include <fmt/ranges.h>

#include "destination.h"
#include "messages.h"
#include "model_options.h"
#include "positions_file.h"
#include "positions_report.h"
#include "records/records.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

std::string scheme_list(bool as_json) {
  constexpr size_t kIndent = 13;
  std::string text;
  for (const SchemeInfo& scheme : schemes()) {
    if (as_json) {
      text +=
          JsonRow().text("name", scheme.name).text("summary", scheme.summary).text("options", scheme.options).line();
      continue;
    }
    text += fmt::format("{:<{}} {}\n", scheme.name, kIndent - 1, scheme.summary);
    const size_t room = std::max<size_t>(terminal_columns(), 40) - kIndent - 3;
    for (std::string_view rest = scheme.options; !rest.empty();) {
      const size_t space = rest.size() <= room ? rest.npos : std::min(rest.rfind(' ', room), rest.find(' ', room));
      text += fmt::format("{:{}}  {}\n", "", kIndent, rest.substr(0, space));
      rest.remove_prefix(space == rest.npos ? rest.size() : space + 1);
    }
  }
  if (as_json) return text;
  return text +
         "\nA spec is name[:key=value,...], joined with +. Any term takes layers=0/3/6-8,\n"
         "and native is a checkpoint's own. To see one: sextant positions sinusoidal\n";
}

/// Reads a list such as 5:9,13:17.
PositionPairs parse_position_pairs(const std::string& list) {
  PositionPairs pairs;
  const char *at = list.data(), *end = at + list.size();
  const auto next = [&](char separator) {
    int position = -1;
    at = std::from_chars(at, end, position).ptr;
    if (position < 0 || position == std::numeric_limits<int>::max() || (at != end && *at != separator)) {
      throw std::invalid_argument(fmt::format("--similarity takes pairs such as 5:9,13:17, not \"{}\"", list));
    }
    if (at != end) ++at;
    return position;
  };
  while (at != end) pairs.push_back({next(':'), next(',')});
  return pairs;
}

/// Where the tokens are placed, if a map has moved any.
std::string placement(const std::vector<double>& positions) {
  constexpr size_t kShown = 12;
  size_t index = 0;
  if (std::ranges::all_of(positions, [&](double position) { return position == index++; })) return "";
  return fmt::format("Tokens are placed at {:.6g}{}\n",
                     fmt::join(std::span(positions).first(std::min(kShown, positions.size())), " "),
                     positions.size() > kShown ? " ..." : "");
}

class ShowPositions {
 public:
  void run(CLI::App& app, const Parse& parse) {
    app.add_option("SPEC", spec_, "The positional encoding to show; with none, the schemes are listed")->type_name("");
    add_number(app, "--length", length_, "Tokens (32, or enough for --similarity)", 1);
    add_number(app, "--width", width_, "Of the embedding (64)", 1);
    add_number(app, "--heads", heads_, "Attention heads, which share the width (4, or 1 below width 32)", 1);
    add_number(app, "--layers", layers_, "In the model (12, or enough for --layer)", 1);
    add_number(app, "--trained-length", trained_length_, "That RoPE's scalings start from (2048)", 1);
    app.add_flag("--causal", causal_, "As in a decoder");
    model_.declare_name(app);
    add_number(app, "--layer", layer_, "Whose tables to show, from 0", 0, 1 << 16);
    add_choice(app, "--kind", kind_, "Only this table of the spec's", {kKindNames.begin(), kKindNames.end()});
    add_text(app, "--positions", positions_, "The tokens' positions, as in 0,1,2.5, or on two axes [[0,0],[0,1]]")
        ->type_name("LIST");
    app.add_option("--similarity", similarity_, "Compare pairs of positions")->type_name("5:9,13:17");
    add_number(app, "--shift", shift_, "The shift to test for being one linear map", 1, 1 << 20);
    destination_.declare(app);
    parse();

    const Destination::Form form = destination_.form();
    if (spec_.empty() && model_.name.empty()) {
      if (form == Destination::Form::npy) throw std::invalid_argument("name the spec whose table -o is to write");
      return destination_.write(scheme_list(form == Destination::Form::json));
    }
    if (!model_.name.empty()) {
      refuse_options(app, {"--width", "--heads", "--layers", "--trained-length", "--causal"}, "is set by --model");
    }
    const auto pairs = parse_position_pairs(similarity_);
    if (positions_) read_given_positions(*positions_);
    const int length = length_for(pairs);
    const TableSource bare = open_source(), source = [&](int tokens) { return or_zeros(bare(tokens)); };
    Tables tables = bare(length);
    const bool has_none = kinds_in(tables).empty();
    tables = or_zeros(std::move(tables));
    const std::vector<TableKind> kinds = chosen_kinds(tables);

    std::string json, text = heading(length) + placement(tables.positions);
    if (has_none) text += "It has no table at this length, which shows as adding zeros\n";
    std::optional<TableFiles> files;
    if (form == Destination::Form::npy) {
      files.emplace(tables, kinds, destination_.file);
      text += files->text();
    }
    for (const TableKind kind : kinds) {
      JsonRow row;
      row.text("positional", spec_).text("kind", kind_name(kind)).integer("length", length);
      row.integer("width", geometry_.width).integer("heads", geometry_.heads).integer("layer", layer_);
      if (files) files->add_to(row, kind);
      if (form != Destination::Form::npy || !pairs.empty()) {
        const TableReport report(tables, kind, source, {shift_, geometry_.trained_length, pairs, geometry_.causal});
        report.add_to(row);
        text += "\n" + report.text();
      }
      json += row.line();
    }
    if (form == Destination::Form::npy) return print(output_is_terminal() && !destination_.json ? text : json);
    destination_.write(form == Destination::Form::table ? text : json);
  }

 private:
  void read_given_positions(const std::string& list) {
    try {
      given_ = read_positions(io::Json::parse(list.starts_with('[') ? list : "[" + list + "]", "--positions"));
    } catch (const std::runtime_error& error) {
      throw std::invalid_argument(error.what());
    }
    const int count = static_cast<int>(given_.values.size()) / given_.axes;
    if (count == 0) throw std::invalid_argument("--positions is empty");
    if (length_.value_or(count) != count) {
      throw std::invalid_argument(
          fmt::format("--positions has {}, but --length is {}", counted(count, "token"), *length_));
    }
    length_ = count;
  }

  int length_for(const PositionPairs& pairs) const {
    int needed = 1;
    for (const auto& [a, b] : pairs) needed = std::max({needed, a + 1, b + 1});
    if (length_ && *length_ < needed) {
      throw std::invalid_argument(
          fmt::format("--similarity names position {}, but the length is {}", needed - 1, *length_));
    }
    return length_.value_or(std::max(needed, 32));
  }

  /// Settles the geometry and the spec.
  TableSource open_source() {
    std::optional<Model> model;
    if (model_.name.empty()) {
      geometry_.width = width_.value_or(geometry_.width);
      geometry_.heads = heads_.value_or(geometry_.width < 32 ? 1 : 4);
      geometry_.head_width = std::max(geometry_.width / geometry_.heads, 1);
      geometry_.layers = layers_.value_or(std::max(12, layer_ + 1));
      geometry_.trained_length = trained_length_.value_or(geometry_.trained_length);
      geometry_.causal = causal_;
    } else {
      if (!spec_.empty()) model_.positional = spec_;
      model = model_.load();
      geometry_ = model->info().geometry;
      spec_ = model->info().positional;
    }
    return [this, model](int length) {
      return model ? model->tables(length, layer_, given_) : tables(spec_, geometry_, length, layer_, given_);
    };
  }

  Tables or_zeros(Tables found) const {
    if (!kinds_in(found).empty()) return found;
    const size_t length = found.positions.size(), width = geometry_.width;
    if (length * width > 1 << 28) throw std::invalid_argument("a table of zeros would pass 1 GiB");
    found.added = {{length, width}, std::vector<float>(length * width)};
    return found;
  }

  std::vector<TableKind> chosen_kinds(const Tables& tables) const {
    std::vector<TableKind> kinds = kinds_in(tables);
    if (!kind_.empty()) std::erase_if(kinds, [&](TableKind kind) { return kind_name(kind) != kind_; });
    if (kinds.empty()) throw std::invalid_argument(fmt::format("{} has no {} table in layer {}", spec_, kind_, layer_));
    return kinds;
  }

  std::string heading(int length) const {
    return fmt::format("{}\nLength {}, width {}, {} of {}, layer {}\n", printable(spec_), length, geometry_.width,
                       counted(geometry_.heads, "head"), geometry_.head_width, layer_);
  }

  std::string spec_, kind_, similarity_;
  std::optional<std::string> positions_;
  Coordinates given_;
  std::optional<int> length_, width_, heads_, layers_, trained_length_;
  int layer_ = 0, shift_ = 1;
  bool causal_ = false;
  ModelOptions model_{.name = "", .precision = "f32"};
  Destination destination_{.extensions = {".npy", ".jsonl"}};
  Geometry geometry_;
};

void run_positions(CLI::App& app, const Parse& parse) { ShowPositions().run(app, parse); }

const Register kPositions("positions", "List the positional schemes, or show one", run_positions, Section::lab);

}  // namespace
}  // namespace sextant::cli
