// A pickle describes each tensor as a view of a storage, which is a flat array with a key. In the zipped form the
// pickle is data.pkl, and a storage is data/KEY. In the older form, five pickles come first: a magic number, a version,
// facts of the machine, the state dict, and a list of keys. Then each of those storages follows, after its 64-bit
// length.
#include "io/torch_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/json.h"
#include "io/pickle.h"
#include "io/zip.h"

namespace sextant::io {
namespace {

using enum Pickled::Kind;

constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";
constexpr std::string_view kOlderMagic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";

struct StorageType {
  std::string_view name, type;
  uint64_t size;
};
constexpr StorageType kStorageTypes[] = {{"torch.FloatStorage", "F32", 4},     {"torch.HalfStorage", "F16", 2},
                                         {"torch.BFloat16Storage", "BF16", 2}, {"torch.DoubleStorage", "F64", 8},
                                         {"torch.LongStorage", "I64", 8},      {"torch.IntStorage", "I32", 4},
                                         {"torch.ShortStorage", "I16", 2},     {"torch.CharStorage", "I8", 1},
                                         {"torch.ByteStorage", "U8", 1},       {"torch.BoolStorage", "BOOL", 1}};

const StorageType* find_storage_type(std::string_view name) {
  const auto* found = std::ranges::find(kStorageTypes, name, &StorageType::name);
  return found != std::end(kStorageTypes) ? found : nullptr;
}

bool is_known_name(std::string_view name) {
  return name == kRebuildTensor || name == kRebuildParameter || find_storage_type(name) != nullptr;
}

/// All but the storage's type and key are counted in values.
struct View {
  const StorageType* type;
  std::string key;
  uint64_t offset;
  std::vector<size_t> shape, strides;
  uint64_t count = 1, reach = 1;  // how many it has, and how many from `offset` on it spans
};
using Views = std::map<std::string, View>;

View read_view(const std::string& label, const Pickled* value, const Cursor& file) {
  const auto check = [&](bool holds, std::string_view problem = "is not a plain tensor") {
    if (!holds) file.fail(fmt::format("{} {}", excerpt(label), problem));
  };
  const auto calls = [&](std::string_view function) {
    return value->kind == call && value->items[0]->text == function;
  };
  const auto item = [&](const Pickled& parent, size_t index, Pickled::Kind kind) -> const Pickled& {
    check(index < parent.items.size() && parent.items[index]->kind == kind);
    return *parent.items[index];
  };
  const auto size = [&](const Pickled& parent, size_t index) -> uint64_t {
    check(item(parent, index, integer).integer >= 0, "has a negative size, stride or offset");
    return parent.items[index]->integer;
  };
  if (calls(kRebuildParameter)) value = &item(*value->items[1], 0, call);
  check(calls(kRebuildTensor));

  // (storage, offset, shape, strides, needs a gradient, hooks), and ("storage", type, key, device, length[, None])
  const Pickled& arguments = *value->items[1];
  const Pickled& storage = item(item(arguments, 0, persistent_id), 0, tuple);
  check(arguments.items.size() <= 6, "has metadata, such as a pending negation, which is not supported");
  if (storage.items.size() > 5) item(storage, 5, none);
  check(item(storage, 2, string).text.size() <= kMaxTensorName);
  View view{find_storage_type(item(storage, 1, name).text), storage.items[2]->text, size(arguments, 1)};
  const Pickled &shape = item(arguments, 2, tuple), &strides = item(arguments, 3, tuple);
  check(view.type != nullptr && shape.items.size() == strides.items.size());
  check(shape.items.size() <= kMaxTensorAxes, fmt::format("is over the limit of {} axes", kMaxTensorAxes));
  for (size_t axis = 0; axis < shape.items.size(); ++axis) {
    const uint64_t extent = view.shape.emplace_back(size(shape, axis));
    const uint64_t stride = view.strides.emplace_back(size(strides, axis));
    uint64_t span = 0;
    check(!__builtin_mul_overflow(view.count, extent, &view.count) &&
              !__builtin_mul_overflow(std::max<uint64_t>(extent, 1) - 1, stride, &span) &&
              !__builtin_add_overflow(view.reach, span, &view.reach),
          "is too large: its size overflows");
  }
  if (view.count == 0) view.reach = view.offset = 0;
  return view;
}

Views read_views(const Pickled& state, const Cursor& file) {
  if (state.kind != dict) file.fail("it should hold a dictionary of tensors");
  Views views;
  for (size_t i = 0; i < state.items.size(); i += 2) {
    const std::string& label = state.items[i]->text;
    if (state.items[i]->kind != string || label.empty() || label.size() > kMaxTensorName) {
      file.fail(fmt::format("a tensor's name should be a string of 1 to {} bytes", kMaxTensorName));
    }
    if (!views.emplace(label, read_view(label, state.items[i + 1], file)).second)
      file.fail(excerpt(label) + " appears twice");
  }
  return views;
}

/// The views, and the bytes of each storage by its key.
struct Contents {
  Views views;
  std::map<std::string, Cursor> storages;
};

Contents read_zipped(const Cursor& file) {
  const Zip zip(file);
  if (auto order = zip.find("byteorder"); order && (order->left() != 6 || order->bytes(6) != "little")) {
    file.fail("it is big-endian, which is not supported");
  }
  auto pickle = zip.find("data.pkl");
  if (!pickle) file.fail("the zip has no data.pkl, so torch.save did not write it");
  Contents contents{read_views(Unpickler(*pickle, is_known_name).read(), file)};
  for (const auto& [label, view] : contents.views) {
    if (const auto storage = zip.find("data/" + view.key)) contents.storages.emplace(view.key, *storage);
  }
  return contents;
}

Contents read_older_form(Cursor file) {
  Unpickler pickles(file, is_known_name);
  if (pickles.read().integer != 1001) file.fail("its version should be 1001");
  pickles.read();  // whatever the machine, the storages are little-endian
  Contents contents{read_views(pickles.read(), file)};
  std::map<std::string_view, uint64_t> sizes;
  for (const auto& [label, view] : contents.views) sizes[view.key] = view.type->size;
  for (const Pickled* key : pickles.read().items) {
    const auto size = sizes.extract(key->text);
    if (!size) file.fail(fmt::format("the storage {} is listed twice, or belongs to no tensor", excerpt(key->text)));
    contents.storages.emplace(key->text, file.part(std::min(file.number(8), UINT64_MAX / 8) * size.mapped()));
  }
  return contents;
}

bool is_contiguous(const View& view) {
  uint64_t stride = 1;
  for (size_t axis = view.shape.size(); axis-- > 0; stride *= view.shape[axis]) {
    if (view.count > 0 && view.shape[axis] > 1 && view.strides[axis] != stride) return false;
  }
  return true;
}

/// Appends the view's values in order, from `axis` inward.
void gather(const View& view, size_t axis, const float* stored, std::vector<float>& values) {
  for (size_t i = 0; i < view.shape[axis]; ++i) {
    if (axis + 1 == view.shape.size()) {
      values.push_back(stored[i * view.strides[axis]]);
    } else {
      gather(view, axis + 1, stored + i * view.strides[axis], values);
    }
  }
}

}  // namespace

Tensors read_torch_file(const std::filesystem::path& path) {
  const auto opened = std::make_shared<const File>(path);
  const Cursor file(*opened, path.string());
  const std::string start = read_start(*opened, path.string());
  if (!start.starts_with("PK\3\4") && !start.starts_with(kOlderMagic)) {
    file.fail("it is neither a zip nor in torch.save's older form");
  }
  const auto [views, storages] =
      start.starts_with("PK") ? read_zipped(file) : read_older_form(file.from(kOlderMagic.size()));

  Tensors tensors;
  uint64_t allowance = 4 * opened->size() + (1 << 20);  // bytes to copy: views may overlap, and so dwarf their file
  for (const auto& [label, view] : views) {
    const auto storage = storages.find(view.key);
    if (storage == storages.end()) file.fail(fmt::format("the storage of {} is missing", excerpt(label)));
    const uint64_t length = storage->second.left() / view.type->size;
    if (view.offset > length || view.reach > length - view.offset) {
      file.fail(fmt::format("{} reaches past the {} values of its storage", excerpt(label), length));
    }
    const uint64_t first = storage->second.place() + view.offset * view.type->size;
    // Integers are never read, so their order does not matter.
    if (is_contiguous(view) || !view.type->type.contains('F')) {
      tensors.emplace(label, Tensor(label, view.shape, view.type->type, opened, first));
      continue;
    }
    const uint64_t work = std::max(view.count, view.reach);
    if (work > allowance / view.type->size) {
      file.fail("with " + excerpt(label) +
                ", the tensors that are not contiguous are over the limit of 4 times the file's size");
    }
    allowance -= work * view.type->size;
    std::vector<float> values;
    values.reserve(view.count);
    gather(view, 0, Tensor(label, {view.reach}, view.type->type, opened, first).floats().data(), values);
    tensors.emplace(label, Tensor(label, view.shape, std::move(values)));
  }
  return tensors;
}

}  // namespace sextant::io
