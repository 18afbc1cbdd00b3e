#include "positional/positions.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "positional/describe.h"
#include "positional/layer_schemes.h"
#include "positional/tables.h"

namespace sextant::positional {
namespace {

constexpr int kMinRows = 64;

int whole_tokens(double length) { return static_cast<int>(std::clamp<double>(length + 1e-6, 0, kMaxTokens)); }

/// Calls `work`, and says which spec any mistake lies in.
template <class Work>
auto with_spec_in_errors(std::string_view spec, const Work& work, std::string_view whose = "") {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}positional spec \"{}\": {}", whose, spec, error.what()));
  }
}

}  // namespace

struct Positions::State {
  Geometry geometry;
  std::string spec;
  int longest = 0, draw = 0;
  bool built_in = true;
  int pair_tables = 0;  // biases by query and key, which take the square of the rows
  TableCache cache;

  std::mutex hooks_mutex;  // held while a plug-in's hooks run, or the cache is filled; a cache hit never takes it
  Terms terms;
  Terms native_terms;  // only where the spec is not the native one
  std::atomic<bool> reads_length = false, reads_draw = false;

  LayerSchemes schemes_of(int layer, const Extent& extent) const {
    return {terms, Context(geometry, extent.length, layer, draw), layer, extent};
  }

  std::shared_ptr<const PositionTables> tabulate(const Extent& extent) {
    int axes_read = 1;
    const auto note_reads = [&](const LayerSchemes& schemes) {
      if (schemes.context().length_was_read()) reads_length = true;
      if (schemes.context().draw_was_read()) reads_draw = true;
      axes_read = std::max(axes_read, schemes.axes_read());
    };
    // One table for each layer. Layers with the same terms share theirs, unless a scheme read the layer.
    const auto by_layer = [&]<class Table>(std::shared_ptr<const Table> (LayerSchemes::*make)() const) {
      std::vector<std::shared_ptr<const Table>> tables;
      std::map<std::vector<const Term*>, std::shared_ptr<const Table>> shared;
      for (int layer = 0; layer < geometry.layers; ++layer) {
        const LayerSchemes schemes = schemes_of(layer, extent);
        const auto earlier = shared.find(schemes.terms());
        tables.push_back(earlier != shared.end() ? earlier->second : (schemes.*make)());
        if (!schemes.context().layer_was_read()) shared.emplace(schemes.terms(), tables.back());
        note_reads(schemes);
      }
      return tables;
    };
    const double pair_bytes = 1.0 * sizeof(float) * pair_tables * geometry.heads;
    if (pair_bytes * extent.count() * extent.rows > kMaxTableBytes) {
      throw TableError(fmt::format("biases by query and key fit their limit of 1 GiB up to {} tokens, not {}",
                                   std::floor(std::sqrt(kMaxTableBytes / pair_bytes)), extent.rows));
    }

    const LayerSchemes bottom = schemes_of(0, extent);
    auto tables = std::make_shared<PositionTables>(
        PositionTables{extent.first, extent.rows, bottom.added(), by_layer(&LayerSchemes::rotation),
                       by_layer(&LayerSchemes::bias), by_layer(&LayerSchemes::gains), by_layer(&LayerSchemes::zones),
                       by_layer(&LayerSchemes::vectors), extent.given != nullptr});
    note_reads(bottom);
    if (axes_read < extent.axes()) {
      throw TableError(
          fmt::format("the positions have {} axes, but it reads {}; rope has the options axes and sections",
                      extent.axes(), axes_read));
    }
    const auto is_exact = [](const auto& bias) { return !bias || bias->exact_distances; };
    if (!reads_length && !tables->given)
      tables->reuse_key = std::ranges::all_of(tables->biases, is_exact) ? 0 : extent.rows;
    return tables;
  }

  /// With the spare rows that `extent` asks for, unless a scheme reads the length or has no answer for them.
  std::shared_ptr<const PositionTables> tabulate_ahead(const Extent& extent, int first_if_exact) {
    if (!reads_length) {
      try {
        auto tables = tabulate(extent);
        if (!reads_length) return tables;
      } catch (const TableError&) {
        if (extent.rows == extent.length) throw;  // otherwise the fault may lie in the spare rows
      }
    }
    return tabulate({extent.length, first_if_exact, extent.length, extent.given});
  }

