#include "io/pickle.h"

#include <fmt/format.h>

#include <ranges>

#include "io/json.h"

namespace sextant::io {
namespace {

constexpr size_t kMaxPickleSteps = size_t{1} << 20;  // a tensor takes about 30
constexpr size_t kMaxPickleText = size_t{16} << 20;
constexpr size_t kMaxPickleName = 256;

/// As Python's pickletools names them.
enum Opcode : unsigned char {
  kMark = '(',
  kTuple = 't',
  kEmptyTuple = ')',
  kTuple1 = 0x85,
  kTuple2,
  kTuple3,
  kNewTrue,
  kNewFalse,
  kLong1,
  kProto = 0x80,
  kStop = '.',
  kNone = 'N',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kEmptyDict = '}',
  kSetItem = 's',
  kSetItems = 'u',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kGlobal = 'c',
  kReduce = 'R',
  kBuild = 'b',
  kBinPersId = 'Q',
};

/// The other opcodes of protocols 0 to 2, each after its byte.
std::string opcode_name(unsigned char opcode) {
  constexpr std::string_view kOthers =
      "0POP 1POP_MARK 2DUP FFLOAT GBINFLOAT IINT LLONG PPERSID SSTRING TBINSTRING USHORT_BINSTRING VUNICODE dDICT gGET "
      "iINST lLIST oOBJ pPUT \201NEWOBJ \202EXT1 \203EXT2 \204EXT4 \213LONG4";
  for (const auto entry : std::views::split(kOthers, ' ')) {
    if (static_cast<unsigned char>(entry.front()) == opcode) return {entry.begin() + 1, entry.end()};
  }
  return fmt::format("{:#04x}", opcode);
}

}  // namespace

const Pickled& Unpickler::read() {
  stack_.clear();
  marks_.clear();
  memo_.clear();
  for (uint64_t opcode = bytes_.number(1); opcode != kStop; opcode = bytes_.number(1)) {
    if (++steps_ > kMaxPickleSteps)
      bytes_.fail(fmt::format("the pickle is over the limit of {} steps", kMaxPickleSteps));
    step(opcode);
  }
  return top();
}

void Unpickler::step(unsigned char opcode) {
  using enum Pickled::Kind;
  switch (opcode) {
    case kProto:
      if (const uint64_t protocol = bytes_.number(1); protocol != 2) {
        bytes_.fail(fmt::format("the pickle has protocol {}; only torch.save's default, 2, is supported", protocol));
      }
      return;
    case kMark:
      return marks_.push_back(stack_.size());
    case kNone:
      return push({none});
    case kNewTrue:
    case kNewFalse:
      return push({integer, opcode == kNewTrue ? 1 : 0});
    case kBinInt1:
      return push_integer(1, false);
    case kBinInt2:
      return push_integer(2, false);
    case kBinInt:
      return push_integer(4, true);
    case kLong1:
      return push_integer(bytes_.number(1), true);
    case kBinUnicode: {
      const uint64_t size = bytes_.number(4);
      text_bytes_ += size;
      if (text_bytes_ > kMaxPickleText)
        bytes_.fail(fmt::format("the pickle's strings are over the limit of {} bytes", kMaxPickleText));
      return push({.kind = string, .text = std::string(bytes_.bytes(size))});
    }
    case kEmptyTuple:
      return push({tuple});
    case kTuple1:
    case kTuple2:
    case kTuple3:
      return push({.kind = tuple, .items = pop(opcode - kTuple1 + 1)});
    case kTuple:
      return push({.kind = tuple, .items = pop_to_mark()});
    case kEmptyList:
      return push({list});
    case kAppend:
      return extend(list, pop(1));
    case kAppends:
      return extend(list, pop_to_mark());
    case kEmptyDict:
      return push({dict});
    case kSetItem:
      return extend(dict, pop(2));
    case kSetItems:
      return extend(dict, pop_to_mark());
    case kBuild:  // it gives a state dict its _metadata, which changes no weight
      pop(1);
      return check(top().kind == dict);
    case kBinPut:
    case kLongBinPut:
      memo_[bytes_.number(opcode == kBinPut ? 1 : 4)] = &top();
      return;
    case kBinGet:
    case kLongBinGet: {
      const auto found = memo_.find(bytes_.number(opcode == kBinGet ? 1 : 4));
      check(found != memo_.end());
      return stack_.push_back(found->second);
    }
    case kGlobal:
      return push_name();
    case kBinPersId:
      return push({.kind = persistent_id, .items = pop(1)});
    case kReduce: {
      const auto both = pop(2);
      check(both[0]->kind == name && both[1]->kind == tuple);
      const bool is_dict = both[0]->text == "collections.OrderedDict" && both[1]->items.empty();
      return push(is_dict ? Pickled{dict} : Pickled{.kind = call, .items = both});
    }
    default:
      bytes_.fail(fmt::format("the pickle has the opcode {} at byte {}, which is not supported", opcode_name(opcode),
                              bytes_.place() - 1));
  }
}

void Unpickler::push_integer(uint64_t size, bool is_signed) {
  if (size > 8) bytes_.fail("the pickle has an integer that is over the limit of 64 bits");
  const uint64_t bits = size > 0 ? bytes_.number(size) : 0;
  const uint64_t sign = is_signed && size > 0 ? uint64_t{1} << (8 * size - 1) : 0;
  push({Pickled::Kind::integer, static_cast<int64_t>((bits ^ sign) - sign)});
}

/// A module and a name in it, on a line each.
void Unpickler::push_name() {
  std::string name;
  for (int lines = 0; lines < 2 && name.size() < kMaxPickleName;) {
    const char letter = bytes_.bytes(1)[0];
    if (letter != '\n' || ++lines == 1) name += letter == '\n' ? '.' : letter;
  }
  if (name != "collections.OrderedDict" && !knows_(name)) {
    bytes_.fail(fmt::format("the pickle names {}, which is no part of a plain tensor; Sextant runs no code from a file",
                            excerpt(name)));
  }
  push({.kind = Pickled::Kind::name, .text = name});
}

Pickled& Unpickler::top() {
  check(!stack_.empty());
  return *stack_.back();
}

std::vector<const Pickled*> Unpickler::pop(size_t count) {
  check(count + (marks_.empty() ? 0 : marks_.back()) <= stack_.size());
  std::vector<const Pickled*> values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  return values;
}

std::vector<const Pickled*> Unpickler::pop_to_mark() {
  check(!marks_.empty());
  const size_t mark = marks_.back();
  marks_.pop_back();
  return pop(stack_.size() - mark);
}

void Unpickler::extend(Pickled::Kind kind, const std::vector<const Pickled*>& items) {
  check(top().kind == kind && (kind != Pickled::Kind::dict || items.size() % 2 == 0));
  top().items.append_range(items);
}

void Unpickler::check(bool holds) const {
  if (!holds) bytes_.fail(fmt::format("the pickle is malformed before byte {}", bytes_.place()));
}

}  // namespace sextant::io
