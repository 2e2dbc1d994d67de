#include "model/contract_changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generators/noise.hpp"
#include "tests/catch.hpp"
#include "tests/model/contracts.hpp"

using namespace warpsift;

namespace {

std::string lost(std::string_view op, const std::string& before, const std::string& after) {
  const OpSpec& spec = find_op(op)->spec;
  return fmt::to_string(
      fmt::join(lost_coverage(spec, contract_with(spec, before), contract_with(spec, after)), "; "));
}

Limit small_limit(Choices& choices) {
  Limit limit{.min = choices.between(0, 4), .multiple_of = choices.between(1, 4)};
  limit.max = limit.min + limit.multiple_of + choices.between(0, 8);
  if (choices.one_in(2)) return limit;
  std::vector<int64_t> values;
  for (int64_t size = 0; size <= limit.max; ++size) {
    if (limit.allows(size) && !choices.one_in(4)) values.push_back(size);
  }
  return values.empty() ? limit : Limit{.values = values};
}

}  // namespace

TEST_CASE("A narrower or looser contract names what it lost, and the way back loses nothing") {
  struct Change {
    const char *op, *wide, *narrow, *phrase;
  };
  const char* const filter = "sampler.filter";
  for (const auto& [op, wide, narrow, phrase] : std::vector<Change>{
           {filter, R"("arguments": ["top_k", "top_p"])", R"("arguments": ["top_k"])", "arguments: top_p"},
           {"sampler.sample", R"("arguments": ["log_probs"])", "", "arguments: log_probs"},
           {filter, R"("arguments": ["top_k"], "omissible": ["top_k"])", R"("arguments": ["top_k"])",
            "omissible: top_k"},
           {filter, R"("arguments": ["top_k"])", R"("arguments": ["top_k"], "scalars": ["top_k"])",
            "top_k as a tensor (now in scalars)"},
           {filter, R"("arguments": ["top_k"], "scalars": ["top_k"])", "", "arguments: top_k"},
           {filter, R"("dtypes": ["float16", "float32"])", "", "dtypes: float16"},
           {filter, R"("index_dtypes": ["int64", "int32"])", "", "index_dtypes: int64"},
           {filter, R"("layouts": ["offset"])", "", "layouts: offset"},
           {filter, "", R"("limits": {"vocab": {"max": 256}})", "vocab over 256"},
           {filter, "", R"("limits": {"vocab": {"min": 8, "multiple_of": 8}})",
            "vocab under 8; vocab not a multiple of 8"},
           {filter, "", R"("limits": {"vocab": {"values": [2, 4]}})", "vocab other than 2, 4"},
           {filter, R"("limits": {"rows": {"values": [2, 4]}})", R"("limits": {"rows": {"values": [2]}})",
            "rows = 4"},
           {filter, "", R"("limits": {"elements": {"max": 64}})", "elements over 64"},
           {"kv.write", R"("limits": {"tokens": {"min": 0}})", "", "tokens under 1"},
           {filter, "", R"("recompiles_on": ["vocab"])", "most values of vocab (now in recompiles_on)"},
           {filter, R"("workspace": "garbage")", R"("workspace": "zeroed")",
            "workspace=garbage (now zeroed)"},
           {filter, "", R"("in_place": true)", "the promise to leave its input alone (now in_place)"},
           {filter, R"("capturable": true)", "", "the promise capturable"},
           {filter, R"("repeatable": true)", "", "the promise repeatable"},
           {filter, R"("batch_invariant": true)", "", "the promise batch_invariant"},
           {filter, R"("top_k_ties": "lowest_index")", R"("top_k_ties": "any_k")",
            "top_k_ties=lowest_index (now any_k)"},
           {filter, R"("greedy": "first_argmax")", "", "greedy=first_argmax (now tie_rule)"},
           {filter, R"("non_finite": "tolerated")", "", "non_finite=tolerated (now masks)"},
           {filter, "", R"("summation": "serial")", "summation=tiled (now serial)"},
           {"dispatcher.route", R"("non_finite": "any")", "", "non_finite=any (now never)"},
           {"kv.write", R"("cache_dtype": "any")", "", "cache_dtype=any (now source)"},
           {"kv.prefix", "", R"("finish": "after_prompt")", "finish=any_time (now after_prompt)"}}) {
    CHECK(lost(op, wide, narrow) == phrase);
    CHECK(lost(op, narrow, wide).empty());
  }
}

TEST_CASE("A change between alternatives is a loss") {
  CHECK(lost("sampler.filter", R"("top_k_ties": "keep_all")", R"("top_k_ties": "any_k")") ==
        "top_k_ties=keep_all (now any_k)");
  CHECK(lost("sampler.filter", R"("top_k_ties": "keep_all")",
             R"("top_k_ties": "keep_all", "greedy": "first_argmax")") ==
        "greedy=tie_rule (now first_argmax)");
  CHECK(lost("sampler.filter", "", R"("arguments": ["probs"])") == "arguments: logits");
  CHECK(lost("kv.write", R"("layouts": ["offset"])", R"("layouts": ["offset", "hnd"])") == "layouts: nhd");
}

TEST_CASE("A promise that switches the distribution check off is a loss") {
  CHECK(lost("sampler.sample", "", R"("repeatable": true)") == "randomness=independent (now unspecified)");
}

TEST_CASE("The same contract in other words loses nothing") {
  CHECK(lost("sampler.filter", R"("arguments": ["logits", "out"])", "").empty());
  CHECK(lost("sampler.filter", "", R"("limits": {"vocab": {"min": 1}, "rows": {"min": 1}})").empty());
  CHECK(lost("kv.write", "", R"("arguments": [], "layouts": ["offset"])").empty());
}

TEST_CASE("A limit is lost exactly when some size is no longer allowed") {
  const OpSpec& op = find_op("kv.write")->spec;
  SeededChoices choices(1);
  for (int i = 0; i < 5000; ++i) {
    Contract before = default_contract(op);
    Contract after = before;
    const Limit& then = before.limits["tokens"] = small_limit(choices);
    const Limit& now = after.limits["tokens"] = small_limit(choices);
    bool narrower = false;
    for (int64_t size = 0; size <= 16; ++size)
      narrower = narrower || (then.allows(size) && !now.allows(size));
    REQUIRE(lost_coverage(op, before, after).empty() == !narrower);
  }
}

TEST_CASE("The rankings of every rule are a partial order of its values") {
  for (const Op& op : all_ops()) {
    for (const RuleSpec& rule : op.spec.rules) {
      const auto keeps = [&](std::string_view then, std::string_view now) {
        Contract before = default_contract(op.spec);
        Contract after = before;
        before.rules[std::string(rule.name)] = then;
        after.rules[std::string(rule.name)] = now;
        return lost_coverage(op.spec, before, after).empty();
      };
      for (const std::string_view a : rule.values) {
        for (const std::string_view b : rule.values) {
          INFO(fmt::format("{}: {} from {} to {}", op.spec.name, rule.name, a, b));
          CHECK((keeps(a, b) && keeps(b, a)) == (a == b));
          for (const std::string_view c : rule.values) CHECK((!keeps(a, b) || !keeps(b, c) || keeps(a, c)));
        }
      }
    }
  }
}
