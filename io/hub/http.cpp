#include "io/hub/http.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include "io/hub/settings.h"

namespace sextant::io {

namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

/// What libcurl's callbacks share during one request.
struct Transfer {
  using Clock = std::chrono::steady_clock;

  CURL* curl;
  const HttpRequest& request;
  Clock::time_point last_heard = Clock::now();
  std::exception_ptr thrown;

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static size_t on_body(char* bytes, size_t /*one*/, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      const long code = transfer.status();
      if (code == 200 || code == 206) transfer.request.on_body(code, {bytes, size});
    } catch (...) {
      transfer.thrown = std::current_exception();  // it may not pass through C
      return 0;
    }
    transfer.last_heard = Clock::now();
    return size;
  }

  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const auto& transfer = *static_cast<Transfer*>(self);
    return std::chrono::duration<double>(Clock::now() - transfer.last_heard).count() > transfer.request.timeout;
  }
};

/// A libcurl that was copied with this program does not know where this system keeps its certificates.
void trust_certificates(CURL* curl) {
  std::string file = first_variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"});
  std::string folder = first_variable({"SSL_CERT_DIR"});
  if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) folder = std::exchange(file, "");
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (file.empty() && access(bundle, R_OK) == 0) file = bundle;
  }
  if (file.empty() && folder.empty()) return;
  curl_easy_setopt(curl, CURLOPT_CAINFO, file.empty() ? nullptr : file.c_str());
  curl_easy_setopt(curl, CURLOPT_CAPATH, folder.empty() ? nullptr : folder.c_str());
}

/// libcurl reads every proxy variable but this one. As in Python, it is not trusted under CGI, where a client sets it.
std::string upper_case_proxy(const std::string& url) {
  const bool applies = url.starts_with("http:") && first_variable({"http_proxy", "REQUEST_METHOD"}).empty();
  return applies ? first_variable({"HTTP_PROXY"}) : "";
}

std::string url_origin(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    return text == nullptr ? "" : std::string(CurlText(text, curl_free).get());
  };
  return fmt::format("{}://{}:{}", part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT));
}

std::string url_escape(const std::string& text) {
  const CurlText escaped(curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  if (!escaped) throw std::runtime_error("a name is too long for a URL");
  return escaped.get();
}

HttpReply read_reply(const Transfer& transfer) {
  HttpReply reply{.status = transfer.status(), .origin = url_origin(transfer.request.url)};
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(transfer.curl, CURLH_HEADER, -1, header));) {
    std::string name = header->name;
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    reply.headers[name] = header->value;
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(transfer.curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) reply.redirect = redirect;
  return reply;
}

HttpReply perform(CURL* curl, const HttpRequest& request) {
  Transfer transfer{curl, request};
  const std::string range = fmt::format("{}-", request.from), proxy = upper_case_proxy(request.url);
  curl_easy_setopt(curl, CURLOPT_PROXY, proxy.empty() ? nullptr : proxy.c_str());
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, request.on_body ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl, CURLOPT_RANGE, request.from == 0 ? nullptr : range.c_str());
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.empty() ? nullptr : request.token.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  const CURLcode outcome = curl_easy_perform(curl);
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);

  HttpReply reply = read_reply(transfer);
  if (outcome == CURLE_OK) return reply;
  reply.failure = outcome == CURLE_ABORTED_BY_CALLBACK ? fmt::format("no answer for {} s", request.timeout)
                                                       : curl_easy_strerror(outcome);
  constexpr std::array kLasting = {CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT};
  long tunnel = 0;
  curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
  if (outcome == CURLE_PEER_FAILED_VERIFICATION || outcome == CURLE_SSL_CACERT_BADFILE) {
    reply.failure += "; SSL_CERT_FILE can name the certificates to trust";
  } else if (tunnel >= 400) {
    reply.failure = fmt::format("the proxy did not connect to it (HTTP {})", tunnel);
    reply.transient = tunnel >= 500;
  } else {
    reply.transient = !std::ranges::contains(kLasting, outcome);
  }
  return reply;
}

HttpSession new_session() {
  const std::shared_ptr<CURL> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  if (curl == nullptr) throw std::runtime_error("libcurl could not start");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "sextant");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::on_tick);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_body);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");  // sizes and ranges count the file's own bytes
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  trust_certificates(curl);
  return [owner](const HttpRequest& request) { return perform(owner.get(), request); };
}

std::string hex_digest(Hash kind, const std::string& name, const std::function<void(const ByteSink&)>& write) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!context || EVP_DigestInit(context.get(), kind == Hash::sha1 ? EVP_sha1() : EVP_sha256()) != 1) {
    throw std::runtime_error("OpenSSL cannot hash " + name);
  }
  write([&](std::string_view bytes) { EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()); });
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash = {};
  unsigned size = 0;
  EVP_DigestFinal(context.get(), hash.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(hash).first(size), ""));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Http sextant_http{new_session, url_origin, url_escape, hex_digest};

}  // namespace sextant::io
