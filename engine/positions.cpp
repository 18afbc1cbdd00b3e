#include "engine/positions.h"

#include <fmt/format.h>

#include "io/npy.h"
#include "sextant/sextant.h"

namespace sextant {
namespace engine {
namespace {

Array find_array(const std::string& name, const models::Stack* architecture) {
  if (name.ends_with(".npy")) return io::read_npy(name);
  if (architecture == nullptr) {
    throw std::invalid_argument(fmt::format("the array \"{}\" comes from a model: name one", name));
  }
  if (!architecture->arrays.contains(name)) {
    throw std::invalid_argument(fmt::format("the checkpoint has no \"{}\" table", name));
  }
  return architecture->arrays.at(name)();
}

positional::Positions make_positions(const std::string& spec, const models::Stack& architecture, io::Digest& digest) {
  return {spec, architecture.positional, architecture.scheme_geometry(), [&](const std::string& name) {
            if (name.ends_with(".npy") && !spec.contains(name)) {
              throw std::runtime_error(
                  fmt::format("the checkpoint's positions name the file {}, but may use only its own arrays", name));
            }
            Array array = find_array(name, &architecture);
            digest.add(array.values);
            return array;
          }};
}

}  // namespace

SidePositions side_positions(const std::string& spec, const models::Architecture& architecture, io::Digest& digest) {
  const positional::Positions source = make_positions(spec, architecture, digest);
  return {source, architecture.decoder ? make_positions(spec, *architecture.decoder, digest) : source};
}

}  // namespace engine

Tables tables(const std::string& spec, const Geometry& geometry, int length, int layer, const Coordinates& positions,
              int draw) {
  const auto arrays = [](const std::string& name) { return engine::find_array(name, nullptr); };
  return positional::Positions(spec, "", geometry, arrays, draw).describe(length, layer, positions);
}

std::vector<SpecPart> split_spec(const std::string& spec, int layers) {
  std::vector<SpecPart> parts;
  for (const positional::SpecTerm& term : positional::parse_spec(spec, std::max(layers, 1))) {
    parts.push_back({.name = term.name, .layers = term.layers, .text = positional::spec_text({term})});
    for (const positional::SpecOption& option : term.options)
      parts.back().options.emplace_back(option.key, option.value);
  }
  return parts;
}

}  // namespace sextant
