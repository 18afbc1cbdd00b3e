#include "io/hub_client.h"

namespace sextant::io {

std::unique_ptr<HubClient> make_hub_client(const HubSettings&, const std::string&) { return nullptr; }

}  // namespace sextant::io
