#include <cmath>
#include <numeric>

#include "generators/noise.hpp"
#include "model/errors.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

uint64_t digest_of(const Recipe& recipe, const Contract& contract) {
  Call call;
  op_of(recipe.verb).expand(recipe, contract, call);
  return call.digest();
}

/// The names, layouts and host scalars of a call, which a captured graph fixes.
std::vector<std::tuple<std::string, Layout, double>> frozen_part(const Recipe& recipe,
                                                                 const Contract& contract) {
  Call call;
  op_of(recipe.verb).expand(recipe, contract, call);
  std::vector<std::tuple<std::string, Layout, double>> part;
  for (const Call::Argument& argument : call.arguments()) {
    part.emplace_back(argument.name, argument.layout, argument.on_host ? call.before(argument).number() : 0);
  }
  return part;
}

std::string error_of(Verb verb, std::string_view json) {
  try {
    recipe_from(verb, json);
    return "none";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST_CASE("Drawn, varied and stepped recipes are valid, inside their contract, and survive JSON") {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SeededChoices choices(seed);
    const Verb verb = seed % 2 == 0 ? Verb::filter : Verb::sample;
    const Op& op = op_of(verb);
    const Contract contract = random_contract(verb, choices);
    const Scope scope{contract, draw_elements(choices, contract, 1 << 16)};
    const auto drawn = std::any_cast<Recipe>(op.draw(choices, scope));
    const auto varied = std::any_cast<Recipe>(op.vary(drawn, choices, scope));
    const auto stepped =
        std::any_cast<Recipe>(op.at_step(drawn, {Action::replay, 0, 1 + choices.between(0, 9)}, contract));
    CAPTURE(seed);
    for (const Recipe& recipe : {drawn, varied, stepped}) {
      REQUIRE(op.outside(recipe, contract).value_or("inside") == "inside");
      REQUIRE(digest_of(recipe_from(verb, text_of(recipe)), contract) == digest_of(recipe, contract));
    }
    REQUIRE((frozen_part(stepped, contract) == frozen_part(drawn, contract)));
  }
}

TEST_CASE("Large budgets reach real vocabularies, and beyond") {
  const Contract contract = contract_from(Verb::filter, "{}");
  std::set<int64_t> vocabularies;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SeededChoices choices(seed);
    vocabularies.insert(std::any_cast<Recipe>(op_of(Verb::filter).draw(choices, {contract, 1 << 20})).vocab);
  }
  CHECK(*vocabularies.rbegin() > 262144);
  CHECK(std::ranges::any_of(std::array{32000, 128256, 151936, 262144},
                            [&](int real) { return vocabularies.contains(real); }));
}

TEST_CASE("Every pattern expands to the bits that it always did") {
  const Contract contract = contract_from(Verb::filter, R"({"arguments": ["top_k"]})");
  const std::vector<std::pair<std::string, uint64_t>> pinned{
      {R"("value": 0.1)", 0x6B0E1C3FC98979AC},
      {R"("pattern": "levels", "levels": 7, "value": -1, "scale": 0.3, "seed": 1)", 0xC3AA85D8FEAB8426},
      {R"("pattern": "bell", "value": 2, "scale": 3, "seed": 2)", 0x17EC45D4CD1D6150},
      {R"("pattern": "uniform", "scale": 0.7, "seed": 3)", 0xDCFAEAA08657E106},
      {R"("pattern": "peaked", "scale": 1.3, "seed": 4)", 0x689BC48457374419},
      {R"("pattern": "ramp", "value": 5, "scale": -0.01)", 0xB93C570A5265A996},
      {R"("pattern": "adjacent", "levels": 6, "seed": 5)", 0x9B6F4DBCCCFD4B50},
      {R"("pattern": "ladder", "value": -1, "levels": 50)", 0xC7251778939BD9BB},
      {R"("pattern": "wide", "scale": 1e10, "levels": 128, "seed": 6)", 0x325275EF8A829803},
      {R"("pattern": "bell", "scale": 40, "exponent": true, "variation": 9)", 0x335507CF464C93A5},
      {R"("patches": [{"at": 3, "count": 550, "every": 2, "share": 0.4, "pattern": "uniform", "seed": 7},
                      {"at": 1, "value": "-inf"}])",
       0x4C1F3BD7FCEEFE4B}};
  for (const auto& [row, digest] : pinned) {
    uint64_t all_dtypes = 0;
    for (const std::string dtype : {"float32", "float16", "bfloat16"}) {
      const std::string json =
          R"({"vocab": 1111, "height": 2, "dtype": ")" + dtype + R"(", "rows": [{)" + row + "}]}";
      all_dtypes = noise64(all_dtypes, digest_of(recipe_from(Verb::filter, json), contract));
    }
    CAPTURE(row);
    CHECK(all_dtypes == digest);
  }
}

