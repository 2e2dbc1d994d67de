#include <cmath>

#include "generators/noise.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

using Damage = std::function<void(const Call&)>;

/// The rule that the sorting sampler breaks once `damage` is done to its outputs, or "none".
std::string broken_rule(const Recipe& recipe, const Contract& contract, const Damage& damage) {
  const Verdict verdict = run(recipe, contract, [&](const Call& call) {
    sorting_sampler(call, contract);
    damage(call);
  });
  return verdict.failure ? verdict.failure->rule : "none";
}

Damage set(std::string_view name, int64_t row, int64_t token, double value) {
  return [=](const Call& call) { call.after(name).set_number({row, token}, value); };
}

Damage draw(int64_t row, int64_t token) {
  return [=](const Call& call) { call.after("tokens").set_integer({row}, token); };
}

/// The first drawn case on which a sampler that follows `actual` fails under `declared`.
std::optional<Recipe> first_failing(Verb verb, const Contract& declared, const Contract& actual) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SeededChoices choices(seed);
    const auto recipe = std::any_cast<Recipe>(op_of(verb).draw(choices, {declared, 64}));
    if (run(recipe, declared, [&](const Call& call) { sorting_sampler(call, actual); }).failure)
      return recipe;
  }
  return std::nullopt;
}

/// Shrinks to a fixed point, as the harness does.
Recipe shrunk(Recipe recipe, const Contract& contract, const Damage& kernel) {
  const Op& op = op_of(recipe.verb);
  const Failure failure = run(recipe, contract, kernel).failure.value();
  for (Recipe start; start != recipe;) {
    start = recipe;
    op.shrink(start, contract, [&](const std::any& any) {
      const auto& candidate = std::any_cast<const Recipe&>(any);
      if (!is_valid(candidate) || op.outside(candidate, contract)) return false;
      const Verdict verdict = run(candidate, contract, kernel);
      if (!verdict.failure || !verdict.failure->same_kind(failure)) return false;
      recipe = candidate;
      return true;
    });
  }
  return recipe;
}

TEST_CASE("A correct sampler passes on drawn cases under drawn contracts") {
  int decided = 0;
  for (uint64_t seed = 0; seed < 1200; ++seed) {
    SeededChoices choices(seed);
    const Verb verb = seed % 2 == 0 ? Verb::filter : Verb::sample;
    const Contract contract = random_contract(verb, choices);
    const auto recipe =
        std::any_cast<Recipe>(op_of(verb).draw(choices, {contract, draw_elements(choices, contract, 600)}));
    const Verdict verdict = run(recipe, contract, [&](const Call& call) { sorting_sampler(call, contract); });
    if (verdict.failure)
      FAIL(verdict.failure->summary << "\n" << text_of(recipe) << "\n" << text_of(verb, contract));
    decided += verdict.outcome == Outcome::passed ? 1 : 0;
  }
  CHECK(decided > 900);
}

TEST_CASE("Drawn cases expose a sampler that follows another rule than it declares") {
  const std::vector<std::array<const char*, 3>> confusions{{"top_k_ties", "lowest_index", "any_k"},
                                                           {"top_k_ties", "any_k", "keep_all"},
                                                           {"top_k_ties", "keep_all", "unspecified"},
                                                           {"greedy", "first_argmax", "any_argmax"},
                                                           {"greedy", "any_argmax", "tie_rule"},
                                                           {"top_p_edge", "reach", "exceed"},
                                                           {"top_p_edge", "exceed", "reach"},
                                                           {"top_p_ties", "lowest_index", "any_order"},
                                                           {"top_p_ties", "any_order", "keep_all"},
                                                           {"top_p_ties", "keep_all", "any_order"},
                                                           {"filter_order", "top_k_first", "joint"},
                                                           {"filter_order", "joint", "top_k_first"},
                                                           {"filter_order", "top_k_first", "min_p_first"},
                                                           {"top_p_one", "keeps_all", "rounded"},
                                                           {"top_k_ranks", "input", "probability"},
                                                           {"subnormals", "exact", "flushed"},
                                                           {"working_dtype", "float32", "input"}};
  for (const auto& [rule, declared_value, actual_value] : confusions) {
    Contract declared =
        contract_from(Verb::filter, R"({"arguments": ["temperature", "top_k", "top_p", "min_p"],
        "dtypes": ["float32", "bfloat16"], "top_k_ties": "keep_all", "top_p_ties": "any_order", "top_p_edge": "reach"})");
    Contract actual = declared;
    declared.rules[rule] = declared_value;
    actual.rules[rule] = actual_value;
    CAPTURE(rule, declared_value, actual_value);
    CHECK(first_failing(Verb::filter, declared, actual).has_value());
  }
}

