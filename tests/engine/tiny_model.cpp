#include "tiny_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace sextant::test {
namespace {

using Vector = std::vector<double>;

Vector rms_norm(Vector x, const Array& gain) {
  const double size = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / x.size() + 1e-6);
  for (size_t i = 0; i < x.size(); ++i) x[i] *= gain.values[i] / size;
  return x;
}

void add_to(Vector& x, const Vector& added) { std::ranges::transform(x, added, x.begin(), std::plus()); }

// One layer's scores, with each scheme asked directly for every number.
class PlainScores {
 public:
  PlainScores(const std::vector<std::unique_ptr<Scheme>>& schemes, const Context& context, const Coordinates& given)
      : schemes_(schemes), context_(context) {
    for (int i = 0; i < context.length(); ++i) {
      Token& token = tokens.emplace_back(Token{i});
      for (int axis = 0; axis < given.axes; ++axis) {
        double position = given.values.empty() ? i : given.values[i * given.axes + axis];
        for (const auto& scheme : schemes) position = scheme->place(position, context);
        token.axes.push_back(position);
      }
      token.position = token.axes[0];
    }
    const auto [lowest, highest] = std::ranges::minmax(tokens, {}, &Token::position);
    for (const auto& scheme : schemes) {
      vectors_.push_back(scheme->relative_vectors(std::ceil(highest.position - lowest.position), context));
    }
  }

  // Of one head of a query and a key, as they were projected.
  double operator()(int head, int i, int j, const Vector& query, const Vector& key) const {
    const Vector near_query = encoded(query, i, false, nullptr), near_key = encoded(key, j, true, nullptr);
    const double distance = tokens[j].position - tokens[i].position;
    double product = dot(near_query, near_key), bias = 0;
    for (const auto& scheme : schemes_) {
      if (std::abs(i - j) < scheme->far_positions(tokens[i].position, context_).window) continue;
      product = dot(encoded(query, i, false, scheme.get(), j < i ? &FarPositions::behind : &FarPositions::ahead),
                    encoded(key, j, true, scheme.get(), &FarPositions::key));
    }
    for (const RelativeVectors& tables : vectors_) {
      product += dot(near_query, vector_at(tables.query, head, distance)) +
                 dot(near_key, vector_at(tables.key, head, distance));
    }
    for (const auto& scheme : schemes_) {
      Vector heads(context_.heads);
      scheme->pair_bias(tokens[i], tokens[j], heads, context_);
      bias += heads[head] + scheme->bias(head, distance, context_);
      const auto holds_key = [&](KeyRange range) { return range.begin <= j && j < range.end; };
      if (std::ranges::none_of(scheme->visible_keys(tokens[i], context_), holds_key)) return -INFINITY;
    }
    return product / std::sqrt(context_.head_width) + bias;
  }

  std::vector<Token> tokens;

 private:
  static double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

  Vector encoded(Vector x, int token, bool is_key, const Scheme* far, double FarPositions::* role = nullptr) const {
    for (const auto& scheme : schemes_) {
      const Rotation rotation = scheme->rotate(context_);
      const int pairs = static_cast<int>(rotation.frequencies.size());
      for (int k = 0; k < pairs; ++k) {
        const Vector& axes = tokens[token].axes;
        double position = axes[rotation.axes.empty() || axes.size() == 1 ? 0 : rotation.axes[k]];
        if (far != nullptr) position = far->far_positions(position, context_).*role;
        const bool halves = rotation.pairing == Pairing::halves;
        double &a = x[halves ? k : 2 * k], &b = x[halves ? k + pairs : 2 * k + 1];
        const double angle = rotation.angle ? rotation.angle(position, k) : position * rotation.frequencies[k];
        std::tie(a, b) = std::pair(rotation.gain * (a * std::cos(angle) - b * std::sin(angle)),
                                   rotation.gain * (b * std::cos(angle) + a * std::sin(angle)));
      }
    }
    for (const auto& scheme : schemes_) {
      Vector for_query(x.size(), 1), for_key(x.size(), 1);
      scheme->position_gain(tokens[token].position, for_query, for_key, context_);
      std::ranges::transform(x, is_key ? for_key : for_query, x.begin(), std::multiplies());
    }
    return x;
  }

  Vector vector_at(const Array& table, int head, double distance) const {
    Vector row(context_.head_width);
    for (size_t k = 0; k < row.size() && !table.empty(); ++k) {
      row[k] = between_rows(table, (table.rows() - 1) / 2.0 + distance, (head * row.size() + k) % table.columns());
    }
    return row;
  }

  const std::vector<std::unique_ptr<Scheme>>& schemes_;
  Context context_;
  std::vector<RelativeVectors> vectors_;
};

}  // namespace

