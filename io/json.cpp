#include "io/json.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>

#include "io/file.h"

namespace sextant::io {

namespace {

namespace dom = simdjson::dom;

constexpr size_t kMaxJsonBytes = size_t{256} << 20;
constexpr size_t kMaxJsonDepth = 128;

dom::element element_of(std::array<uintptr_t, 2> handle) { return std::bit_cast<dom::element>(handle); }
std::array<uintptr_t, 2> handle_of(dom::element element) { return std::bit_cast<std::array<uintptr_t, 2>>(element); }

std::string_view kind_of(dom::element element) {
  if (element.is_object()) return "an object";
  if (element.is_array()) return "an array";
  if (element.is_string()) return "a string";
  if (element.is_bool()) return "a boolean";
  return element.is_null() ? "null" : "a number";
}

/// The way down from `from` to `target`, as in `.model.merges[3]`. Values do not carry it, since only errors need it.
std::optional<std::string> way_down(dom::element from, dom::element target) {
  if (from == target) return "";
  if (from.is_object()) {
    for (const auto [key, value] : dom::object(from)) {
      if (const auto rest = way_down(value, target)) return fmt::format(".{}{}", key, *rest);
    }
  } else if (from.is_array()) {
    size_t index = 0;
    for (const dom::element item : dom::array(from)) {
      if (const auto rest = way_down(item, target)) return fmt::format("[{}]{}", index, *rest);
      ++index;
    }
  }
  return std::nullopt;
}

/// Reads every part of `value`, so as to throw at the first fault.
void read_through(simdjson::ondemand::value value, size_t depth) {
  using enum simdjson::ondemand::json_type;
  if (depth >= kMaxJsonDepth) throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
  const simdjson::ondemand::json_type type = value.type();
  if (type == object) {
    for (auto field : value.get_object()) read_through(field.value(), depth + 1);
  } else if (type == array) {
    for (auto item : value.get_array()) read_through(item.value(), depth + 1);
  } else if (type == string) {
    value.get_string().value();
  } else if (type == boolean) {
    value.get_bool().value();
  } else if (type != null || !value.is_null()) {
    value.get_double().value();
  }
}

/// Where a text that failed to parse goes wrong, or nothing if that is not known. Only the lazy parser keeps a place.
std::string fault_place(std::string_view text) {
  const simdjson::padded_string padded(text);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  if (parser.iterate(padded).get(document) != simdjson::SUCCESS) return "";
  try {
    read_through(document.get_value(), 1);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::INCOMPLETE_ARRAY_OR_OBJECT) return "";
  }
  const char* fault = nullptr;
  if (document.current_location().get(fault) != simdjson::SUCCESS) return "";
  const std::string_view before = text.substr(0, fault - padded.data()), rest = text.substr(before.size());
  std::string near = " near " + excerpt(rest.substr(0, rest.find_first_of("\r\n")));
  if (!text.contains('\n')) return near;
  return fmt::format(" in line {},{}", std::ranges::count(before, '\n') + 1, near);
}

/// The first escape that is half of a surrogate pair, as Python writes for a text that was cut inside an emoji.
std::string_view lone_surrogate(std::string_view text) {
  const auto half_at = [&](size_t at) {  // 0xD800 for a first half, and 0xDC00 for a second
    unsigned unit = 0;
    if (at + 6 <= text.size() && text.substr(at, 2) == "\\u")
      std::from_chars(&text[at + 2], &text[at + 5] + 1, unit, 16);
    return unit & 0xFC00;
  };
  for (size_t at = text.find('\\'); at != text.npos; at = text.find('\\', at + 2)) {
    if (half_at(at) == 0xD800 && half_at(at + 6) == 0xDC00) {
      at += 6;
    } else if (half_at(at) == 0xD800 || half_at(at) == 0xDC00) {
      return text.substr(at, 6);
    }
  }
  return "";
}

std::string with_source(const std::string& source, const std::string& problem) {
  return source.empty() ? problem : source + ": " + problem;
}

std::string parse_problem(simdjson::error_code error, std::string_view text) {
  if (error == simdjson::EMPTY) return "it is empty, where JSON should be";
  if (error == simdjson::DEPTH_ERROR) return fmt::format("the JSON nests deeper than the limit of {}", kMaxJsonDepth);
  if (error == simdjson::MEMALLOC) return "there is not enough memory to read the JSON";
  if (error == simdjson::UTF8_ERROR) return "not valid JSON: it is not UTF-8";
  if (error == simdjson::UNCLOSED_STRING) return "not valid JSON: a quote is never closed";
  if (error == simdjson::UNESCAPED_CHARS) return "not valid JSON: a string holds a raw line break or control character";
  if (const std::string_view half = error == simdjson::STRING_ERROR ? lone_surrogate(text) : ""; !half.empty()) {
    return fmt::format("{} is half of a surrogate pair: the text was cut inside a character, such as an emoji", half);
  }
  const std::string place = fault_place(text);
  if (place.contains("Infinity") || place.contains("NaN")) {
    return fmt::format("not valid JSON{}: JSON has no Infinity or NaN; write a number or null", place);
  }
  if (error == simdjson::NUMBER_ERROR) {
    return fmt::format("not valid JSON{}: a number is malformed or too large", place);
  }
  return place.empty() ? "not valid JSON: it is cut short, or is some other format" : "not valid JSON" + place;
}

}  // namespace

struct Json::Document {
  std::string source;
  dom::document tree;
};

