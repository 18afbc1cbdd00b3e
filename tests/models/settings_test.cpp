// The settings beside the weights. tests/reference/make_settings.py recorded what transformers 4 and 5 make of each.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "cases.h"
#include "engine/inputs.h"
#include "models/checkpoint.h"

namespace sextant::test {
namespace {

constexpr const char* kSettings = "tokenizer_config.json";

// Unlike TinyCopy::change, it keeps a null, which transformers tells from an absent key.
void set_keys(const TinyCopy& copy, const io::Json& files) {
  for (const auto& [name, keys] : files.members()) {
    const std::filesystem::path file = copy.path() / name;
    const io::Json old = std::filesystem::exists(file) ? io::Json::load(file) : io::Json();
    std::vector<std::string> members;
    const auto keep = [&](std::string_view key, const io::Json& value) {
      if (value.dump() != R"("absent")") members.push_back(io::json_string(key) + ":" + value.dump());
    };
    for (const auto& [key, value] : old.members()) keep(key, keys.has(key) ? keys[key] : value);
    for (const auto& [key, value] : keys.members()) {
      if (!old.has(key)) keep(key, value);
    }
    copy.remove(std::string(name));
    if (keys) copy.write(std::string(name), fmt::format("{{{}}}", fmt::join(members, ",")));
  }
}

void expect_results(const TinyCopy& copy, const io::Json& inputs, const io::Json& usual, const io::Json& changed) {
  const auto expected = [&](const char* key) { return changed[key] ? changed[key] : usual[key]; };
  const Input short_pair("the sea", "a ship");
  if (usual["score"]) {
    EXPECT_NEAR(copy.load().classify({short_pair}, {.logits = true}).values.values[0], expected("score").number(),
                1e-4);
  } else if (usual["tokens"]) {
    const Model model = copy.load();
    const GenerateOptions options{.max_new_tokens = static_cast<int>(inputs["new_tokens"].integer())};
    const std::vector<io::Json> prompts = inputs["prompts"].items();
    for (size_t i = 0; i < prompts.size(); ++i) {
      EXPECT_EQ(model.generate({std::string(prompts[i].string())}, options)[0].tokens,
                ids_of(expected("tokens").items().at(i)));
    }
  } else if (usual["hidden"]) {
    EXPECT_NEAR(copy.load().forward({short_pair}).values.values.back(), expected("hidden").number(), 1e-4);
  } else {
    engine::ModelState model(copy.path(), {.precision = Precision::f32});
    const models::Checkpoint& checkpoint = model.checkpoint;
    const tokenizer::Tokenizer& tokenizer = *checkpoint.tokenizer;
    const std::string text(inputs["text"].string());
    const auto pair = tokenizer.wrap(tokenizer.encode(text), tokenizer.encode(inputs["second"].string()));
    EXPECT_EQ(pair.ids, ids_of(expected("pair")));
    if (checkpoint.family != "distilbert") {  // which has no use for types
      EXPECT_EQ(std::reduce(pair.types.begin(), pair.types.end()), expected("typed").integer());
    }
    model.info.vocabulary = tokenizer.size();  // added tokens have no embedding, but nothing is computed
    const engine::InputOptions cut{
        .long_inputs = Long::truncate, .limit = 6, .truncate_start = checkpoint.truncate_start};
    EXPECT_EQ(engine::read_inputs(model, {text}, cut).all[0].ids, ids_of(expected("cut")));
    EXPECT_EQ(checkpoint.max_tokens, expected("limit").integer());
    EXPECT_EQ(tokenizer.decode(pair.ids, true), expected("decoded").string());
  }
}

// Only these may be refused. Every other key must give transformers' result.
bool may_refuse(std::string_view key, const io::Json& base) {
  if (key == "model_input_names") return base["checkpoint"].string() == "gpt2";
  if (key == "unk_token") return base["checkpoint"].string() == "bert";
  constexpr std::string_view kRefused[] = {"split_special_tokens",
                                           "fast_tokenizer_files",
                                           "init_inputs",
                                           "exponential_decay_length_penalty",
                                           "encoder_repetition_penalty",
                                           "encoder_no_repeat_ngram_size",
                                           "guidance_scale",
                                           "watermarking_config"};
  return std::ranges::contains(kRefused, key);
}

class SavedBy : public testing::TestWithParam<int> {};

TEST_P(SavedBy, EachSettingGivesTransformersResultOrIsRefusedByName) {
  const io::Json record = io::Json::load(fixture(fmt::format("models/settings-{}.json", GetParam())));
  int compared = 0;
  for (const io::Json& base : record["bases"].items()) {
    SCOPED_TRACE(fmt::format("{} with {}", base["checkpoint"].string(), base["files"].dump().substr(0, 160)));
    for (const io::Json& each : base["cases"].items()) {
      const io::Json change = each.items()[0], results = each.items()[1];
      if (results["error"]) continue;  // there is no result to match
      SCOPED_TRACE(change.dump());
      const TinyCopy copy(std::string(base["checkpoint"].string()));
      set_keys(copy, base["files"]);
      set_keys(copy, change);
      try {
        expect_results(copy, record, base["results"], results);
        ++compared;
      } catch (const std::exception& error) {
        const auto [key, value] = change.members().at(0).second.members().at(0);
        EXPECT_TRUE(may_refuse(key, base) && std::string_view(error.what()).contains(key)) << error.what();
      }
    }
  }
  EXPECT_GT(compared, 300);
}

INSTANTIATE_TEST_SUITE_P(Transformers, SavedBy, testing::Values(4, 5), testing::PrintToStringParamName());

TEST(Settings, AnAdapterIsRefusedWithHowToMergeIt) {
  const TinyCopy copy("embedder");
  copy.write("adapter_config.json", R"({"peft_type": "LORA"})");
  EXPECT_TRUE(fails_with([&] { copy.load(); }, {"adapter_config.json", "merge_and_unload"}));
  copy.remove("config.json");
  EXPECT_TRUE(fails_with([&] { copy.load(); }, {"adapter_config.json", "merge_and_unload"}));
}

TEST(Settings, AClassWithCodeOfItsOwnIsRefused) {
  const TinyCopy copy("bert");
  copy.change(kSettings, R"({"tokenizer_class": "RoFormerTokenizer"})");
  EXPECT_TRUE(fails_with([&] { copy.load(); }, {"tokenizer_class", "RoFormerTokenizer", "PreTrainedTokenizerFast"}));
}

TEST(Settings, ATokenPastTheEmbeddingsFailsOnlyTheInputThatHasIt) {
  const TinyCopy copy("gpt2");
  const Array usual = copy.load().embed({"the sea"}).values;
  copy.change("tokenizer.json", R"({"added_tokens": [{"id": 0, "content": "<|endoftext|>", "special": true},
                                                     {"id": 260, "content": "<pad>", "special": true}]})");
  copy.change("config.json", R"({"pad_token_id": 260, "architectures": ["GPT2ForSequenceClassification"]})");
  const Model model = copy.load();
  EXPECT_EQ(model.embed({"the sea"}).values.values, usual.values);
  EXPECT_EQ(model.classify({"the sea"}).values.columns(), 3);
  EXPECT_TRUE(fails_with([&] { model.embed({"the sea", "a<pad>", "a"}); }, {"<pad>", "260", "259"}));
}

