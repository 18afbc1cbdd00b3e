#include "guard.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <cstdlib>

#include "command.h"
#include "io/json.h"

namespace sextant::serve {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool is_loopback(const std::string& address) {
  in_addr ipv4{};
  return address == "::1" || (inet_pton(AF_INET, address.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == 127);
}

// One address, IPv4 if there is one. Given a name with several, httplib would pass over those whose port is in use.
std::string resolve(const std::string& host) {
  for (const int family : {AF_INET, AF_INET6}) {
    const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) continue;
    std::array<char, NI_MAXHOST> numeric{};
    getnameinfo(found->ai_addr, found->ai_addrlen, numeric.data(), numeric.size(), nullptr, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    return numeric.data();
  }
  throw std::invalid_argument(fmt::format("--host {} is neither an address nor a known name", io::excerpt(host)));
}

// "Name:80" gives "name", and "[::1]:80" gives "::1".
std::string without_port(std::string_view host) {
  return lower_case(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
}

}  // namespace

void ListenOptions::declare(CLI::App& app) {
  app.add_option("--host", host, "The address to listen on; any but loopback needs a key")
      ->type_name("ADDRESS")
      ->default_str(host);
  cli::add_number(app, "--port", port, "0 takes any that is free", 0, 65535);
  CLI::Option* key = cli::add_text(app, "--api-key", api_key, "Clients must send it; by default, $SEXTANT_API_KEY");
  app.add_flag("--no-api-key", no_api_key, "Serve anyone who can reach the address")->excludes(key->type_name("KEY"));
  cli::add_list(app, "--allow-origin", origins, "Let pages of this origin call; may be repeated")->type_name("URL");
  cli::add_list(app, "--allow-host", hosts, "Accept this name in the Host header; may be repeated")->type_name("NAME");
  cli::add_number(app, "--timeout", timeout, "Seconds that a client may idle, take over a request, or not read", 1,
                  86400);
}

Guard::Guard(const ListenOptions& options)
    : address_(resolve(options.host)), hosts_{"localhost", lower_case(options.host)} {
  const char* variable = options.no_api_key ? nullptr : std::getenv("SEXTANT_API_KEY");
  key_ = options.api_key.value_or(variable != nullptr ? variable : "");
  if (options.api_key && key_.empty()) throw std::invalid_argument("--api-key is empty");
  if (!is_loopback(address_) && key_.empty() && !options.no_api_key) {
    throw std::invalid_argument(fmt::format(
        "other machines can reach {}: give --api-key or set SEXTANT_API_KEY, or waive it with --no-api-key", address_));
  }
  for (std::string_view origin : options.origins) {
    if (origin.ends_with('/')) origin.remove_suffix(1);
    const size_t scheme = origin.find("://");
    if (scheme == origin.npos || origin.find_first_of("/*", scheme + 3) != origin.npos) {
      throw std::invalid_argument(
          fmt::format("--allow-origin {} should be one origin, such as http://localhost:3000", io::excerpt(origin)));
    }
    origins_.push_back(lower_case(origin));
  }
  for (const std::string& host : options.hosts) {
    if (host.empty() || host.find_first_of("/*") != host.npos) {
      throw std::invalid_argument(
          fmt::format("--allow-host {} should be one name, such as models.example", io::excerpt(host)));
    }
    hosts_.push_back(without_port(host));
  }
}

bool Guard::shares_with(const std::string& origin) const { return std::ranges::contains(origins_, origin); }

bool Guard::is_own_host(const std::string& host) const {
  const std::string name = without_port(host);
  return is_loopback(name) || std::ranges::contains(hosts_, name);
}

// A web page can reach loopback in two ways: from its own origin, or by making its own name resolve there.
void Guard::check_source(const std::string& host, const std::string& origin) const {
  if (!host.empty() && is_loopback(address_) && !is_own_host(host)) {
    throw Refusal(403, fmt::format("the Host {} is not this server's; --allow-host accepts it", io::excerpt(host)),
                  "foreign_host");
  }
  if (origin.empty() || shares_with(origin) || (origin == "http://" + host && is_own_host(host))) return;
  throw Refusal(403, fmt::format("the Origin {} is foreign; --allow-origin accepts it", io::excerpt(origin)),
                "foreign_origin");
}

void Guard::check_key(std::string_view authorization) const {
  if (key_.empty()) return;
  constexpr std::string_view kScheme = "bearer ";
  const bool is_bearer = lower_case(authorization.substr(0, kScheme.size())) == kScheme;
  const std::string_view given = is_bearer ? authorization.substr(kScheme.size()) : "";
  // The time taken does not tell how much of a guess was right.
  size_t differences = given.size() ^ key_.size();
  for (size_t i = 0; i < given.size(); ++i) differences |= given[i] ^ key_[i % key_.size()];
  if (differences != 0) {
    throw Refusal(401, "the API key is missing or wrong; send `Authorization: Bearer KEY`", "invalid_api_key");
  }
}

}  // namespace sextant::serve
