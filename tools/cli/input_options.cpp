#include "input_options.h"

#include "output_file.h"

namespace sextant::cli {

void InputOptions::declare(CLI::App& app, const std::string& file_option) {
  declare_files(app, file_option, "Files or folders: text with one input a line, or .jsonl, .csv or .tsv");
  app.add_flag("--whole", whole, "Take each file as one text");
  add_choice(app, "--format", format, "In place of the file's extension", {"text", "jsonl", "csv", "tsv"});
  declare_quoting(app);
  app.add_option("--field", field, "The field or column that holds the text, such as doc.body (text)")
      ->type_name("NAME");
  app.add_option("--id-field", id_field, "The field or column that is carried to the output (id)")->type_name("NAME");
  app.add_flag("--tokens", tokens, "The input is token ids, one sequence a line");
  declare_ignore_positions(app);
}

void InputOptions::declare_files(CLI::App& app, const std::string& file_option, const char* help) {
  CLI::Option* source = app.add_option(file_option)->take_all()->expected(-1)->configurable(false);
  source->description(fmt::format("{}. They may be .gz or .zst; - is standard input", help));
  source->type_name(source->get_positional() ? "" : "FILE")->default_str(file);
  source->each(
      [this, count = 0](const std::string& path) mutable { (count++ == 0 ? file : more_files.emplace_back()) = path; });
  app.add_option("--encoding", encoding, "Of the files, such as utf-16 or windows-1252 (utf-8)")->type_name("NAME");
  add_choice(app, "--on-error", on_error, "With skip, a bad record is listed and keeps its row; the exit status is 3",
             {"stop", "skip"});
}

void InputOptions::declare_ignore_positions(CLI::App& app) {
  app.add_flag("--ignore-positions", ignore_positions, "Do not read the field \"positions\" of JSON Lines");
}

void InputOptions::declare_quoting(CLI::App& app) {
  add_choice(app, "--quoting", quoting, "Whether quotes enclose cells, or are text; by default the file shows which",
             {"csv", "none"});
}

void InputOptions::declare_pairs(CLI::App& app) {
  app.add_option("--pair-field", pair_field, "The field or column that holds a second text")->type_name("NAME");
}

RecordSchema InputOptions::schema_of(const std::string& path) const {
  RecordSchema chosen{.pair_field = pair_field,
                      .needs_id = !id_field.empty(),
                      .messages = messages,
                      .ignore_positions = ignore_positions,
                      .skips_bad = on_error == "skip"};
  if (!field.empty()) chosen.field = field;
  if (!id_field.empty()) chosen.id_field = id_field;
  if (tokens && !(format + field + pair_field).empty()) {
    throw std::invalid_argument("--format, --field and --pair-field are for text, not for token ids");
  }

  if (whole && (tokens || !(format + field + pair_field + id_field).empty())) {
    throw std::invalid_argument("--whole takes each file as one text, which has no format, fields or token ids");
  }

  const std::string kind = format.empty() ? format_extension(path) : "." + format;
  const bool names_fields = !(field + pair_field + id_field).empty();
  if (whole) {
    chosen.format = FileFormat::whole;
  } else if (tokens) {
    chosen.format = FileFormat::tokens;
  } else if (kind == ".csv" || kind == ".tsv") {
    chosen.format = kind == ".csv" ? FileFormat::csv : FileFormat::tsv;
  } else if (kind == ".jsonl" || kind == ".ndjson" || kind == ".json" || (kind.empty() && names_fields)) {
    chosen.format = FileFormat::jsonl;
  } else if (names_fields) {
    throw std::invalid_argument("plain text has no fields; say what " + (format.empty() ? path : "the file") +
                                " is with --format jsonl, csv or tsv");
  }
  if (quoting.empty()) return chosen;
  if (chosen.format != FileFormat::csv && chosen.format != FileFormat::tsv) {
    throw std::invalid_argument("--quoting is for CSV and TSV; say what the file is with --format csv or tsv");
  }
  chosen.quoting = quoting == "csv" ? Quoting::csv : Quoting::none;
  return chosen;
}

std::string format_extension(const std::filesystem::path& path) {
  const std::string last = extension_of(path);
  return is_compressed(last) ? extension_of(path.stem()) : last == ".tgz" ? ".tar" : last;
}

}  // namespace sextant::cli