TEST(Settings, RopesOriginalLengthIsReadAsTheSavingVersionReadsIt) {
  const auto spec = [](const char* version, const char* type, const char* top) {
    const TinyCopy copy("llama");
    copy.change("config.json", fmt::format(R"({{"transformers_version": "{}", "original_max_position_embeddings": {},
        "rope_scaling": {{"type": "{}", "factor": 3, "original_max_position_embeddings": 32,
        "short_factor": [1, 1, 1, 1, 1, 1, 1, 1], "long_factor": [2, 2, 2, 2, 2, 2, 2, 2]}}}})",
                                           version, top, type));
    const std::string whole = copy.load().info().positional;
    return whole.substr(whole.find("original="));
  };
  EXPECT_TRUE(spec("5.0.0", "yarn", "16").starts_with("original=16,scaling=yarn,factor=3"));
  EXPECT_TRUE(spec("4.57.6", "yarn", "16").starts_with("original=32,scaling=yarn,factor=3"));
  EXPECT_TRUE(spec("5.0.0", "longrope", "null").starts_with("original=32,scaling=longrope,factor=3"));
  EXPECT_TRUE(spec("4.57.6", "longrope", "null").starts_with("original=64,scaling=longrope,factor=3"));
  EXPECT_TRUE(spec("4.57.6", "longrope", "16").starts_with("original=16,scaling=longrope,factor=4"));
}

