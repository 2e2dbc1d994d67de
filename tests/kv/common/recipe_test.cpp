#include "generators/kv/prefix/recipe.hpp"
#include "generators/kv/write/recipe.hpp"
#include "generators/noise.hpp"
#include "model/errors.hpp"
#include "tests/catch.hpp"
#include "tests/kv/common/support.hpp"

namespace warpsift::kv::testing {
namespace {

using List = std::vector<int64_t>;

void check_draws(const Subject& subject) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SeededChoices choices(seed);
    // Large budgets are too rare in a run to be left to chance here.
    const std::any recipe = subject.op.draw(choices, {subject.contract, int64_t{16} << (seed % 21)});
    const std::string text = subject.text(recipe);
    INFO(text);
    REQUIRE(subject.op.outside(recipe, subject.contract).value_or("inside") == "inside");
    REQUIRE(subject.text(subject.parse(text)) == text);
  }
}

std::string error_in(const Subject& subject, const std::string& json) {
  try {
    subject.parse(json);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

TEST_CASE("Drawn writes are valid, inside their contract, and survive JSON") {
  for (
      const std::string& contract : std::vector<std::string>{
          "{}", wide_write_contract(R"(["slots", "real_tokens"])"),
          R"({"layouts": ["hnd"], "padding": "none"})",
          R"({"dtypes": ["bfloat16"], "layouts": ["nhd", "token_stride", "offset"],
               "limits": {"head_size": {"values": [64, 128, 512]}, "heads": {"max": 32}}})",
          R"({"recompiles_on": ["heads", "head_size", "block_size", "tokens"], "short_addresses": "allowed"})",
          R"({"short_addresses": "allowed", "limits": {"tokens": {"multiple_of": 4, "min": 4},
               "block_size": {"min": 16, "multiple_of": 16}, "blocks": {"min": 2, "max": 6}}})",
          R"({"limits": {"blocks": {"values": [8, 64]}}})", wide_write_contract(R"(["packed_value_cache"])"),
          R"({"arguments": ["packed_key_cache"], "cache_dtype": "any", "recompiles_on": ["head_size"]})",
          R"({"arguments": ["packed_value_cache"], "dtypes": ["float16"],
               "limits": {"head_size": {"values": [20, 64]}, "block_size": {"multiple_of": 3}}})",
          R"({"reserved": "finite", "layouts": ["nhd", "far"], "limits": {"blocks": {"min": 2}}})",
          R"({"reserved": "untouched", "arguments": ["reserved_slot"], "limits": {"blocks": {"max": 3}}})"}) {
    INFO(contract);
    check_draws({"kv.write", contract});
  }
}

TEST_CASE("Drawn histories are valid, inside their contract, and survive JSON") {
  for (const char* contract :
       {"{}", R"({"writer": "own", "dtypes": ["float16"], "limits": {"head_size": {"values": [64]}}})",
        R"({"limits": {"block_size": {"multiple_of": 256, "min": 256}, "blocks": {"min": 8}}})",
        R"({"arguments": ["lora", "lora_name", "salt", "images"]})", R"({"arguments": ["lora", "images"]})",
        R"({"limits": {"blocks": {"max": 4}, "requests": {"max": 1}}})",
        R"({"limits": {"blocks": {"values": [16]}, "prompt_length": {"min": 2, "max": 12}}})"}) {
    INFO(contract);
    check_draws({"kv.prefix", contract});
  }
}

TEST_CASE("Drawn cases reach every trait") {
  const auto reached = [](const Subject& subject) {
    Traits all;
    for (uint64_t seed = 0; seed < 300; ++seed)
      all.merge(subject.op.traits(subject.draw(seed), subject.contract));
    return all;
  };
  CHECK(reached({"kv.write", wide_write_contract(R"(["real_tokens"])")}) ==
        Traits{"any_bits", "bfloat16", "block_stride", "count", "dummy_block", "empty", "float16",
               "head_stride", "hnd", "inner_strides", "int64", "interleaved", "offset", "sentinel",
               "short_addresses", "token_stride", "unaligned"});
  CHECK(reached({"kv.prefix", "{}"}) == Traits{"batched", "finish", "small_pool", "varied_text"});
  CHECK(
      reached({"kv.prefix", R"({"arguments": ["lora", "lora_name", "salt", "images"]})"}) ==
      Traits{"batched", "finish", "image", "lora", "salt", "shared_lora_name", "small_pool", "varied_text"});
}

TEST_CASE("A write that uses what the contract lacks is outside it") {
  const Subject subject("kv.write", R"({"layouts": ["nhd", "offset"], "limits": {"heads": {"max": 1}}})");
  const auto why = [&](const std::string& fields) {
    const std::string base =
        R"({"blocks": 2, "block_size": 1, "head_size": 1, "requests": [{"tokens": 1}], )";
    return subject.op.outside(subject.parse(base + fields + "}"), subject.contract).value_or("");
  };
  CHECK(why(R"("heads": 1, "key": {"offset": 4}, "padding": "dummy_block")").empty());
  CHECK(why(R"("heads": 2)") == "heads = 2 is outside its limits");
  CHECK(why(R"("heads": 1, "key": {"offset": 1})") == "it has the layout unaligned");
  CHECK(why(R"("heads": 1, "padding": "sentinel")") == "it has the padding sentinel");
  CHECK(why(R"("heads": 1, "position_dtype": "int64")") == "it takes no int64 indices");
  CHECK(why(R"("heads": 1, "reserved": 0)") == "it has a reserved slot");
  CHECK(why(R"("heads": 1, "packing": "keys", "pack": 1)") == "its cache has the packing keys");
}