  /// Rows are rounded up to a power of two, so that all lengths down to the power below share them. Biases by pair cost
  /// the square of the rows, and so take finer steps.
  std::shared_ptr<const PositionTables> tabulate_and_keep(int length, int first) {
    const int power = std::max<int>(std::bit_ceil<unsigned>(length), kMinRows);
    const int step = power == kMinRows ? power : pair_tables > 0 ? std::max(power / 16, kMinRows) : power / 2;
    const int shortest = (length - 1) / step * step + 1, rows = std::min(shortest - 1 + step, longest);
    auto tables = tabulate_ahead({length, 0, rows}, first);
    // Relative vectors can be as large as a model's weights, so one set of them serves every shorter input too.
    const bool serves_all =
        tables->reuse_key == 0 && pair_tables == 0 && std::ranges::count(tables->vectors, nullptr) < geometry.layers;
    const bool serves_step = tables->rows == rows && !reads_length;
    if (tables->first == 0) cache.insert(tables, serves_all ? 1 : serves_step ? shortest : length);
    return tables;
  }
};

Positions::Positions(const std::string& spec, const std::string& native, const Geometry& geometry,
                     const ArraySource& arrays, int draw)
    : state_(std::make_shared<State>()) {
  constexpr int kMaxSize = 1 << 16;
  const auto [least, most] = std::minmax({geometry.width, geometry.heads, geometry.head_width, geometry.layers});
  if (least < 1 || most > kMaxSize) {
    throw std::invalid_argument(
        fmt::format("the width, heads, head width and layers must each be from 1 to {}", kMaxSize));
  }
  State& state = *state_;
  state.geometry = geometry;
  state.draw = draw;

  const auto parse_own = [&] { return native.empty() ? Spec() : parse_spec(native, geometry.layers); };
  const Spec own = with_spec_in_errors(native, parse_own, "the checkpoint's ");
  const bool swapped = !own.empty() && spec != kNative;
  if (swapped) {
    const auto make_own = [&] { return make_terms(inherit(own, own), geometry, arrays); };
    state.native_terms = with_spec_in_errors(native, make_own, "the checkpoint's ");
  }
  with_spec_in_errors(spec, [&] {
    state.terms = make_terms(inherit(parse_spec(spec, geometry.layers), own), geometry, arrays);
    state.longest = whole_tokens(longest_input(state.terms, geometry.layers));
    // This finds the mistakes that no input would get past, and most schemes that read the length.
    const int few = std::clamp(state.longest, 1, 2);
    const auto biases = state.tabulate({few, 0, few})->biases;
    const auto is_by_pair = [](const auto& bias) { return bias && !bias->by_distance; };
    const bool asks_by_pair = std::ranges::any_of(state.terms, [](const Term& term) { return term.hooks.pair_bias; });
    state.pair_tables =
        std::max<int>(asks_by_pair, std::ranges::count_if(std::set(biases.begin(), biases.end()), is_by_pair));
  });
  Spec written;
  for (const Term& term : state.terms) written.push_back(term.spec);
  state.spec = spec_text(written);
  state.built_in = std::ranges::all_of(written, is_built_in, &SpecTerm::name);
}

std::shared_ptr<const PositionTables> Positions::tables(int length, int first, const Coordinates& given) const {
  State& state = *state_;
  length = std::max(length, 1);
  const bool is_given = !given.values.empty();
  if (auto tables = is_given ? nullptr : state.cache.find(length)) return tables;
  return with_spec_in_errors(state.spec, [&] {
    if (length > state.longest) {
      throw std::invalid_argument(fmt::format("it describes {} tokens at most, not {}", state.longest, length));
    }
    std::unique_lock lock(state.hooks_mutex, std::defer_lock);
    if (!is_given || !state.built_in) lock.lock();
    if (is_given || (first > 0 && state.pair_tables > 0)) {  // decoding gets rows for its next few steps
      const int rows = first > 0 ? std::min(length + kMinRows, state.longest) : length;
      return state.tabulate_ahead({length, first, rows, is_given ? &given : nullptr}, first);
    }
    auto tables = state.cache.find(length);  // another thread may just have made them
    return tables ? tables : state.tabulate_and_keep(length, first);
  });
}

