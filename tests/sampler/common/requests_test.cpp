// Request mappings, raw log-probs and dense far rows in sampler.filter and sampler.sample.
#include <cmath>

#include "harness/run/pieces.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

using Numbers = std::vector<double>;

Numbers numbers_of(const Driver& driver, const char* recipe, const char* name) {
  Call call;
  driver.op.expand(driver.recipe(recipe), driver.contract, call);
  Numbers numbers;
  for (int64_t i = 0; i < call.before(name).size(0); ++i) numbers.push_back(call.before(name).number({i}));
  return numbers;
}

/// Masks by min-p. With `by_row` it takes a row's number for its request's.
HostKernel min_p_mask(bool by_row) {
  return [=](const Call& call) {
    const Tensor min_p = call.before("min_p");
    std::vector<float> logits(call.before("logits").size(1));
    for (int64_t row = 0; row < call.before("logits").size(0); ++row) {
      const int64_t slot = by_row ? row % min_p.size(0) : call.before("request_ids").integer({row});
      if (slot < 0) continue;
      call.before("logits").read({row}, logits);
      const double least = std::ranges::max(logits) + std::log(min_p.number({slot}));
      for (float& logit : logits) logit = logit < least ? -INFINITY : logit;
      call.after("out").write({row}, logits);
    }
  };
}

TEST_CASE("The mapping 1, 0 shows a min-p that is looked up by row") {
  const Driver driver("sampler.filter", R"({"arguments": ["min_p", "request_ids"]})");
  const char* swapped = R"({"vocab": 2, "request_ids": {"order": 1},
      "rows": [{"values": [0, 2], "min_p": 0.5}, {"values": [0, 2]}]})";
  CHECK(numbers_of(driver, swapped, "request_ids") == Numbers{1, 0});
  CHECK(numbers_of(driver, swapped, "min_p") == Numbers{0, 0.5});
  CHECK(driver.broken_rule(driver.recipe(swapped), min_p_mask(false)) == "none");
  CHECK(driver.broken_rule(driver.recipe(swapped), min_p_mask(true)) == "survivors");

  CHECK(driver.repro(min_p_mask(false)) == "none");
  const std::string repro = driver.repro(min_p_mask(true));
  CAPTURE(repro);
  CHECK(repro.starts_with(R"({"vocab":2,)"));
  CHECK(driver.op.traits(driver.recipe(repro), driver.contract).contains("request_ids"));
}

TEST_CASE("Rows share a request, unused slots hold other settings, and padding rows have the id -1") {
  const Driver driver("sampler.sample", R"({"arguments": ["top_k", "seeds", "positions", "request_ids"],
      "padding_requests": "minus_one"})");
  const char* recipe = R"({"vocab": 8, "real_rows": 3, "request_ids": {"rows_each": [2, 1], "unused": 1},
      "rows": [{"top_k": 2}, {"top_k": 3}, {"top_k": 4}, {"top_k": 5}]})";
  CHECK(numbers_of(driver, recipe, "request_ids") == Numbers{1, 1, 2, -1});
  CHECK(numbers_of(driver, recipe, "top_k") == Numbers{1, 2, 4, 5});
  CHECK(numbers_of(driver, recipe, "positions") == Numbers{0, 1, 2, 3});
  CHECK(numbers_of(driver, recipe, "seeds").size() == 4);
  CHECK(driver.outside(driver.recipe(recipe)) == "inside");
  CHECK(
      Driver("sampler.sample", R"({"arguments": ["top_k", "request_ids"]})").outside(driver.recipe(recipe)) ==
      "it takes no real_rows");
  CHECK(Driver("sampler.sample", R"({"arguments": ["top_k", "real_rows"]})").outside(driver.recipe(recipe)) ==
        "it takes no request_ids");
  CHECK(driver.error(R"({"vocab": 2, "rows": [{}], "request_ids": {"rows_each": [0]}})").find("rows_each") !=
        std::string::npos);
}

TEST_CASE("A row with the request id -1 is held to the padding rule") {
  const Driver driver("sampler.filter", R"({"arguments": ["min_p", "request_ids"],
      "padding_requests": "minus_one", "padding": "untouched"})");
  const std::any recipe = driver.recipe(R"({"vocab": 2, "height": 2, "real_rows": 1, "rows": [{}]})");
  CHECK(driver.broken_rule(recipe, min_p_mask(false)) == "none");
  CHECK(driver.broken_rule(recipe, min_p_mask(true)) == "padding_written");
}

TEST_CASE("A shuffle gives the slots that it always did") {
  const Driver driver("sampler.filter", R"({"arguments": ["request_ids"]})");
  CHECK(numbers_of(driver,
                   R"({"vocab": 1, "height": 5, "rows": [{}], "request_ids": {"unused": 2, "order": 7}})",
                   "request_ids") == Numbers{3, 1, 5, 2, 4});
}

TEST_CASE("Raw log-probs are those of the logits before the temperature and the filters") {
  const Driver driver("sampler.sample", R"({"arguments": ["temperature", "top_k", "raw_log_probs"]})");
  const std::any recipe =
      driver.recipe(R"({"vocab": 3, "rows": [{"values": [2, 1, 0], "temperature": 0.5, "top_k": 2}]})");
  const auto rule_with = [&](std::vector<float> logits) {
    double total = 0;
    for (const float logit : logits) total += std::exp(double{logit});
    for (float& logit : logits) logit -= static_cast<float>(std::log(total));
    return driver.broken_rule(recipe, [&](const Call& call) {
      call.after("tokens").set_integer({0}, 0);
      call.after("raw_log_probs").write({0}, logits);
    });
  };
  CHECK(rule_with({2, 1, 0}) == "none");
  CHECK(rule_with({4, 2, 0}) == "raw_log_probs");
  CHECK(rule_with({2, 1, -INFINITY}) == "raw_log_probs");
}

TEST_CASE("Only a GPU's budgets draw dense far rows, and every per-row argument is then as tall") {
  const Driver driver("sampler.sample", R"({"arguments": ["top_k", "seeds"], "layouts": ["far"],
      "limits": {"vocab": {"values": [32768]}}})");
  int drawn = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    CHECK(std::any_cast<Recipe>(driver.draw(seed, 1 << 18)).far_dense == 0);
    const auto recipe = std::any_cast<Recipe>(driver.draw(seed, 1 << 20));
    if (recipe.far_dense == 0 || ++drawn > 1) continue;
    CHECK(driver.op.traits(recipe, driver.contract).contains("far"));
    const Verdict verdict = run(recipe, driver.contract, [&](const Call& call) {
      CHECK(rows_before(call, "logits") * recipe.vocab == int64_t{1} << 32);
      for (const Call::Argument& argument : call.arguments())
        CHECK(argument.target_layout().shape[0] == rows_before(call, "logits") + recipe.height);
      sorting_sampler(call, driver.contract);
    });
    CHECK(!verdict.failure);
  }
  CHECK(drawn > 0);
}

}  // namespace
}  // namespace warpsift::sampler::test
