// The routes that give a row for each input: embeddings, reranking and classification.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "routes.h"

namespace sextant::serve {
namespace {

constexpr size_t kMaxQueryBytes = size_t{32} << 10;       // it is read again with each document
constexpr size_t kMaxLabels = 64, kMaxLabelBytes = 1024;  // a text is read again with each label

// Reads the options that all these routes share, and runs the call.
std::vector<Output> compute(Scheduler& served, Inputs inputs, Call call, Body& body, const Request& request) {
  call.truncate = body["truncate"].boolean(true);
  if (const io::Json direction = body["truncation_direction"]) {
    const std::string_view side = setting(served.model, "truncation_side", "right");
    if (!std::ranges::equal(direction.string(), side, [](char given, char own) { return (given | 0x20) == own; })) {
      direction.fail(fmt::format("can only be this checkpoint's own, \"{}\"", side));
    }
  }
  body.refuse_unread();
  return served.run(std::move(inputs), std::move(call), request.client_left);
}

std::vector<Output> embed(Scheduler& served, Inputs inputs, Body& body, const Request& request) {
  Call call{.normalize = body["normalize"].boolean(true),
            .dimensions = body.integer("dimensions", 0, 1),
            .prompt_name = std::string(body["prompt_name"].string(""))};
  return compute(served, std::move(inputs), std::move(call), body, request);
}

Length total_length(const std::vector<Output>& outputs) {
  Length total;
  for (const Output& output : outputs) {
    total.tokens += output.length.tokens;
    total.dropped += output.length.dropped;
  }
  return total;
}

std::string token_usage(const std::vector<Output>& outputs) {
  const auto [tokens, dropped] = total_length(outputs);
  JsonRow usage;
  return usage.integer("prompt_tokens", tokens)
      .integer("total_tokens", tokens)
      .integer("dropped_tokens", dropped)
      .object();
}

JsonRow& note_truncation(JsonRow& item, const Output& output) {
  if (output.length.dropped == 0) return item;
  return item.boolean("truncated", true).integer("dropped_tokens", output.length.dropped);
}

// Headers tell of truncation too, since a bare list has no place for it.
Reply reply_with(std::string json, const std::vector<Output>& outputs) {
  const auto truncated = std::ranges::count_if(outputs, [](const Output& output) { return output.length.dropped > 0; });
  return {.body = std::move(json),
          .headers = {{"X-Truncated-Inputs", std::to_string(truncated)},
                      {"X-Dropped-Tokens", std::to_string(total_length(outputs).dropped)}}};
}

std::string json_list(const std::vector<std::string>& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

// The likeliest first.
std::string ranked_labels(const Output& output, const std::vector<std::string>& labels, size_t count) {
  auto order = std::views::iota(0UZ, labels.size()) | std::ranges::to<std::vector>();
  std::ranges::stable_sort(order, std::greater(), [&](size_t label) { return output.row[label]; });
  std::vector<std::string> items;
  for (const size_t label : order | std::views::take(count)) {
    items.push_back(JsonRow().text("label", labels[label]).number("score", output.row[label]).object());
  }
  return json_list(items);
}

// Hugging Face's clients read the label as `entity_group`, and the text as `word`.
std::string entities_of(const Output& output) {
  std::vector<std::string> items;
  for (const auto& [label, score, text, span] : output.entities) {
    JsonRow item;
    item.text("label", label)
        .number("score", score)
        .text("text", text)
        .integer("start", span.start)
        .integer("end", span.end);
    items.push_back(item.text("entity_group", label).text("word", text).object());
  }
  return json_list(items);
}

void read_labels(const io::Json& parameters, Call& call) {
  for (const io::Json& label : read_list(parameters["candidate_labels"], "candidate_labels", kMaxLabels)) {
    call.labels.push_back(read_text(label, "candidate_labels", kMaxLabelBytes));
  }
  const io::Json form = parameters["hypothesis_template"];
  call.hypothesis = form ? read_text(form, "hypothesis_template", kMaxLabelBytes) : ZeroShotOptions().hypothesis;
  call.multi_label = parameters["multi_label"].boolean(false);
}

Input read_text_or_pair(const io::Json& value) {
  if (!value.is_array()) return read_text(value, "inputs");
  if (value.size() > 2)
    value.fail("should be a text or a pair; a batch is a list of lists, such as [[\"a\"], [\"b\"]]");
  const std::vector<io::Json> texts = read_list(value, "inputs");
  if (texts.size() == 1) return read_text(texts[0], "inputs");
  return {read_text(texts[0], "inputs"), read_text(texts[1], "inputs")};
}

Reply predict(Models& models, Body& body, const Request& request, bool always_batch) {
  const Kind kind = models.has(Kind::reranker) && !models.has(Kind::classifier) ? Kind::reranker : Kind::classifier;
  Scheduler& served = models.find(body["model"].string(""), kind);
  const io::Json given = body["inputs"], parameters = body["parameters"];
  const std::vector<io::Json> items = given.is_array() ? read_list(given, "inputs") : std::vector{given};
  const bool is_batch = items.front().is_array();
  Inputs inputs;
  for (const io::Json& item : is_batch ? items : std::vector{given}) inputs.push_back(read_text_or_pair(item));
  const int64_t top = parameters["top_k"].integer(INT_MAX);
  if (top < 1) parameters["top_k"].fail("should be 1 or more");
  Call call{.embeds = false, .logits = body["raw_scores"].boolean(false)};
  if (parameters["candidate_labels"]) read_labels(parameters, call);
  const bool tags = finds_entities(served.model), has_labels = !call.labels.empty();
  if (tags && call.logits) body["raw_scores"].fail("has no use with entities");
  for (const auto& [key, value] : parameters.members()) {
    const bool is_known =
        tags ? key == "aggregation_strategy" && value.dump() == "\"first\""
             : key == "top_k" ||
                   (has_labels && (key == "candidate_labels" || key == "hypothesis_template" || key == "multi_label"));
    if (value && !is_known) value.fail("is not supported for this model and request");
  }

  const std::vector<Output> outputs = compute(served, std::move(inputs), call, body, request);
  std::vector<std::string> lists;
  lists.reserve(outputs.size());
  for (const Output& output : outputs) {
    lists.push_back(tags ? entities_of(output)
                         : ranked_labels(output, has_labels ? call.labels : served.model.info().labels, top));
  }
  return reply_with(is_batch || (always_batch && !tags && !has_labels) ? json_list(lists) : lists.front(), outputs);
}

}  // namespace

Reply openai_embeddings(Models& models, Body& body, const Request& request) {
  Scheduler& served = models.find(body["model"].string(""), Kind::embedding);
  const std::string_view format = body["encoding_format"].string("float");
  if (format != "float" && format != "base64") body["encoding_format"].fail(R"(should be "float" or "base64")");
  const auto outputs = embed(served, read_inputs(body["input"], "input", models.allow_ids), body, request);
  std::vector<JsonRow> data;
  for (const Output& output : outputs) {
    JsonRow& item = data.emplace_back().text("object", "embedding").integer("index", output.input);
    if (format == "float") {
      item.list("embedding", output.row);
    } else {
      const std::string bytes(reinterpret_cast<const char*>(output.row.data()), output.row.size() * sizeof(float));
      item.raw("embedding", '"' + base64(bytes) + '"');
    }
    note_truncation(item, output);
  }
  JsonRow json;
  json.text("object", "list").text("model", served.model.info().name).list("data", data);
  return reply_with(json.raw("usage", token_usage(outputs)).object(), outputs);
}

Reply tei_embed(Models& models, Body& body, const Request& request) {
  Scheduler& served = models.find(body["model"].string(""), Kind::embedding);
  const auto outputs = embed(served, read_inputs(body["inputs"], "inputs", models.allow_ids), body, request);
  std::vector<std::string> vectors;
  vectors.reserve(outputs.size());
  for (const Output& output : outputs) vectors.push_back(fmt::format("[{}]", fmt::join(output.row, ",")));
  return reply_with(json_list(vectors), outputs);
}

Reply rerank(Models& models, Body& body, const Request& request) {
  Scheduler& served = models.find(body["model"].string(""), Kind::reranker);
  const std::string& name = served.model.info().name;
  if (kind_of(served.model) != Kind::reranker) throw Refusal(400, name + " is not a reranker", "", "model");
  const bool is_tei = static_cast<bool>(body["texts"]);
  const char* field = is_tei ? "texts" : "documents";
  const std::string query = read_text(body["query"], "query", kMaxQueryBytes);
  const std::vector<io::Json> documents = read_list(body[field], field);
  const auto text_of = [&](const io::Json& item) { return read_text(item.is_object() ? item["text"] : item, field); };
  const bool is_raw = body["raw_scores"].boolean(false);
  const bool returns_text = body[is_tei ? "return_text" : "return_documents"].boolean(false);
  const size_t top = body.integer("top_n", INT_MAX, 1);

  // As pairs, the documents of different queries can share a batch.
  Inputs pairs;
  for (const io::Json& document : documents) pairs.emplace_back(query, text_of(document));
  std::vector<Output> outputs = compute(served, std::move(pairs), {.embeds = false, .logits = true}, body, request);
  std::ranges::stable_sort(outputs, std::greater(), [](const Output& output) { return output.row[0]; });
  std::vector<std::string> results;
  for (const Output& output : outputs | std::views::take(top)) {
    const float score = is_raw ? output.row[0] : 1 / (1 + std::exp(-output.row[0]));
    JsonRow item;
    item.integer("index", output.input).number(is_tei ? "score" : "relevance_score", score);
    if (returns_text) {
      const std::string text = text_of(documents[output.input]);
      is_tei ? item.text("text", text) : item.raw("document", JsonRow().text("text", text).object());
    }
    results.push_back(note_truncation(item, output).object());
  }
  if (is_tei) return reply_with(json_list(results), outputs);
  JsonRow json;
  json.text("id", unique_id("rerank-")).text("model", name).raw("results", json_list(results));
  return reply_with(json.raw("usage", token_usage(outputs)).raw("meta", "{}").object(), outputs);
}

Reply tei_predict(Models& models, Body& body, const Request& request) {
  return predict(models, body, request, /*always_batch=*/false);
}

Reply tei_root(Models& models, Body& body, const Request& request) {
  if (body["query"]) return rerank(models, body, request);
  // The client sends `parameters` to classify, and takes the first list of the reply unless it
  // asked for entities or gave labels.
  if (body["parameters"]) return predict(models, body, request, /*always_batch=*/true);
  return tei_embed(models, body, request);
}

}  // namespace sextant::serve