void Positions::check(const Coordinates& given, size_t tokens) {
  constexpr int kMaxAxes = 16;
  if (given.values.empty()) return;
  if (given.axes < 1 || given.axes > kMaxAxes || given.values.size() % given.axes != 0) {
    throw std::invalid_argument(
        fmt::format("positions must have from 1 to {} axes, and as many for each token", kMaxAxes));
  }
  if (given.values.size() / given.axes != tokens) {
    throw std::invalid_argument(fmt::format("it has {} positions for {} tokens, counting any special ones and prefix",
                                            given.values.size() / given.axes, tokens));
  }
  const auto bad = std::ranges::find_if_not(given.values, [](double value) { return std::abs(value) <= 0x1p53; });
  if (bad == given.values.end()) return;
  throw std::invalid_argument(fmt::format("the position of token {} is {}, but must be within 2^53 of 0",
                                          (bad - given.values.begin()) / given.axes + 1, *bad));
}

Tables Positions::describe(int length, int layer, const Coordinates& given) const {
  const Geometry& geometry = state_->geometry;
  if (length < 1) throw std::invalid_argument(fmt::format("the length must be 1 or more, not {}", length));
  if (layer < 0 || layer >= geometry.layers) {
    throw std::invalid_argument(fmt::format("the layer must be from 0 to {}, not {}", geometry.layers - 1, layer));
  }
  check(given, length);
  const auto all = tables(length, 0, given);
  const std::scoped_lock lock(state_->hooks_mutex);
  Tables described =
      describe_layer(*all, state_->schemes_of(layer, {length, 0, length, all->given ? &given : nullptr}), layer);
  described.random = state_->reads_draw;
  return described;
}

void Positions::identify(int limit, const std::function<void(std::span<const float>)>& take) const {
  State& state = *state_;
  if (state.built_in) return;
  const std::scoped_lock lock(state.hooks_mutex);
  const auto take_ints = [&](const std::vector<int>& values) {
    take(std::vector<float>(values.begin(), values.end()));
  };
  // Every pair of tokens in a short input, and every distance in the longest.
  for (const auto& [length, first] : {std::pair(std::min(limit, 512), 0), std::pair(limit, limit - 1)}) {
    const auto tables = with_spec_in_errors(state.spec, [&] { return state.tabulate({length, first, length}); });
    take(tables->added);
    for (int layer = 0; layer < state.geometry.layers; ++layer) {
      const RotationTable none, &rotation = tables->rotations[layer] ? *tables->rotations[layer] : none;
      take(std::array{static_cast<float>(rotation.pairing)});
      take(rotation.cosines);
      take(rotation.sines);
      if (const auto& bias = tables->biases[layer]) take(bias->values), take_ints(bias->key_slots);
      if (const auto& gains = tables->gains[layer]) take(gains->query), take(gains->key);
      if (const auto& zones = tables->zones[layer]) take_ints(zones->bounds);
      if (const auto& table = tables->vectors[layer]) {
        take(table->query.values), take(table->positions), take(table->key.values);
      }
    }
  }
}

bool Positions::has_far_keys() const {
  return std::ranges::any_of(state_->terms, [](const Term& term) { return term.hooks.far_positions; });
}

bool Positions::built_in() const { return state_->built_in; }
const std::string& Positions::spec() const { return state_->spec; }
int Positions::longest() const { return state_->longest; }

int Positions::limit(int native_limit) const {
  State& state = *state_;
  double growth = 1;
  if (!state.native_terms.empty()) {
    const std::scoped_lock lock(state.hooks_mutex);
    growth = stretched_length(state.terms, state.geometry.layers, native_limit) /
             stretched_length(state.native_terms, state.geometry.layers, native_limit);
  }
  return std::min(growth > 1 ? whole_tokens(native_limit * growth) : native_limit, state.longest);
}

}  // namespace sextant::positional
