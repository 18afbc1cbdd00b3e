// The input is a request as in HTTP: "POST /embed", a line for each header, an empty line and the body. It goes to the
// server's Guard and then to its Api, with no socket. $MODELS stands for the folder of the models that are served.
#include <fmt/format.h>

#include <ranges>

#include "api.h"
#include "io/json.h"
#include "targets.h"

namespace sextant::fuzz {
namespace {

// A tiny model for each way through the routes.
struct TinyServer {
  TinyServer() {
    const std::string bert = test::read_file(test::fixture("models/bert/config.json"));
    const io::Json tasks = io::Json::load(test::fixture("text-tasks.json"));
    for (const std::string task : {"entities", "zero_shot"}) {  // of a repeated key, the later counts
      const std::string changes = tasks[task].items().back()["config"].dump();
      add("models/bert", task, "config.json", bert.substr(0, bert.rfind('}')) + "," + changes.substr(1));
    }
    add("models/llama", "chat", "chat_template.jinja",
        "{{ note }}{% for each in messages %}{{ each.role[0] }}:{{ each.content }}{{ eos_token }}{% endfor %}");
    add("models/embedder", "embedder");
    add("models/bert-reranker", "reranker");
    add("encoder-decoders/nllb-languages", "translator");
  }

  void add(const std::string& fixture, const std::string& name, const std::string& file = "",
           std::string_view bytes = "") {
    std::filesystem::copy(test::fixture(fixture), folder.path() / name, std::filesystem::copy_options::recursive);
    if (!file.empty()) folder.write(name + "/" + file, bytes);
    models.all.emplace_back(Model(folder.path() / name, {.precision = Precision::f32, .threads = 1, .offline = true}),
                            /*max_queue=*/1);
  }

  test::TempFolder folder;
  serve::Models models{.allow_ids = true};
  serve::Api api{models};
  serve::Guard guard{{.api_key = "secret", .origins = {"http://page.example"}, .hosts = {"models.example"}}};
};

// What stands before the first `separator`, and what after it.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  return {text.substr(0, at), at == text.npos ? "" : text.substr(at + separator.size())};
}

void pass_guard(const serve::Guard& guard, std::string_view head) {
  const auto header = [&](const char* start) { return std::string(cut_at(cut_at(head, start).second, "\n").first); };
  const std::string host = header("\nHost: "), origin = header("\nOrigin: "), key = header("\nAuthorization: ");
  guard.check_source(host, origin);
  require(origin.empty() || origin == "http://page.example" || origin == "http://" + host, "the origin is allowed");
  guard.check_key(key);
  require(key.size() == std::string_view("Bearer secret").size() && key.ends_with(" secret"), "the key is right");
}

void check_reply(const serve::Reply& reply) {
  require(reply.status < 500, "no request makes the server fail");
  if (reply.content_type == "application/json") require_success([&] { io::Json::parse(reply.body, "the reply"); });
  if (!reply.stream) return;
  std::string events;
  reply.stream([&](std::string_view bytes) { return events += bytes, true; });
  require_success([&] {
    for (std::string_view event, rest = events; rest != "data: [DONE]\n\n";) {
      std::tie(event, rest) = cut_at(rest, "\n\n");
      require(event.starts_with("data: "), "a stream is events, up to [DONE] or an error");
      const io::Json error = io::Json::parse(cut_at(event, " ").second, "an event")["error"];
      if (error) return require(rest.empty() && error["type"].string() != "server_error", "the request is at fault");
    }
  });
}

}  // namespace

void request(std::string_view bytes) {
  static TinyServer server;
  const auto text = bytes | std::views::split(std::string_view("$MODELS")) |
                    std::views::join_with(server.folder.path().native()) | std::ranges::to<std::string>();
  const auto [head, body] = cut_at(text, "\n\n");
  const auto [method, path] = cut_at(cut_at(head, "\n").first, " ");
  for (const serve::Scheduler& served : server.models.all) {
    require(served.open_requests() == 0, "the last request has left the queue");
  }
  try {
    pass_guard(server.guard, head);
    const serve::Reply reply = server.api.answer({method, path, body, [] { return false; }});
    check_reply(reply);
    if (reply.status >= 400) throw std::invalid_argument(reply.body);
  } catch (const serve::Refusal& refusal) {
    check_reply(server.api.explain(path, refusal));
    throw;
  }
}

}  // namespace sextant::fuzz