TEST_CASE("The filter's judge rejects each kind of broken output") {
  const Recipe recipe = recipe_from(Verb::filter, R"({"vocab": 4, "real_rows": 2, "garbage": 1, "rows": [
      {"values": [1, 3, 2, 0], "top_k": 2}, {"values": [1, 3, 2, 0], "temperature": 0.7}, {}]})");
  Contract contract = contract_from(
      Verb::filter, R"({"arguments": ["top_k", "temperature", "real_rows"], "padding": "untouched"})");
  CHECK(broken_rule(recipe, contract, [](const Call&) {}) == "none");
  CHECK(broken_rule(recipe, contract, set("out", 0, 0, 1)) == "survivors");
  CHECK(broken_rule(recipe, contract, set("out", 0, 0, -1e30)) == "survivors");
  CHECK(broken_rule(recipe, contract, set("out", 0, 2, -INFINITY)) == "survivors");
  CHECK(broken_rule(recipe, contract, set("out", 0, 2, 2.0000002)) == "values");
  CHECK(broken_rule(recipe, contract, set("out", 0, 2, NAN)) == "values");
  CHECK(broken_rule(recipe, contract, set("out", 1, 1, 3 / 0.7 * 1.000002)) == "values");
  CHECK(broken_rule(recipe, contract, set("out", 1, 1, INFINITY)) == "values");
  CHECK(broken_rule(recipe, contract, set("out", 2, 3, 0)) == "padding_written");
  CHECK(broken_rule(recipe, contract, [](const Call& call) { call.mirror(); }) == "survivors");

  contract.rules["output"] = "probabilities";
  const double larger = 1 / (1 + std::exp(-1.0));
  CHECK(broken_rule(recipe, contract, set("out", 0, 1, larger)) == "none");
  CHECK(broken_rule(recipe, contract, set("out", 0, 1, larger * 1.00005)) == "values");
  CHECK(broken_rule(recipe, contract, set("out", 0, 3, 1e-30)) == "survivors");
  CHECK(broken_rule(recipe, contract, set("out", 1, 3, 0)) == "survivors");
}

TEST_CASE("The sampler's judge rejects each kind of broken output") {
  const Recipe recipe = recipe_from(Verb::sample, R"({"vocab": 4, "real_rows": 4, "rows": [
      {"values": [0, 5, 1, 5], "top_k": 1}, {"values": [0, 5, 5, 5], "top_k": 2}, {"values": [0, "-inf", -500, -1]},
      {"values": [0, "nan", 0, 0]}, {}]})");
  const Contract contract = contract_from(Verb::sample, R"({"arguments": ["top_k", "log_probs", "real_rows"],
      "greedy": "first_argmax", "top_k_ties": "any_k", "non_finite": "valid_token", "padding": "minus_one"})");
  CHECK(broken_rule(recipe, contract, [](const Call&) {}) == "none");
  CHECK(broken_rule(recipe, contract, draw(0, 3)) == "greedy");
  CHECK(broken_rule(recipe, contract, draw(0, 2)) == "survivors");
  CHECK(broken_rule(recipe, contract, draw(0, 4)) == "token_range");
  CHECK(broken_rule(recipe, contract, set("log_probs", 0, 3, std::log(0.5))) == "greedy");
  CHECK(broken_rule(recipe, contract, set("log_probs", 0, 1, -1e-5)) == "values");
  CHECK(broken_rule(recipe, contract, set("log_probs", 1, 1, std::log(0.5))) == "survivors");
  CHECK(broken_rule(recipe, contract, draw(1, 1)) == "token_log_prob");
  CHECK(broken_rule(recipe, contract, draw(2, 1)) == "possible_token");
  CHECK(broken_rule(recipe, contract, draw(2, 2)) == "possible_token");
  CHECK(broken_rule(recipe, contract, set("log_probs", 2, 2, -500.31326)) == "none");
  CHECK(broken_rule(recipe, contract, set("log_probs", 2, 2, -50)) == "values");
  CHECK(broken_rule(recipe, contract, set("log_probs", 2, 3, -1)) == "values");
  CHECK(broken_rule(recipe, contract, draw(3, 2)) == "none");
  CHECK(broken_rule(recipe, contract, draw(3, -1)) == "token_range");
  CHECK(broken_rule(recipe, contract, draw(4, 0)) == "padding_token");
}

