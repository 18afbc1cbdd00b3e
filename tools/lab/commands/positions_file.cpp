#include "positions_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/file.h"
#include "io/npy.h"
#include "messages.h"
#include "output_file.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

/// In [-pi, pi], so that a float is precise enough at any position.
Array angles_of(Array sines, const Array& cosines) {
  for (size_t i = 0; i < sines.values.size(); ++i)
    sines.values[i] = std::atan2(double{sines.values[i]}, cosines.values[i]);
  return sines;
}

float gain_of(const Tables& tables) {
  double sum = 0;
  for (size_t i = 0; i < tables.sines.values.size(); ++i)
    sum += std::hypot(double{tables.sines.values[i]}, tables.cosines.values[i]);
  return static_cast<float>(sum / tables.sines.values.size());
}

const char* pairing_of(const Tables& tables) { return tables.pairing == Pairing::halves ? "halves" : "interleaved"; }

/// Far positions may lie outside a table of angles, so they need the frequencies: the angles of token 1. Nothing if
/// these do not give every angle, near and far.
std::optional<Array> frequencies_of(const Tables& tables, const Array& angles) {
  if (angles.rows() < 2) return std::nullopt;
  const std::span<const float> frequencies = angles.row(1);
  const Array far_angles = angles_of(tables.far_sines, tables.far_cosines);
  for (size_t at = 0; at < angles.values.size(); ++at) {
    const size_t token = at / frequencies.size();
    const auto gives = [&](double position, double angle) {
      const double turned = position * frequencies[at % frequencies.size()];
      return std::abs(std::remainder(turned - angle, 2 * std::numbers::pi)) <= 1e-6 * (1 + std::abs(turned));
    };
    if (!gives(token, angles.values[at])) return std::nullopt;
    for (size_t turn = 0; turn < 3; ++turn) {
      if (!gives(tables.far.row(token)[1 + turn], far_angles.row(turn)[at])) return std::nullopt;
    }
  }
  return Array{{frequencies.size()}, {frequencies.begin(), frequencies.end()}};
}

void write_npy(const Array& table, const std::filesystem::path& file, bool is_named) {
  const std::string header = io::npy_header(table.shape);
  const std::string_view values = bytes_of(std::span(table.values));
  if (!is_named && exists(file) && io::File(file).contents() != std::string(header).append(values))
    refuse_to_replace(file);
  OutputFile output(file);
  output.append(header);
  output.append(values);
  output.commit();
}

}  // namespace

TableFiles::TableFiles(const Tables& tables, const std::vector<TableKind>& kinds, const std::filesystem::path& file)
    : tables_(tables) {
  // The other tables have the maps worked in. Relative vectors and far positions would need them once more.
  const auto is_no_step = [](double from, double to) { return to - from != 1; };
  if (std::ranges::any_of(kinds, is_vectors) &&
      std::ranges::adjacent_find(tables.positions, is_no_step) != tables.positions.end()) {
    obstacle_ =
        "relative vectors go by the placed distances; write them without the map or --positions, and add that after";
  }
  Array rotation = angles_of(tables.sines, tables.cosines);
  if (std::ranges::contains(kinds, TableKind::far)) {
    if (auto frequencies = frequencies_of(tables, rotation)) {
      rotation = std::move(*frequencies);
    } else {
      obstacle_ =
          "far positions need angles that are the token's index times a frequency; write them without the map or "
          "--positions, and add that after";
    }
  }

  for (const TableKind kind : kinds) {
    const Array& table = kind == TableKind::rotate ? rotation : table_of(tables, kind);
    Entry& entry = entries_[kind] = {file, table.shape};
    if (kinds.size() > 1) entry.file.replace_extension(fmt::format("{}.npy", kind_name(kind)));
    write_npy(table, entry.file, kinds.size() == 1);
    entry.spec = fmt::format("table:file={},kind={}", entry.file.string(), kind_name(kind));
    if (kind == TableKind::rotate) {
      gain_ = gain_of(tables);
      entry.spec += fmt::format(",pairing={},gain={}", pairing_of(tables), gain_);
    }
    spec_ += (spec_.empty() ? "" : "+") + entry.spec;
  }
  if (!obstacle_.empty()) warn("no spec gives these tables back: " + obstacle_);
}

std::string TableFiles::text() const {
  std::string text;
  for (const auto& [kind, entry] : entries_) {
    text += fmt::format("wrote {} [{}]\n", printable(entry.file.string()), fmt::join(entry.shape, ", "));
  }
  if (!obstacle_.empty()) return text;
  const bool needs_rotation = entries_.contains(TableKind::far) && !entries_.contains(TableKind::rotate);
  return fmt::format("{}apply {} with -p {}{}\n", text, entries_.size() > 1 ? "them" : "it",
                     needs_rotation ? "native+" : "", printable(spec_));
}

void TableFiles::add_to(JsonRow& row, TableKind kind) const {
  const Entry& entry = entries_.at(kind);
  if (kind == TableKind::rotate) row.text("pairing", pairing_of(tables_)).number("gain", gain_);
  row.text("file", entry.file.string()).raw("shape", fmt::format("[{}]", fmt::join(entry.shape, ",")));
  row.list("positions", tables_.positions);
  if (obstacle_.empty()) row.text("spec", entry.spec).text("full_spec", spec_);
}

}  // namespace sextant::cli