TEST_CASE("Probabilities, draws, seeds, garbage and steps expand to the bits that they always did") {
  const Contract contract =
      contract_from(Verb::sample, R"({"arguments": ["probs", "temperature", "top_k", "top_p", "min_p",
      "real_rows", "seeds", "seed", "offset", "indices", "log_probs"], "index_dtypes": ["int32", "int64"]})");
  Recipe recipe =
      recipe_from(Verb::sample, R"({"input": "probs", "vocab": 19, "height": 40, "real_rows": 3, "garbage": 5,
      "input_placement": {"row_gap": 3, "offset": 1}, "top_k_dtype": "int64", "seed": 8, "offset": 12, "rows": [
      {"pattern": "peaked", "exponent": true, "total": 1, "top_k": 4, "min_p": 0.1},
      {"values": [1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0], "total": 1, "top_p": 0.9}]})");
  const Step step{Action::replay, 2, 3};
  CHECK(digest_of(recipe, contract) == 0xFBA47D12228B48A8U);
  CHECK(digest_of(std::any_cast<Recipe>(op_of(Verb::sample).at_step(recipe, step, contract)), contract) ==
        0x91678555621A171EU);
  recipe.draws = {{5}, {0, Settings{.top_k = 2}}, {5}, {39}, {1}};
  CHECK(digest_of(std::any_cast<Recipe>(op_of(Verb::sample).at_step(recipe, step, contract)), contract) ==
        0xE4C5BDE44D4ED4B6U);
}

TEST_CASE("The bell pattern has mean 0 and deviation 1, and few ties") {
  const Recipe recipe = recipe_from(Verb::filter, R"({"vocab": 32000, "rows": [{"pattern": "bell"}]})");
  const std::vector<float> values = values_of(recipe, recipe.rows[0]);
  CHECK(std::abs(std::accumulate(values.begin(), values.end(), 0.0) / 32000) < 0.02);
  CHECK(std::abs(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 32000 - 1) < 0.03);
  CHECK(std::set(values.begin(), values.end()).size() > 31900);
}

TEST_CASE("A setting that is off is passed as the contract says, or left out") {
  const Recipe recipe = recipe_from(Verb::filter, R"({"vocab": 5, "rows": [{"top_k": 2}, {}]})");
  Call call;
  op_of(Verb::filter)
      .expand(recipe, contract_from(Verb::filter, R"({"arguments": ["top_k", "top_p", "min_p"],
      "omissible": ["top_k", "min_p"], "scalars": ["top_p"], "top_k_off": "minus_one", "top_p_off": "zero"})"),
              call);
  CHECK(call.before("top_k").integer({0}) == 2);
  CHECK(call.before("top_k").integer({1}) == -1);
  CHECK(call.before("top_p").number() == 0);
  CHECK_FALSE(call.has("min_p"));
}