Json Json::parse(std::string_view text, std::string source) {
  if (text.size() > kMaxJsonBytes) {
    throw std::runtime_error(
        with_source(source, fmt::format("{} bytes of JSON are over the limit of {}", text.size(), kMaxJsonBytes)));
  }
  auto document = std::make_shared<Document>();
  document->source = std::move(source);
  dom::parser parser;
  parser.number_as_string(true);  // keeps integers past 64 bits
  dom::element root;
  simdjson::error_code error = text.empty() ? simdjson::EMPTY : parser.allocate(text.size(), kMaxJsonDepth + 1);
  if (error == simdjson::SUCCESS) {
    error = parser.parse_into_document(document->tree, text.data(), text.size()).get(root);
  }
  if (error != simdjson::SUCCESS) throw std::runtime_error(with_source(document->source, parse_problem(error, text)));
  Json json;
  json.document_ = std::move(document);
  json.handle_ = handle_of(root);
  return json;
}

Json Json::load(const std::filesystem::path& file, const std::string& source) {
  return parse(File(file).contents(kMaxJsonBytes), source.empty() ? file.string() : source);
}

Json Json::at(Handle handle) const {
  Json json;
  json.document_ = document_;
  json.handle_ = handle;
  return json;
}

Json::operator bool() const { return present() && !element_of(handle_).is_null(); }

bool Json::has(std::string_view key) const { return (*this)[key].present(); }

Json Json::operator[](std::string_view key) const {
  Json member = *this;
  if (*this) {
    expect(is_object(), "an object");
    // The last of two equal keys counts, as in Python.
    for (const auto [name, value] : dom::object(element_of(handle_))) {
      if (name == key) member.handle_ = handle_of(value);
    }
  }
  if (member.handle_ == handle_) {
    member.missing_ = std::make_shared<const std::string>((missing_ ? *missing_ + "." : ".").append(key));
  }
  return member;
}

bool Json::is_string() const { return present() && element_of(handle_).is_string(); }
bool Json::is_array() const { return present() && element_of(handle_).is_array(); }
bool Json::is_object() const { return present() && element_of(handle_).is_object(); }
bool Json::is_number() const {
  return present() && (element_of(handle_).is_number() || element_of(handle_).is_bigint());
}

std::string_view Json::string() const {
  expect(is_string(), "a string");
  return element_of(handle_).get_string().value_unsafe();
}

int64_t Json::integer() const {
  expect(is_number(), "an integer");
  if (element_of(handle_).is_int64()) return element_of(handle_).get_int64().value_unsafe();
  const double value = number();
  if (value != std::floor(value)) fail("should be an integer, not " + dump());
  if (std::abs(value) < 0x1p63) return static_cast<int64_t>(value);
  return value < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

double Json::number() const {
  expect(is_number(), "a number");
  const dom::element element = element_of(handle_);
  if (!element.is_bigint()) return element.get_double().value_unsafe();
  const std::string_view digits = element.get_bigint().value_unsafe();
  double value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) fail("is too large");
  return value;
}

bool Json::boolean() const {
  expect(present() && element_of(handle_).is_bool(), "true or false");
  return element_of(handle_).get_bool().value_unsafe();
}

std::string_view Json::string(std::string_view fallback) const { return *this ? string() : fallback; }
int64_t Json::integer(int64_t fallback) const { return *this ? integer() : fallback; }
double Json::number(double fallback) const { return *this ? number() : fallback; }
bool Json::boolean(bool fallback) const { return *this ? boolean() : fallback; }

size_t Json::size() const {
  if (is_array()) return dom::array(element_of(handle_)).size();
  return is_object() ? dom::object(element_of(handle_)).size() : 0;
}

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  if (!*this) return items;
  expect(is_array(), "an array");
  const dom::array array(element_of(handle_));
  items.reserve(array.size());
  for (const dom::element item : array) items.push_back(at(handle_of(item)));
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> members;
  if (!*this) return members;
  expect(is_object(), "an object");
  const dom::object object(element_of(handle_));
  members.reserve(object.size());
  for (const auto [key, value] : object) members.emplace_back(key, at(handle_of(value)));
  return members;
}

std::string Json::dump() const { return present() ? simdjson::minify(element_of(handle_)) : "null"; }

void Json::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  if (!present()) fail(fmt::format("is missing; it should be {}", kind));
  fail(fmt::format("should be {}, not {}", kind, kind_of(element_of(handle_))));
}

void Json::fail(std::string_view problem) const {
  std::string place = document_ ? *way_down(document_->tree.root(), element_of(handle_)) : "";
  if (missing_) place += *missing_;
  if (place.starts_with('.')) place.erase(0, 1);
  const std::string fault = fmt::format("{} {}", place.empty() ? "the top-level value" : excerpt(place), problem);
  throw std::runtime_error(with_source(document_ ? document_->source : "", fault));
}

std::string json_string(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t", kLetters = "\"\\nrt";
  std::string out = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (const size_t escape = kEscaped.find(text[i]); escape != kEscaped.npos) {
      out += {'\\', kLetters[escape]};
    } else if (byte < 0x20 || byte == 0x7f) {
      out += fmt::format("\\u{:04x}", byte);
    } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // JSON allows these controls, but terminals obey them
      out += fmt::format("\\u{:04x}", next);
      ++i;
    } else {
      out += text[i];
    }
  }
  return out + '"';
}

std::string excerpt(std::string_view text) {
  size_t end = 120;
  if (text.size() <= end) return json_string(text);
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // not inside a character
  return json_string(std::string(text.substr(0, end)) + "...");
}

size_t valid_utf8_length(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes)) return bytes.size();
  for (size_t at = 0;;) {  // simdjson does not say where, so each character is tried alone
    const auto character = bytes.substr(at, std::max(1, std::countl_one(static_cast<unsigned char>(bytes[at]))));
    if (!simdjson::validate_utf8(character)) return at;
    at += character.size();
  }
}

}  // namespace sextant::io
