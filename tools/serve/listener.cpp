#include "listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <fmt/format.h>
#include <httplib.h>
#include <sys/eventfd.h>

#include "messages.h"

namespace sextant::serve {
namespace {

constexpr size_t kMaxBodyBytes = size_t{16} << 20;
constexpr size_t kMaxHeldBytes = size_t{64} << 20;  // of all bodies together
// So much of each body does not count toward that, so that large ones never shut out small ones.
constexpr size_t kFreeBytes = size_t{64} << 10;
constexpr int kMaxConnections = 900;
// Further ones get one quick reply, to a GET, or else a 429. The sum stays under the usual limit of 1,024 open files.
constexpr int kSpareConnections = 64;

int listening_socket = -1;
int stop_event = -1;  // readable once a signal has come

// httplib's stop() would cut streams short. When accept() fails, it waits for them.
void stop_listening(int) {
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  eventfd_write(stop_event, 1);
  shutdown(listening_socket, SHUT_RDWR);
}

// httplib's own pool can leave a new connection waiting behind an idle one.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(std::atomic<int>& open) : open_(open) {}

  bool enqueue(std::function<void()> serve) override {
    const std::scoped_lock lock(mutex_);
    if (open_ >= kMaxConnections + kSpareConnections) return false;
    ++open_;
    try {
      std::thread([this, serve = std::move(serve)] {
        serve();
        const std::scoped_lock ending(mutex_);
        if (--open_ == 0) all_closed_.notify_one();
      }).detach();
      return true;
    } catch (const std::system_error&) {
      --open_;
      return false;
    }
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    all_closed_.wait(lock, [&] { return open_ == 0; });
  }

 private:
  std::atomic<int>& open_;
  std::mutex mutex_;
  std::condition_variable all_closed_;
};

// The request that this thread is serving.
struct Exchange {
  bool is_spare = false;
  size_t held_bytes = 0;
  std::string path;
  int status = 0;
};
thread_local Exchange exchange;

bool is_stopping() {
  pollfd stopped{stop_event, POLLIN};
  return poll(&stopped, 1, 0) == 1;
}

bool await_request(int socket, int seconds) {
  std::array<pollfd, 2> awaited{{{socket, POLLIN}, {stop_event, POLLIN}}};
  httplib::detail::handle_EINTR([&] { return poll(awaited.data(), awaited.size(), seconds * 1000); });
  return awaited[0].revents != 0;
}

// To close with bytes unread would reset the connection, and the client would lose its refusal.
void discard_rest(int socket) {
  shutdown(socket, SHUT_WR);
  std::array<char, 1 << 14> unread;
  for (const cli::Stopwatch clock; clock.seconds() < 2 && httplib::detail::select_read(socket, 0, 200'000) > 0;) {
    if (read(socket, unread.data(), unread.size()) <= 0) return;
  }
}

Refusal body_too_large() {
  return {413, fmt::format("the body is over the limit of {} MiB", kMaxBodyBytes >> 20), "body_too_large"};
}

}  // namespace

class Listener::Server : public httplib::Server {
 public:
  explicit Server(const ListenOptions& options) : guard_(options), timeout_(options.timeout), port_(options.port) {
    new_task_queue = [this] { return new ThreadPerConnection(connections_); };
    // The default, SO_REUSEPORT, would let two servers share a port.
    set_socket_options([](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_tcp_nodelay(true).set_payload_max_length(kMaxBodyBytes).set_keep_alive_max_count(INT_MAX);
    set_keep_alive_timeout(timeout_).set_read_timeout(timeout_).set_write_timeout(timeout_);
    const std::string& address = guard_.address();
    const int bound = port_ == 0 ? bind_to_any_port(address) : bind_to_port(address, port_) ? port_ : -1;
    if (bound < 0) {
      const int reason = errno;
      throw std::system_error(reason, std::generic_category(), "cannot listen on " + url());
    }
    port_ = bound;
  }

  std::string url() const {
    const std::string& address = guard_.address();
    return fmt::format("http://{}:{}", address.contains(':') ? "[" + address + "]" : address, port_);
  }

  void run(Site& site) {
    site_ = &site;
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      respond(request, response, [&] { return before_body(request, response); });
      return response.status < 0 ? HandlerResponse::Unhandled : HandlerResponse::Handled;
    });
    Post(R"([\s\S]*)", [this](const auto& request, auto& response, const httplib::ContentReader& reader) {
      respond(request, response, [&] {
        const std::string body = read_body(reader);
        return site_->answer({request.method, request.path, body, request.is_connection_closed});
      });
    });
    set_error_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (!response.body.empty()) return;
      const Refusal malformed(response.status, "the request is not valid HTTP, or its headers are too long or late",
                              "malformed");
      refuse(request, response, response.status == 413 ? body_too_large() : malformed);
    });
    set_post_routing_handler([](const httplib::Request& request, httplib::Response& response) {
      exchange.path = request.path;
      exchange.status = response.status;
      if (response.status == 499) response.status = 400;  // 499 is only for the record: HTTP has no such status
    });