TinyModel::TinyModel(bool is_causal, std::optional<int> its_window) : causal(is_causal), window(its_window) {
  const auto add = [&](const std::string& name, std::vector<size_t> shape, float deviation, float mean = 0) {
    auto values =
        normal_values(std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies()), tensors.size(), deviation);
    for (float& value : values) value += mean;
    tensors[name] = {std::move(shape), std::move(values)};
  };
  const auto add_linear = [&](const std::string& name, size_t outputs, size_t inputs) {
    add(name + ".weight", {outputs, inputs}, 1 / std::sqrt(static_cast<float>(inputs)));
    add(name + ".bias", {outputs}, 0.1f);
  };
  add("embedding.weight", {kVocabulary, kWidth}, 1);
  add("positional.learned", {kMaxTokens, kWidth}, 1);
  add("positional.t5", {32, kHeads}, 1);
  add("final_norm.weight", {kWidth}, 0.1f, 1);
  add_linear("head", kVocabulary, kWidth);
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string block = fmt::format("blocks.{}.", layer);
    for (const char* norm : {"attention_norm.weight", "feed_forward_norm.weight"}) add(block + norm, {kWidth}, 0.1f, 1);
    for (const char* linear : {"query", "key", "value", "output"}) add_linear(block + linear, kWidth, kWidth);
    add_linear(block + "up", kHidden, kWidth);
    add_linear(block + "down", kWidth, kHidden);
  }
  add("positional.shaw", {17, kWidth / kHeads}, 1);
  add("positional.fire", {8, 2 + kHeads}, 1);
  add("positional.by_head", {201, kWidth}, 1);
  add("positional.deberta", {kLayers, 2, 16, kWidth}, 1);
}

Model TinyModel::load(const Options& options) const {
  std::vector<std::string> entries;
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float));
    entries.push_back(fmt::format(R"("{}": {{"dtype": "F32", "shape": {}, "data_offsets": [{}, {}]}})", name,
                                  tensor.shape, begin, data.size()));
  }
  const std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  const uint64_t size = header.size();
  const TempFolder folder;  // the mapped file outlives its name
  folder.write("model.safetensors", std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + header + data);
  folder.write("config.json",
               fmt::format(R"({{"model_type": "sextant", "format_version": 1, "vocab_size": {}, "hidden_size": {},
      "num_hidden_layers": {}, "num_attention_heads": {}, "intermediate_size": {}, "max_position_embeddings": {},
      "positional": "sinusoidal", "causal": {}, "window": {}, "rms_norm_eps": 1e-6, "head": "language_model", "pooling": "mean"}})",
                           kVocabulary, kWidth, kLayers, kHeads, kHidden, kMaxTokens, causal,
                           window ? std::to_string(*window) : "null"));
  return Model(folder.path(), options);
}

std::vector<float> TinyModel::reference(const std::vector<int>& ids,
                                        const std::vector<std::unique_ptr<Scheme>>& schemes,
                                        const Coordinates& given) const {
  const int length = static_cast<int>(ids.size()), head_width = kWidth / kHeads;
  std::vector<Vector> x, queries(length), keys(length), values(length);
  const Context bottom(geometry(), length, 0);
  const std::vector<Token> tokens = PlainScores(schemes, bottom, given).tokens;
  for (int i = 0; i < length; ++i) {
    const auto word = tensors.at("embedding.weight").row(ids[i]);
    x.emplace_back(word.begin(), word.end());
    for (const auto& scheme : schemes) {
      Vector added(kWidth);
      scheme->add(tokens[i].position, added, bottom);
      add_to(x[i], added);
    }
  }
  for (int layer = 0; layer < kLayers; ++layer) {
    const PlainScores scores(schemes, Context(geometry(), length, layer), given);
    const auto tensor = [&](const std::string& name) -> const Array& {
      return tensors.at(fmt::format("blocks.{}.{}", layer, name));
    };
    const auto linear = [&](const std::string& name, const Vector& input) {
      const Array &weight = tensor(name + ".weight"), &bias = tensor(name + ".bias");
      Vector output(weight.rows());
      for (size_t i = 0; i < output.size(); ++i) {
        output[i] = std::inner_product(input.begin(), input.end(), weight.row(i).begin(), double{bias.values[i]});
      }
      return output;
    };
    for (int i = 0; i < length; ++i) {
      const Vector normed = rms_norm(x[i], tensor("attention_norm.weight"));
      queries[i] = linear("query", normed), keys[i] = linear("key", normed), values[i] = linear("value", normed);
    }
    for (int i = 0; i < length; ++i) {
      Vector mixed(kWidth);
      for (int head = 0, at = 0; head < kHeads; ++head, at += head_width) {
        double total = 0;
        for (int j = 0; j < (causal ? i + 1 : length); ++j) {
          if (std::abs(i - j) > window.value_or(length)) continue;
          const auto head_of = [&](const Vector& all) {
            return Vector(all.begin() + at, all.begin() + at + head_width);
          };
          const double score = scores(head, i, j, head_of(queries[i]), head_of(keys[j]));
          total += std::exp(score);
          for (int k = at; k < at + head_width; ++k) mixed[k] += std::exp(score) * values[j][k];
        }
        for (int k = at; k < at + head_width; ++k) mixed[k] /= total;
      }
      add_to(x[i], linear("output", mixed));
      Vector hidden = linear("up", rms_norm(x[i], tensor("feed_forward_norm.weight")));
      for (double& value : hidden) value *= (1 + std::erf(value / std::sqrt(2.0))) / 2;
      add_to(x[i], linear("down", hidden));
    }
  }
  std::vector<float> states;
  for (const Vector& row : x) {
    states.append_range(rms_norm(row, tensors.at("final_norm.weight")));
  }
  return states;
}

std::vector<int> some_ids(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> ids(count);
  for (int& id : ids) id = static_cast<int>(random() % TinyModel::kVocabulary);
  return ids;
}

}  // namespace sextant::test
