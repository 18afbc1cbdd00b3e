// sextant bench: this machine's speed on random models of well-known sizes, beside its own limits.
#include <fstream>
#include <ranges>

#include "destination.h"
#include "json_row.h"
#include "messages.h"
#include "model_options.h"
#include "sextant/machine.h"
#include "terminal.h"

namespace sextant::cli {
namespace {

struct BenchShape {
  int layers, width, heads;
  bool causal;
  static constexpr int kVocabulary = 8192;

  Model load(const Options& options) const {
    return Model(fmt::format("random:layers={},width={},heads={},vocabulary={},causal={:d}", layers, width, heads,
                             kVocabulary, causal),
                 options);
  }
  double block_weights() const { return 12.0 * layers * width * width; }
  // For each token of a sequence, in the blocks' products and in attention.
  double operations(int length) const { return 2 * block_weights() + (causal ? 2.0 : 4.0) * layers * width * length; }
  // For each token that is decoded. int4 has a scale for each 64 weights, and leaves the head in int8.
  double bytes(Precision precision) const {
    const double each = precision == Precision::f32                                     ? 4
                        : precision == Precision::bf16 || precision == Precision::int16 ? 2
                                                                                        : 1;
    return block_weights() * (precision == Precision::int4 ? 34.0 / 64 : each) + each * kVocabulary * width;
  }
};
constexpr BenchShape kMiniLm{6, 384, 12, false}, kGpt2{12, 768, 12, true};

struct BenchResult {
  const char *name, *description;
  double tokens_per_second, share;
  const char* limit = "peak";
};

// Arm has no name there, only its maker's and its part's numbers.
std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  std::string name;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::string value = line.substr(std::min(line.size(), line.find(':') + 2));
    if (line.starts_with("model name")) return value;
    if (line.starts_with("CPU implementer")) name = "Arm, implementer " + value;
    if (line.starts_with("CPU part")) name += ", part " + value;
  }
  return name.empty() ? "unknown" : name;
}

// The best of at least two runs, since the first touches fresh memory.
double tokens_per_second(double tokens, const std::function<void()>& work) {
  constexpr double kSeconds = 0.4;
  double shortest = INFINITY;
  const Stopwatch all;
  for (int runs = 0; runs < 2 || all.seconds() < kSeconds; ++runs) {
    const Stopwatch one;
    work();
    shortest = std::min(shortest, one.seconds());
  }
  return tokens / shortest;
}

Inputs made_up_inputs(int count, int length) {
  return Inputs(count, std::views::iota(0, length) | std::ranges::to<std::vector>());
}

void run_bench(CLI::App& app, const Parse& parse) {
  Destination destination;
  ModelOptions chosen{.prefix_cache_bytes = 0};
  destination.declare(app);
  chosen.declare_precision(app);
  chosen.declare_threads(app);
  parse();
  destination.reserve();

  Options options = chosen.options();
  const Model encoder = kMiniLm.load(options);
  options.log = nullptr;  // the decoder's notices would be the same
  const Model decoder = kGpt2.load(options);
  const ModelInfo& info = encoder.info();
  const double peak = peak_operations(info.precision, info.threads), bytes = kGpt2.bytes(info.precision);
  const double bandwidth = memory_bandwidth(static_cast<size_t>(bytes), info.threads);

  std::vector<BenchResult> results;
  const auto embed = [&](const char* name, const char* description, int count, int length) {
    const Inputs inputs = made_up_inputs(count, length);
    const double speed = tokens_per_second(count * length, [&] { encoder.embed(inputs); });
    results.push_back({name, description, speed, speed * kMiniLm.operations(length) / peak});
  };
  embed("sentences", "encoder, many inputs of 32 tokens", 40 * info.threads, 32);
  embed("passages", "encoder, many inputs of 512 tokens", 4 * info.threads, 512);
  embed("one_sentence", "encoder, one input of 32 tokens", 1, 32);

  // Every row goes through the last block too, which generate() would spare most of.
  constexpr int kPrompt = 512, kNewTokens = 32;
  const double reading = tokens_per_second(kPrompt, [&] { decoder.forward(made_up_inputs(1, kPrompt)); });
  results.push_back({"prompt", "decoder, a prompt of 512 tokens", reading, reading * kGpt2.operations(kPrompt) / peak});
  const GenerateOptions plain{.max_new_tokens = kNewTokens, .ignore_end_tokens = true, .draft = false};
  const double writing = tokens_per_second(kNewTokens, [&] { decoder.generate(made_up_inputs(1, 1), plain); });
  results.push_back({"decoding", "decoder, one token at a time", writing, writing * bytes / bandwidth, "bandwidth"});

  Table table({"work", ">tokens a second", ">share", "of"});
  std::vector<JsonRow> rows;
  for (const auto& [name, description, speed, share, limit] : results) {
    table.add({description, fmt::format("{:.0f}", speed), fmt::format("{:.0f}%", 100 * share), limit});
    rows.emplace_back().text("work", name).number("tokens_per_second", speed).number("share", share).text("of", limit);
  }
  if (destination.form() == Destination::Form::table) {
    return destination.write(
        fmt::format("sextant {} on {}\n{} with {}, {}; peak {:.0f} Gop/s, bandwidth {:.1f} GB/s\n\n{}", version(),
                    printable(cpu_name()), to_string(info.precision), info.instruction_set,
                    counted(info.threads, "thread"), peak / 1e9, bandwidth / 1e9, table.render()));
  }
  JsonRow row;
  row.text("version", version()).text("cpu", cpu_name()).text("instruction_set", info.instruction_set);
  row.text("precision", to_string(info.precision)).integer("threads", info.threads);
  destination.write(row.number("peak", peak).number("bandwidth", bandwidth).list("results", rows).line());
}

const Register kBench("bench", "This machine's speed, in a few seconds and with no download", run_bench);

}  // namespace
}  // namespace sextant::cli
