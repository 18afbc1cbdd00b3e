#include <algorithm>
#include <exception>
#include <list>

#include "engine/sampler.h"
#include "engine/sequences.h"
#include "engine/text_stream.h"

namespace sextant {
namespace engine {
namespace {

constexpr size_t kMostStreams = 32;
constexpr size_t kMostCacheBytes = size_t{1} << 30;  // of all streams together, unless one alone needs more
constexpr int kStepRowsPerThread = 256;

// One prompt while it is being continued.
struct Stream {
  Stream(const Loaded& model, const Sequence& prompt, int most_tokens, const GenerateOptions& options,
         size_t longest_token, kernels::Arena* reused)
      : input(prompt.input),
        tokens(prompt.ids),
        prompt_size(prompt.size()),
        final_size(most_tokens),
        tables(model.positions.tables(final_size)),
        cache(model.network.transformer().new_cache(final_size, model.info.geometry.layers,
                                                    reused != nullptr ? *reused : memory)),
        sampler(options, model.language_head().outputs(), tokens),
        text(options.stop, (final_size - prompt_size) * longest_token + 4) {
    tokens.reserve(final_size);
  }

  int unread() const { return static_cast<int>(tokens.size()) - cached; }

  size_t input;
  std::vector<int> tokens;
  int prompt_size, final_size, cached = 0;
  std::optional<int> chosen;
  std::shared_ptr<const positional::PositionTables> tables;
  kernels::Arena memory;
  kernels::KeyValues cache;
  Sampler sampler;
  TextStream text;
};

// Each step is one pass over the unread tokens of every stream: a stretch of a prompt, or the token chosen last.
// Between steps the calling thread takes the chosen tokens, and starts new streams in place of those that have ended.
class Generator {
 public:
  Generator(const Loaded& model, const std::vector<Sequence>& prompts, const GenerateOptions& options)
      : model_(model),
        transformer_(model.network.transformer()),
        prompts_(prompts),
        options_(options),
        results_(prompts.size()) {
    for (int id = 0; model.checkpoint.tokenizer && id < model.info.vocabulary; ++id)
      longest_token_ = std::max(longest_token_, bytes_of(id).size());
    stepping_.reserve(kMostStreams);
  }

  std::vector<Generation> run() {
    const layers::Head& head = model_.language_head();
    const ThreadBudget::Lease lease(model_.budget, model_.info.threads);
    layers::Pass& pass = lease[0].pass;
    step_rows_ = kStepRowsPerThread * lease.threads();
    transformer_.allocate(pass, step_rows_, lease.threads(), model_.network.widths(true), lease[0].arena);
    pass.segments.reserve(kMostStreams);
    if (prompts_.size() == 1) lone_cache_ = &lease[0].arena;

    parallel(lease.threads(), [&](const layers::Team& team) {
      while (true) {
        if (team.leads()) prepare_step(pass);
        team.sync();
        if (pass.segments.empty()) return;
        transformer_.forward(pass, {layers::Keep::last}, team);
        head.for_each_row(pass, team, [&](size_t segment, int, std::span<float> logits) {
          if (Stream& stream = *stepping_[segment]; stream.unread() == 0) stream.chosen = stream.sampler.choose(logits);
        });
        team.sync();
      }
    });
    if (error_) std::rethrow_exception(error_);
    return std::move(results_);
  }

 private:
  // Leaves the pass empty when all is done, or on an error.
  void prepare_step(layers::Pass& pass) noexcept {
    pass.segments.clear();
    try {
      streams_.remove_if([&](Stream& stream) { return stream.chosen && take_token(stream); });
      admit_prompts();
      if (options_.progress && !options_.progress(next_prompt_ - streams_.size(), prompts_.size())) throw Cancelled();
    } catch (...) {
      error_ = std::current_exception();
      return;
    }
    stepping_.clear();
    pass.x.count = 0;
    for (Stream& stream : streams_) {
      const int count = std::min(stream.unread(), step_rows_ - pass.x.count);
      if (count == 0) break;
      pass.segments.push_back({.row = pass.x.count,
                               .count = count,
                               .past = stream.cached,
                               .length = stream.cached + count,
                               .ids = &stream.tokens[stream.cached],
                               .positions = stream.tables.get(),
                               .cache = stream.cache,
                               .cache_has_layers = true});
      stepping_.push_back(&stream);
      stream.cached += count, pass.x.count += count;
    }
  }

  void admit_prompts() {
    for (; next_prompt_ < prompts_.size() && streams_.size() < kMostStreams; ++next_prompt_) {
      const Sequence& prompt = prompts_[next_prompt_];
      const int room = model_.info.max_tokens - prompt.size(),
                final_size = prompt.size() + std::min(room, options_.max_new_tokens);
      size_t tokens = final_size;
      for (const Stream& stream : streams_) tokens += stream.final_size;
      if (!streams_.empty() &&
          tokens * model_.info.geometry.layers * transformer_.cache_bytes_per_token() > kMostCacheBytes)
        return;

      results_[next_prompt_] = {
          .finish = room < options_.max_new_tokens ? Finish::context_full : Finish::max_new_tokens,
          .prompt_tokens = prompt.size()};
      if (final_size > prompt.size())
        streams_.emplace_back(model_, prompt, final_size, options_, longest_token_, lone_cache_);
    }
  }

  // Returns whether the stream has ended.
  bool take_token(Stream& stream) {
    const int id = *std::exchange(stream.chosen, std::nullopt);
    if (id < 0) model_.fail_as_not_finite();
    stream.tokens.push_back(id);
    const bool is_end = !options_.ignore_end_tokens && std::ranges::count(model_.checkpoint.end_tokens, id) > 0;
    const bool last = is_end || std::ssize(stream.tokens) == stream.final_size;
    const std::string_view text = stream.text.add(is_end ? "" : bytes_of(id), last);
    if (!text.empty() && options_.on_text && !options_.on_text(stream.input, text)) throw Cancelled();
    if (!last && !stream.text.stopped()) return false;

    Generation& result = results_[stream.input];
    result.text = stream.text.text();
    result.tokens.assign(stream.tokens.begin() + stream.prompt_size, stream.tokens.end());
    if (is_end || stream.text.stopped())
      result.finish = stream.text.stopped() ? Finish::stop_string : Finish::end_token;
    return true;
  }

  std::string_view bytes_of(int id) const {
    return model_.checkpoint.tokenizer ? model_.checkpoint.tokenizer->bytes(id) : "";
  }

  const Loaded& model_;
  const layers::Transformer& transformer_;
  const std::vector<Sequence>& prompts_;
  const GenerateOptions& options_;
  std::vector<Generation> results_;
  size_t longest_token_ = 0, next_prompt_ = 0;
  int step_rows_ = 0;
  kernels::Arena* lone_cache_ = nullptr;  // a lone prompt uses the workspace, whose pages are there from the last call
  std::list<Stream> streams_;
  std::vector<Stream*> stepping_;  // one for each segment of the pass
  std::exception_ptr error_;
};

}  // namespace
}  // namespace engine

std::vector<Generation> Model::generate(const Inputs& prompts, const GenerateOptions& options) const {
  const engine::Loaded& model = *state_;
  model.language_head();
  engine::Sampler::check(options);
  if (!options.stop.empty()) model.tokenizer();
  const engine::Sequences sequences = read_inputs(model, prompts, {.limit = model.info.max_tokens});
  for (const engine::Sequence& prompt : sequences.all) {
    if (prompt.ids.empty()) throw InputError(prompt.input, "the prompt is empty, so there is nothing to continue");
  }
  return engine::Generator(model, sequences.all, options).run();
}

}  // namespace sextant