TEST_CASE("An invalid KV recipe is refused with its field and cause") {
  const auto check = [](const char* op, const std::string& json, const char* wanted) {
    const std::string error = error_in({op, "{}"}, json);
    INFO(error);
    CHECK(error.find(wanted) != std::string::npos);
  };
  const std::string write =
      R"({"block_size": 2, "heads": 1024, "head_size": 4096, "requests": [{"tokens": 3}], )";
  check("kv.write", write + R"("blocks": 1})", "blocks: is 1, and the batch needs 2");
  check("kv.write", write + R"("blocks": 1048576})", "blocks: the cache may span at most");
  check("kv.write", write + R"("blocks": 2, "real": 1})", "real: needs a \"padding\"");
  check("kv.write", write + R"("blocks": 2, "padding": "sentinel", "holes": [3]})", "holes");
  check("kv.write", write + R"("blocks": 2, "dtype": "int32"})", "dtype");
  check("kv.write", write + R"("blocks": 2, "reserved": 0})", "blocks: is 2, and the batch needs 3");
  check("kv.write", write + R"("blocks": 3, "reserved": 6})", "reserved");
  check("kv.write", write + R"("blocks": 2, "padding": "reserved_slot"})", "padding: needs a \"reserved\"");
  check("kv.write", write + R"("blocks": 2, "packing": "both"})",
        "block_size: must be a whole number of packs");

  const std::string prefix = R"({"block_size": 2, "requests": [{"prompt": 4}], )";
  check("kv.prefix", prefix + R"("history": [{"finish": 1}]})", "history: names a request");
  check("kv.prefix", prefix + R"("history": [{}]})", "either \"run\" or \"finish\"");
  check("kv.prefix", prefix + R"("history": [{"run": [{"request": 0}, {"request": 0}]}]})", "twice");
  check("kv.prefix", prefix + R"("history": [], "blocks": 3})", "blocks");
}

TEST_CASE("Writes expand to the same bits in every release") {
  Call call;
  const auto digest = [&](const char* arguments, const std::string& fields) {
    const Subject subject("kv.write", wide_write_contract(arguments));
    const std::string base = R"({"blocks": 9, "block_size": 4, "heads": 3, "head_size": 10, "seed": 7,
                                 "requests": [{"cached": 5, "tokens": 9}, {"tokens": 7}], )";
    call.clear();
    subject.op.expand(subject.parse(base + fields + "}"), subject.contract, call);
    return call.digest();
  };
  std::vector<uint64_t> digests;
  for (const std::string dtype : {"float32", "float16", "bfloat16"}) {
    for (const char* values : {"counting", "noise", "any_bits"}) {
      digests.push_back(digest("[]", R"("dtype": ")" + dtype + R"(", "values": ")" + values + '"'));
    }
  }
  const char* const every_form = R"(["slots", "block_ids", "positions", "last_page_lengths", "real_tokens"])";
  for (
      const char* fields :
      {R"("padding": "sentinel", "real": 11, "holes": [2], "placement": "descending")",
       R"("padding": "dummy_block", "real": 11, "garbage": "stale", "placement": "shuffled")",
       R"("padding": "count", "real": 3, "garbage": "wild", "index_dtype": "int64", "position_dtype": "int32")",
       R"("padding": "short_addresses", "real": 3)",
       R"("order": "hnd", "interleaved": true, "cache": {"offset": 1, "gap": 2, "head_gap": 3},
           "key": {"gap": 4}, "value": {"offset": 5, "head_gap": 6})"}) {
    digests.push_back(digest(every_form, fields));
  }
  digests.push_back(digest(R"(["kv_cache"])", R"("values": "noise")"));
  CHECK(digests == std::vector<uint64_t>{0x55e6eca5fab80186, 0x04bea3fa405a1633, 0x22cb26cf873036a8,
                                         0xa8b1e8ea788401c0, 0x7c2d218d20cf90ab, 0xac7e34e438192522,
                                         0x4abb9b979da13b84, 0xf472afd50b96e558, 0xf1239e510e6af967,
                                         0xdc10b9bf5fe0dc92, 0x1f557b6455183e8b, 0x7a2534c17aecfd1f,
                                         0x328b667c4e76bbe5, 0x23313542fc0287bb, 0xbedd996389e0d813});
}

TEST_CASE("Requests expand to the same tokens in every release") {
  PrefixRecipe recipe;
  CHECK(recipe.tokens_of({.prompt = 3}) == List{1000, 1001, 1002, 1003});
  CHECK(recipe.tokens_of({.prompt = 3, .branch = 2, .fork = 2, .edits = {{0, -1001}, {9, 1}}}) ==
        List{vocabulary - 1, 1001, 3002, 3003});
  recipe.period = 2;
  CHECK(recipe.tokens_of({.prompt = 3}) == List{1000, 1001, 1000, 1001});
  recipe.text = Text::noise;
  recipe.seed = 7;
  CHECK(recipe.tokens_of({.prompt = 3, .branch = 1, .fork = 3}) == List{249413, 182526, 249413, 205664});
}

}  // namespace
}  // namespace warpsift::kv::testing