TEST_CASE("A wrong greedy token reads like a colleague's note") {
  const Recipe recipe =
      recipe_from(Verb::sample, R"({"vocab": 4, "rows": [{"values": [0, 5, 1, 5], "top_k": 1}]})");
  const Contract contract =
      contract_from(Verb::sample, R"({"arguments": ["top_k"], "greedy": "first_argmax"})");
  CHECK(run(recipe, contract, draw(0, 3)).failure.value().summary ==
        "row 0: top_k = 1 must give token 1, the first of 2 tied maxima; got 3");
}

TEST_CASE("One token too many is caught at a real vocabulary") {
  const Contract contract = contract_from(Verb::filter, R"({"arguments": ["top_k", "top_p"]})");
  for (const std::string filter : {R"("top_k": 5000)", R"("top_p": 0.5)"}) {
    const Recipe recipe =
        recipe_from(Verb::filter, R"({"vocab": 32000, "rows": [{"pattern": "peaked", )" + filter + "}]}");
    CHECK(broken_rule(recipe, contract, [](const Call& call) {
            const float* in = call.before("logits").data<float>();
            float* out = call.after("out").data<float>();
            int next = -1;
            for (int i = 0; i < 32000; ++i)
              next = out[i] == -INFINITY && (next < 0 || in[i] > in[next]) ? i : next;
            out[next] = in[next];
          }) == "survivors");
  }
}

TEST_CASE("A tie bug shrinks to two equal values and nothing else") {
  for (const std::string input : {"logits", "probs"}) {
    const Contract declared =
        contract_from(Verb::sample, R"({"arguments": [")" + input + R"(", "temperature", "top_k",
        "top_p", "min_p", "real_rows", "indices", "log_probs", "seeds"], "dtypes": ["bfloat16", "float32"],
        "layouts": ["row_stride", "offset"], "top_k_ties": "keep_all", "top_p_ties": "keep_all", "greedy": "first_argmax"})");
    Contract actual = declared;
    actual.rules["greedy"] = "tie_rule";
    const Recipe small = shrunk(first_failing(Verb::sample, declared, actual).value(), declared,
                                [&](const Call& call) { sorting_sampler(call, actual); });
    CAPTURE(text_of(small));
    CHECK(small.height * small.vocab == 2);
    CHECK(op_of(Verb::sample).traits(small, declared) == Traits{"tie", "top_k"});
  }
}

TEST_CASE("A bug that needs a long row shrinks to the shortest, with flat values") {
  const Contract contract = contract_from(Verb::filter, R"({"arguments": ["top_k"]})");
  const Recipe recipe =
      recipe_from(Verb::filter, R"({"vocab": 1000, "height": 3, "rows": [{"pattern": "bell", "seed": 77}]})");
  const Recipe small = shrunk(recipe, contract, [](const Call& call) {
    const Tensor logits = call.before("logits");
    for (int64_t row = 0; row < logits.size(0); ++row) {
      std::copy_n(logits.data<float>({row}), std::min<int64_t>(logits.size(1), 300),
                  call.after("out").data<float>({row}));
    }
  });
  CHECK(text_of(small) == R"({"vocab":301,"rows":[{}]})");
}

}  // namespace
}  // namespace warpsift::sampler::test