TEST(Settings, RopeScalingInTheConfigRaisesTheLimitAsTheSameSpecDoes) {
  const auto limit = [](const std::string& scaling) {
    const TinyCopy copy("llama");
    copy.change("config.json", fmt::format(R"({{"rope_scaling": {{"factor": 4, {}}}}})", scaling));
    return copy.load().info().max_tokens;
  };
  for (const char* type : {"yarn", "linear", "dynamic"}) {
    const Options same{.positional = fmt::format("rope:scaling={},factor=4", type)};
    EXPECT_EQ(limit(fmt::format(R"("type": "{}")", type)), TinyCopy("llama").load(same).info().max_tokens) << type;
  }
  EXPECT_EQ(limit(R"("type": "yarn", "original_max_position_embeddings": 64)"), 256);
  // These configs count the scaling in their 64 positions.
  EXPECT_EQ(limit(R"("type": "yarn", "original_max_position_embeddings": 16)"), 64);
  EXPECT_EQ(limit(R"("type": "llama3", "original_max_position_embeddings": 32,
                     "low_freq_factor": 1, "high_freq_factor": 4)"),
            64);
}

TEST(Settings, ASideFileChangesTheFingerprintOnlyIfItChangesIds) {
  const TinyCopy copy("bert");
  const std::string usual = copy.load().fingerprint();
  copy.write("special_tokens_map.json", R"({"mask_token": "[MASK]"})");
  EXPECT_EQ(copy.load().fingerprint(), usual);
  copy.write("added_tokens.json", R"({"<x>": 70})");
  const std::string with_token = copy.load().fingerprint();
  EXPECT_NE(with_token, usual);
  copy.write("added_tokens.json", R"({"<y>": 70})");
  EXPECT_NE(copy.load().fingerprint(), with_token);
}

TEST(Settings, AreShownWithTheVersionThatDecides) {
  const TinyCopy copy("bert");
  copy.change(kSettings, R"({"add_eos_token": true, "colour": "blue", "do_lower_case": null})");
  copy.change("tokenizer.json", R"({"normalizer": {"type": "BertNormalizer", "lowercase": false}})");
  const Model model = copy.load();
  EXPECT_EQ(setting_of(model, "transformers"), "5, where versions 4 and 5 disagree, from config.json");
  EXPECT_EQ(setting_of(model, "add_eos_token"),
            "true, without effect here in transformers 5, from tokenizer_config.json");
  EXPECT_EQ(setting_of(model, "without effect"), "backend, colour, from tokenizer_config.json");
  EXPECT_EQ(setting_of(model, "differs from transformers"),
            "the case is kept, with no do_lower_case, from tokenizer.json");
  EXPECT_TRUE(setting_of(model, "token_types").starts_with("as in the template"));
}

TEST(Settings, EveryModelHasAQueryAndADocumentPrompt) {
  const TinyCopy copy("embedder");
  copy.change("config_sentence_transformers.json", R"({"prompts": {"title": "a: "}, "default_prompt_name": "title"})");
  const Model model = copy.load();
  for (const char* name : {"query", "document"}) {
    EXPECT_EQ(model.embed({"sea"}, {.prompt_name = name}).values.values,
              model.embed({"sea"}, {.prefix = ""}).values.values);
  }
}

TEST(RealSettings, OverruleTokenizerJson) {
  const auto ids = [](const std::string& name, const std::string& settings, const char* text) {
    const TempFolder folder;
    for (const char* file : {"config.json", "tokenizer.json"}) {
      folder.write(file, read_file(io::Repository(name).find(file).value()));
    }
    folder.write(kSettings, settings);
    return Tokenizer(folder.path()).encode({text})[0];
  };
  const std::string gpt2 = "openai-community/gpt2", roberta = "FacebookAI/roberta-base";
  SKIP_UNLESS_FETCHED(ids(gpt2, "{}", ""), ids(roberta, "{}", ""));
  EXPECT_EQ(ids(gpt2, R"({"added_tokens_decoder": {"50257": {"content": "<turn>", "special": true}}})", "a<turn>b"),
            std::vector({64, 50257, 65}));
  EXPECT_EQ(ids(roberta, R"({"add_prefix_space": true})", "Owls hunt"), std::vector({0, 14136, 6634, 8131, 2}));
}

}  // namespace
}  // namespace sextant::test
