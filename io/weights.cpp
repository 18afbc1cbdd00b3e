#include "io/weights.h"

#include <fmt/format.h>

#include <map>
#include <stdexcept>

#include "io/file.h"
#include "io/torch_file.h"

namespace sextant::io {
namespace {

using Reader = Tensors (*)(const std::filesystem::path&);

Tensors read_shards(const Repository& repository, const std::string& prefix, const Json& weight_map, Reader read) {
  if (!weight_map) weight_map.fail("is missing");
  const auto places = weight_map.members();
  for (const auto& [name, shard] : places) {
    if (!stays_inside(shard.string())) shard.fail("names a file outside the model: " + excerpt(shard.string()));
  }
  std::map<std::string_view, Tensors> shards;
  Tensors tensors;
  for (const auto& [name, shard] : places) {
    const auto [held, is_new] = shards.try_emplace(shard.string());
    if (is_new) {
      const auto file = repository.find(prefix + std::string(shard.string()));
      if (!file) shard.fail("names a shard that is missing: " + excerpt(shard.string()));
      held->second = read(*file);
    }
    const auto tensor = held->second.find(name);
    if (tensor == held->second.end()) shard.fail("is not in its shard, " + excerpt(shard.string()));
    if (!tensors.insert(*tensor).second) shard.fail("appears twice");
  }
  // transformers loads all that a shard holds, listed or not.
  for (auto& [file, held] : shards) tensors.merge(held);
  return tensors;
}

}  // namespace

Tensors read_weights(const Repository& repository, const std::string& folder) {
  const std::string prefix = folder.empty() || folder.ends_with('/') ? folder : folder + '/';
  constexpr std::pair<const char*, Reader> kFormats[] = {{"model.safetensors", read_safetensors},
                                                         {"pytorch_model.bin", read_torch_file}};
  for (const auto& [name, read] : kFormats) {
    if (const auto file = repository.find(prefix + name)) return read(*file);
    if (const Json index = repository.json(prefix + name + ".index.json")) {
      return read_shards(repository, prefix, index["weight_map"], read);
    }
  }
  throw std::runtime_error(fmt::format("{0} has no weights: neither {1}model.safetensors nor {1}pytorch_model.bin",
                                       repository.name(), prefix));
}

}  // namespace sextant::io