TEST_CASE("A case outside the contract says why") {
  const Contract contract =
      contract_from(Verb::filter, R"({"arguments": ["top_k", "temperature"], "scalars": ["top_k"]})");
  const auto reason = [&](const std::string& rows) {
    return op_of(Verb::filter)
        .outside(recipe_from(Verb::filter, R"({"vocab": 2, "rows": )" + rows + "}"), contract)
        .value_or("inside");
  };
  CHECK(reason(R"([{"values": ["-inf", 1], "top_k": 2}])") == "inside");
  CHECK(reason(R"([{"top_p": 0.5}])") == "it takes no top_p");
  CHECK(reason(R"([{"top_k": 3}])") == "top_k = 3 is outside its limits");
  CHECK(reason(R"([{"top_k": 1}, {"top_k": 2}])") == "it takes one top_k a batch");
  CHECK(reason(R"([{"temperature": 0}])") == "it takes no temperature of 0");
  CHECK(reason(R"([{}, {"value": "-inf"}])") == "row 1: it takes no row without a distribution");
  CHECK(reason(R"([{"value": 3e38, "temperature": 0.5}])") ==
        "row 0: a maximum over its temperature overflows");
  CHECK(reason("[]") == "it takes no empty batch");
}

TEST_CASE("A bad recipe is refused with the name of its field") {
  const std::vector<std::array<const char*, 2>> mistakes{
      {R"({"vocab": 0, "rows": [{}]})", "vocab"},
      {R"({"vocab": 3, "rows": [{"values": [1, 2]}]})", "values"},
      {R"({"vocab": 3, "rows": [{"patches": [{"at": 1, "count": 2, "every": 2}]}]})", "patches"},
      {R"({"vocab": 3, "rows": [{"top_k": 0}]})", "top_k"},
      {R"({"vocab": 3, "rows": [{"top_p": "nan"}]})", "top_p"},
      {R"({"vocab": 3, "rows": [{}], "real_rows": 2})", "real_rows"},
      {R"({"vocab": 3, "rows": [], "height": 2})", "height"},
      {R"({"vocab": 3, "rows": [{}], "draws": [{"row": 1}]})", "draws"},
      {R"({"vocab": 1000000, "rows": [{}], "height": 1000})", "2^28"},
      {R"({"vocab": 1, "rows": [{"packed": {"dtype": "float32", "base64": "AA*AAA=="}}]})", "base64"},
      {R"({"vocab": 1, "rows": [{"packed": {"dtype": "float32", "base64": "AAA="}}]})", "base64"}};
  for (const auto& [json, field] : mistakes) {
    const std::string error = error_of(Verb::sample, json);
    CAPTURE(json, error);
    CHECK(error.find(field) != std::string::npos);
  }
  CHECK(error_of(Verb::filter, R"({"vocab": 3, "rows": [{}], "seed": 1})") != "none");
}

TEST_CASE("An imported tensor keeps its exact bits, is stored compactly, and seeds other cases") {
  const Op& op = op_of(Verb::filter);
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const int64_t vocab : {7, 1000, 1001, 1002}) {
      const Layout layout = Layout::dense(dtype, {2, vocab});
      std::vector<std::byte> bytes(layout.storage_bytes());
      const Tensor logits(layout, bytes.data());
      for (int64_t i = 0; i < 2 * vocab; ++i)
        logits.set_number({i / vocab, i % vocab}, i == 3 ? -INFINITY : 9 * std::sin(i));
      const std::string text = text_of(std::any_cast<Recipe>(op.import_tensor(logits)));
      CHECK(text.size() < bytes.size() * 4 / 3 + 400);

      const Recipe recipe = recipe_from(Verb::filter, text);
      Call call;
      op.expand(recipe, contract_from(Verb::filter, "{}"), call);
      CHECK(std::equal(bytes.begin(), bytes.end(), call.before("logits").address()));

      SeededChoices choices(vocab);
      const Contract on_probs = contract_from(Verb::filter, R"({"arguments": ["probs", "top_k"]})");
      const auto varied = std::any_cast<Recipe>(op.vary(recipe, choices, {on_probs, 16}));
      CHECK(varied.vocab == vocab);
      CHECK_FALSE(op.outside(varied, on_probs));
    }
  }
  std::array<std::byte, 64> bytes{};
  for (const Layout& layout : {Layout::dense(DType::int32, {4}), Layout::dense(DType::float32, {2, 2, 2}),
                               Layout::dense(DType::float32, {0, 4})}) {
    CHECK_THROWS_AS(op.import_tensor(Tensor(layout, bytes.data())), InputError);
  }
}

}  // namespace
}  // namespace warpsift::sampler::test
