// What `generate` and `chat` share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "job/job.h"
#include "model_options.h"

namespace sextant::cli {

/// The options that choose the model and how it decodes.
struct GenerationOptions {
  ModelOptions model{.name = "HuggingFaceTB/SmolLM2-135M-Instruct"};
  GenerateOptions decoding;

  void declare(CLI::App& app);
};

/// One result for each record. It throws InputError for a bad one.
using Generator = std::function<std::vector<Generation>(const Inputs&, const GenerateOptions&)>;

/// The job that runs `generate` on a file's records. `model` must outlive it.
Computation generation_job(const Model& model, const Generator& generate, const GenerateOptions& options,
                           bool as_table);

/// Streams the text to standard output, unless JSON is asked for, and then says how it went. The callbacks in `options`
/// are called too.
Generation continue_prompt(const Model& model, const Input& prompt, GenerateOptions options, Destination& destination);

/// All of standard input, less its last line break.
Input read_standard_input(InputOptions source);

}  // namespace sextant::cli