    listening_socket = svr_sock_;
    stop_event = eventfd(0, EFD_CLOEXEC);
    std::signal(SIGTERM, stop_listening);
    std::signal(SIGINT, stop_listening);
    cli::note("listening on " + url());
    listen_after_bind();
    if (!is_stopping()) throw std::runtime_error("cannot accept connections any more");
  }

 private:
  // httplib's own loop polls while a connection idles, and lets a request arrive a byte at a time for ever.
  bool process_and_close_socket(int socket) override {
    const bool is_spare = connections_ > kMaxConnections;
    const int seconds = is_spare ? 1 : timeout_;
    for (bool closes = false; !closes && await_request(socket, seconds);) {
      exchange = {.is_spare = is_spare};
      const cli::Stopwatch clock;
      httplib::detail::SocketStream stream(socket, seconds, 0, seconds, 0, seconds * time_t{1000},
                                           std::chrono::steady_clock::now());
      const bool sent = process_request(stream, "", 0, "", 0, is_spare, closes, [&](httplib::Request& request) {
        request.headers.erase("Content-Type");  // `curl -d` calls its JSON a form
        request.ranges.clear();
        if (request.version != "HTTP/1.0") return;
        closes = true;  // which is how such a client learns that a stream has ended
        request.headers.erase("Connection");
        request.set_header("Connection", "close");
      });
      held_bytes_ -= exchange.held_bytes;
      if (exchange.status > 0) site_->record(exchange.path, exchange.status, clock.seconds());
      if (exchange.status >= 400) discard_rest(socket);
      closes = closes || !sent || is_spare || exchange.status >= 400 || is_stopping();
    }
    return close(socket) == 0;
  }

  // Applies the guards. It answers all but a POST, whose body must be read first.
  std::optional<Reply> before_body(const httplib::Request& request, httplib::Response& response) const {
    const std::string origin = request.get_header_value("Origin");
    guard_.check_source(request.get_header_value("Host"), origin);
    if (guard_.shares_with(origin)) {
      response.headers.insert(
          {{"Access-Control-Allow-Origin", origin}, {"Access-Control-Expose-Headers", "*"}, {"Vary", "Origin"}});
      if (request.method == "OPTIONS") {  // a browser asks first, with no key
        return Reply{
            .headers = {{"Access-Control-Allow-Headers", request.get_header_value("Access-Control-Request-Headers")}}};
      }
    }
    if (request.path != "/health") guard_.check_key(request.get_header_value("Authorization"));
    if (request.method != "POST") {
      return site_->answer(
          {request.method == "HEAD" ? "GET" : request.method, request.path, "", request.is_connection_closed});
    }
    if (exchange.is_spare) {
      throw Refusal(429, fmt::format("the limit of {} connections is reached", kMaxConnections), "overloaded");
    }
    if (request.get_header_value_u64("Content-Length") > kMaxBodyBytes) throw body_too_large();
    return std::nullopt;
  }

  std::string read_body(const httplib::ContentReader& reader) {
    std::string body;
    bool has_room = true;
    const bool is_whole = reader([&](const char* bytes, size_t count) {
      if (has_room && body.size() + count > kFreeBytes) {
        exchange.held_bytes += count;
        has_room = (held_bytes_ += count) <= kMaxHeldBytes;
        if (!has_room) {  // the rest is read and dropped, so that the client gets to hear why
          held_bytes_ -= std::exchange(exchange.held_bytes, 0);
          std::string().swap(body);
        }
      }
      if (has_room) body.append(bytes, count);
      return true;
    });
    // If it was too large, httplib puts its own 413 in the place of this.
    if (!is_whole) throw Refusal(400, "the body is cut short, compressed, or came too slowly", "malformed");
    if (!has_room) {
      throw Refusal(429, fmt::format("over {} MiB of requests are open", kMaxHeldBytes >> 20), "overloaded");
    }
    return body;
  }

  void respond(const httplib::Request& request, httplib::Response& response,
               const std::function<std::optional<Reply>()>& answer) const {
    try {
      if (std::optional<Reply> reply = answer()) send(std::move(*reply), request, response);
    } catch (const Refusal& refusal) {
      refuse(request, response, refusal);
    } catch (const std::exception& error) {
      refuse(request, response, {500, error.what()});
    }
  }

  void refuse(const httplib::Request& request, httplib::Response& response, const Refusal& refusal) const {
    send(site_->explain(request.path, refusal), request, response);
    if (refusal.status == 429) response.set_header("Retry-After", "1");
    if (refusal.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  }

  static void send(Reply reply, const httplib::Request& request, httplib::Response& response) {
    response.status = reply.status;
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    response.set_header("X-Content-Type-Options", "nosniff");
    if (!reply.stream) return response.set_content(std::move(reply.body), reply.content_type);
    const auto provide = [stream = std::move(reply.stream)](size_t, httplib::DataSink& sink) {
      try {
        // To httplib, a write of no bytes is the end.
        stream([&](std::string_view bytes) { return bytes.empty() || sink.write(bytes.data(), bytes.size()); });
      } catch (const std::exception&) {
        return false;
      }
      sink.done();
      return true;
    };
    if (request.version == "HTTP/1.0") return response.set_content_provider(reply.content_type, provide);
    response.set_chunked_content_provider(reply.content_type, provide);
  }

  const Guard guard_;
  const int timeout_;
  int port_;
  Site* site_ = nullptr;
  std::atomic<int> connections_ = 0;
  std::atomic<size_t> held_bytes_ = 0;
};

Listener::Listener(const ListenOptions& options) : server_(std::make_unique<Server>(options)) {}
Listener::~Listener() = default;
void Listener::run(Site& site) { server_->run(site); }

std::string base64(const std::string& bytes) { return httplib::detail::base64_encode(bytes); }

}  // namespace sextant::serve
