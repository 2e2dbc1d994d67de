// dispatcher.route: its reference against a sorting router, its judge against broken outputs, and its
// recipes.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "generators/dispatcher/route/rules.hpp"
#include "model/errors.hpp"
#include "reference/dispatcher/route/reference.hpp"
#include "tests/catch.hpp"
#include "tests/dispatcher/common/support.hpp"

namespace warpsift::dispatcher::test {
namespace {

using Ids = std::vector<int64_t>;

Subject strict() {
  return {"dispatcher.route", R"({
    "arguments": ["sigmoid", "bias", "groups", "kept_groups", "renormalize", "scale", "real_tokens"],
    "omissible": ["bias"], "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}}, "ties": "lowest_id",
    "slot_order": "descending", "score_error": "relative", "non_finite": "any", "nan_weights": "finite",
    "padding_rows": "zero"})"};
}

std::vector<Subject> varied_routers() {
  return {strict(),
          {"dispatcher.route", "{}"},
          {"dispatcher.route", R"({"arguments": ["bias", "groups", "kept_groups"], "scoring": "sigmoid",
              "renormalizes": "top_k_above_one", "group_score": "top_share", "non_finite": "masks"})"},
          {"dispatcher.route", R"({"arguments": ["sigmoid", "bias", "groups", "kept_groups", "renormalize"],
              "dtypes": ["float16", "bfloat16"], "working_dtype": "input", "group_score": "max",
              "limits": {"experts": {"values": [6, 16, 256]}, "top_k": {"min": 8}, "groups": {"min": 4}}})"},
          {"dispatcher.route", R"({"arguments": ["groups", "kept_groups"], "renormalizes": "always",
              "ranks": "logits", "group_score": "top_two", "non_finite": "masks", "recompiles_on": ["experts"]})"},
          {"dispatcher.route",
           R"({"arguments": ["renormalize", "scale", "shared_experts", "shared_scale", "real_tokens"],
              "dtypes": ["float32", "float16", "bfloat16"], "working_dtype": "input", "padding_rows": "zero"})"},
          {"dispatcher.route", R"({"arguments": ["sigmoid", "bias", "renormalize", "scale", "shared_experts"],
              "shared_weight": "routed_sum", "scaled_by": "engine", "non_finite": "masks", "masked_keys": "any",
              "limits": {"shared_experts": {"values": [1]}}})"}};
}

/// The places of `values`, highest first.
Ids sorted_places(const std::vector<float>& values) {
  Ids places(values.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater(), [&](int64_t i) { return values[i]; });
  return places;
}

/// A router as a framework would write it, in the arithmetic that the contract declares.
struct SortingRouter {
  const RouteRecipe& r;
  const Contract& contract;
  const Call& call;

  float held(float x) const {
    return contract.rule_text("working_dtype") == "input" ? rounded_to(r.dtype, x) : x;
  }

  std::vector<float> scores(std::vector<float> row) const {
    const float most = std::ranges::max(row);
    const bool by_tanh = contract.rule_text("score_error") == "absolute";
    float sum = 0;
    for (const float x : row) sum += std::exp(x - most);
    for (float& x : row) {
      const float sigmoid = by_tanh ? 0.5F * std::tanh(0.5F * x) + 0.5F : 1 / (1 + std::exp(-x));
      x = held(r.scoring == Scoring::sigmoid ? sigmoid : std::exp(x - most) / sum);
      if (std::isnan(x)) x = 0;
    }
    return row;
  }

  Ids choose(const std::vector<float>& keys) const {
    const std::string& rule = contract.rule_text("group_score");
    const bool two = rule == "top_two" || (rule == "by_bias" && call.has("bias"));
    const int64_t size = r.experts / r.groups;
    const int64_t terms = std::min(size, rule == "top_share" ? r.top_k / r.kept_groups : two ? 2 : 1);
    std::vector<float> sums;
    for (auto first = keys.begin(); first != keys.end(); first += size) {
      std::vector<float> group(first, first + size);
      std::ranges::sort(group, std::greater());
      sums.push_back(std::accumulate(group.begin(), group.begin() + terms, 0.0F));
    }
    Ids kept = sorted_places(sums);
    kept.resize(r.kept_groups);
    Ids ids = sorted_places(keys);
    std::erase_if(ids, [&](int64_t id) { return !contains(kept, id / size); });
    ids.resize(r.top_k);
    return ids;
  }

  void route(int64_t token) const {
    std::vector<float> logits(r.experts);
    call.before("logits").read({token}, logits);
    const std::vector<float> score = scores(logits);
    std::vector<float> keys = contract.rule_text("ranks") == "logits" ? logits : score;
    for (int64_t e = 0; e < r.experts && call.has("bias"); ++e) {
      keys[e] = held(score[e] + held(static_cast<float>(call.before("bias").number({e}))));
      if (std::isinf(logits[e]) && contract.rule_text("masked_keys") == "any") keys[e] = -INFINITY;
    }
    const Ids ids = choose(keys);
    float sum = 1e-20F;
    for (const int64_t id : ids) sum += score[id];
    const bool real = token < r.real_row_count();
    const bool scales = contract.rule_text("scaled_by") == "router";
    const auto write = [&](int64_t slot, int64_t id, float weight) {
      call.after("expert_ids").set_integer({token, slot}, real ? id : -1);
      call.after("weights").set_number({token, slot}, real ? weight : 0);
    };
    float routed = 0;
    for (int64_t slot = 0; slot < r.top_k; ++slot) {
      const float weight = held(score[ids[slot]] / (r.renormalize ? sum : 1));
      routed += weight;
      write(slot, ids[slot], scales ? weight * r.scale : weight);
    }
    const float shared = held((contract.rule_text("shared_weight") == "one" ? 1 : routed) / r.scale);
    for (int64_t i = 0; i < r.shared_experts; ++i)
      write(r.top_k + i, r.experts + i, held(held(scales ? shared * r.scale : shared) * r.shared_scale));
  }
};

void route_on_host(const Subject& subject, const std::any& recipe, Call& call) {
  call.clear();
  subject.op.expand(recipe, subject.contract, call);
  call.mirror();
  const SortingRouter router{std::any_cast<const RouteRecipe&>(recipe), subject.contract, call};
  for (int64_t token = 0; token < router.r.tokens; ++token) router.route(token);
}

/// The rule that a one-row case breaks with these outputs, or else the outcome.
std::string verdict_on(std::string_view keys, const Ids& ids, const std::vector<float>& weights,
                       const std::map<std::string, std::string>& rules = {}, std::size_t shared = 0) {
  Subject subject = strict();
  for (const auto& [rule, value] : rules) subject.contract.rules.at(rule) = value;
  const std::any recipe = subject.parse(fmt::format(
      R"({{"tokens": 1, "top_k": {}, "shared_experts": {}, {}}})", ids.size() - shared, shared, keys));
  Call call;
  route_on_host(subject, recipe, call);
  for (int64_t slot = 0; slot < std::ssize(ids); ++slot)
    call.after("expert_ids").set_integer({0, slot}, ids[slot]);
  call.after("weights").write({}, weights);
  const Verdict verdict = subject.judge(recipe, call);
  return verdict.failure ? verdict.failure->rule : std::string(name_of(verdict.outcome));
}

}  // namespace

TEST_CASE("A router's bias changes the choice and not the weights") {
  // The sigmoids are 1/2, 3/4 and 1/4.
  const std::string keys = R"("experts": 3, "scoring": "sigmoid", "renormalize": true, "scale": 2,
      "logits": {"values": [[0, 1.0986123, -1.0986123]]}, "bias": {"values": [[0, 0, 1]]})";
  CHECK(verdict_on(keys, {2, 1}, {0.5, 1.5}) == "passed");
  CHECK(verdict_on(keys, {1, 0}, {1.2, 0.8}) == "choice");
  CHECK(verdict_on(keys, {2, 1}, {1.25, 0.75}) == "weights");
  CHECK(verdict_on(keys, {2, 1}, {0.5, 1.50002}) == "weights");
  CHECK(verdict_on(keys, {1, 2}, {1.5, 0.5}) == "slot_order");
  CHECK(verdict_on(keys, {1, 2}, {1.5, 0.5}, {{"slot_order", "any"}}) == "passed");
  CHECK(verdict_on(keys, {2, 2}, {1, 1}) == "ids");
  CHECK(verdict_on(keys, {2, 3}, {1, 1}) == "ids");
}

TEST_CASE("A token's experts lie in its best groups, by the contract's group score") {
  // The keys are the biases plus 1/4: the first group has the highest, and the second the highest sum.
  const std::string keys = R"("experts": 4, "groups": 2, "bias": {"values": [[-1, -9, -3, -2]]})";
  CHECK(verdict_on(keys, {3}, {0.25}) == "passed");
  CHECK(verdict_on(keys, {0}, {0.25}) == "groups");
  CHECK(verdict_on(keys, {2}, {0.25}) == "choice");
  CHECK(verdict_on(keys, {0}, {0.25}, {{"group_score", "max"}}) == "passed");
  CHECK(verdict_on(keys, {0}, {0.25}, {{"group_score", "top_share"}}) == "passed");
}

TEST_CASE("Ties follow the contract, and a near-tie within rounding is undecided") {
  const std::string tie = R"("experts": 2)";
  CHECK(verdict_on(tie, {0}, {0.5}) == "passed");
  CHECK(verdict_on(tie, {1}, {0.5}) == "ties");
  CHECK(verdict_on(tie, {1, 0}, {0.5, 0.5}) == "ties");
  CHECK(verdict_on(tie, {1}, {0.5}, {{"ties", "any"}}) == "passed");
  const std::string near = R"("experts": 2, "logits": {"values": [[1, 1.0000001]]})";
  CHECK(verdict_on(near, {0}, {0.5}) == "undecided");
  CHECK(verdict_on(near, {0}, {0.5}, {{"ranks", "logits"}}) == "choice");
  CHECK(verdict_on(R"("experts": 2, "logits": {"values": [[1, 1.00001]]})", {0}, {0.5}) == "choice");
}

TEST_CASE("Underflow, NaN rows and padding rows keep what the contract promises") {
  const std::string tiny =
      R"("experts": 1, "scoring": "sigmoid", "renormalize": true, "logits": {"shift": -200})";
  CHECK(verdict_on(tiny, {0}, {0}) == "passed");
  CHECK(verdict_on(tiny, {0}, {1}) == "passed");
  CHECK(verdict_on(tiny, {0}, {2}) == "weights");
  CHECK(verdict_on(tiny, {0}, {NAN}) == "underflow_weights");
  CHECK(verdict_on(tiny, {0}, {NAN}, {{"underflow_weights", "unspecified"}}) == "passed");

  const std::string nan = R"("experts": 2, "logits": {"values": [["nan", 0]]})";
  CHECK(verdict_on(nan, {1, 0}, {0, 0}) == "passed");
  CHECK(verdict_on(nan, {0, 0}, {0, 0}) == "ids");
  CHECK(verdict_on(nan, {0, 1}, {NAN, 0}) == "nan_weights");
  CHECK(verdict_on(nan, {0, 1}, {NAN, 0}, {{"nan_weights", "unspecified"}}) == "passed");

  const std::string idle = R"("experts": 1, "real_tokens": 0)";
  CHECK(verdict_on(idle, {-1}, {0}) == "passed");
  CHECK(verdict_on(idle, {0}, {0}) == "padding_rows");
  CHECK(verdict_on(idle, {-1}, {1}) == "padding_rows");
  CHECK(verdict_on(idle, {-1}, {1}, {{"padding_rows", "masked"}}) == "passed");
}

TEST_CASE("Shared experts follow the routed ones, and the scale does not shrink their weight") {
  // Expert 1 has the sigmoid 3/4.
  const std::string keys =
      R"("experts": 2, "scoring": "sigmoid", "scale": 2.5, "logits": {"values": [[0, 1.0986123]]})";
  CHECK(verdict_on(keys, {1, 2}, {1.875, 1}, {}, 1) == "passed");
  CHECK(verdict_on(keys, {1, 2}, {1.875, 0.4}, {}, 1) == "shared_weight");
  CHECK(verdict_on(keys, {1, 2}, {1.875, 2.5}, {}, 1) == "shared_weight");
  CHECK(verdict_on(keys, {1, 2, 3}, {1.875, 1, 1}, {}, 2) == "passed");
  CHECK(verdict_on(keys, {1, 2, 2}, {1.875, 1, 1}, {}, 2) == "shared_ids");
  CHECK(verdict_on(keys, {1, 2, 3}, {1.875, 1, 0}, {}, 2) == "shared_weight");
  CHECK(verdict_on(keys, {1, 2}, {0.75, 0.4}, {{"scaled_by", "engine"}}, 1) == "passed");
  CHECK(verdict_on(keys, {1, 2}, {0.75, 1}, {{"scaled_by", "engine"}}, 1) == "shared_weight");
  CHECK(verdict_on(keys, {1, 2}, {1.875, 0.4}, {{"scaled_by", "engine"}}, 1) == "weights");
  CHECK(verdict_on(keys, {1, 2}, {1.875, 0.75}, {{"shared_weight", "routed_sum"}}, 1) == "passed");
  CHECK(verdict_on(keys, {1, 2}, {1.875, 1}, {{"shared_weight", "routed_sum"}}, 1) == "shared_weight");
  CHECK(verdict_on(keys + R"(, "shared_scale": 0.5)", {1, 2}, {1.875, 0.5}, {}, 1) == "passed");
  // A shared expert takes no part in the sum by which the others are renormalised.
  CHECK(verdict_on(keys + R"(, "renormalize": true)", {1, 2}, {2.5, 1}, {}, 1) == "passed");

  const std::string idle = R"("experts": 1, "real_tokens": 0)";
  CHECK(verdict_on(idle, {-1, -1}, {0, 0}, {}, 1) == "passed");
  CHECK(verdict_on(idle, {-1, 1}, {0, 0}, {}, 1) == "padding_rows");
}

TEST_CASE("A router that only stores its weights in 16 bits must still choose in float32") {
  const std::string keys = R"("experts": 2, "dtype": "bfloat16", "logits": {"values": [[1, 1.0078125]]})";
  CHECK(verdict_on(keys, {1}, {0.5}) == "weights");
  CHECK(verdict_on(keys, {1}, {0.5}, {{"weight_dtype", "input"}}) == "passed");
  CHECK(verdict_on(keys, {0}, {0.5}, {{"weight_dtype", "input"}}) == "choice");
  CHECK(verdict_on(keys, {0}, {0.5}, {{"working_dtype", "input"}}) == "undecided");
}

TEST_CASE("Group scores that overflow in float16 may tie") {
  const std::vector<float> logits{-32768, -32768, -32768, -30000, -30000, -30000};
  Gate gate{.groups = 2, .group_terms = 3, .ranks_logits = true, .working = DType::float16};
  CHECK(RoutedRow(gate, logits).groups_allow(Ids{0, 1, 2}));
  gate.working = DType::bfloat16;
  CHECK(!RoutedRow(gate, logits).groups_allow(Ids{0, 1, 2}));
}

TEST_CASE("A masked expert ranks by its bias, or anywhere below it if the contract says so") {
  const std::string keys =
      R"("experts": 2, "logits": {"values": [["-inf", 0]]}, "bias": {"values": [[2, 0]]})";
  CHECK(verdict_on(keys, {0}, {0}) == "passed");
  CHECK(verdict_on(keys, {1}, {1}) == "choice");
  CHECK(verdict_on(keys, {1}, {1}, {{"masked_keys", "any"}}) == "undecided");
}

TEST_CASE(
    "At most a fifth of a router's cases are undecided, and the others still have ties and close calls") {
  const char* const dtype = GENERATE("float32", "float16", "bfloat16");
  const char* const scoring = GENERATE("softmax", "sigmoid");
  const std::string_view extras = GENERATE("", R"(, "bias", "groups", "kept_groups")");
  const Subject subject("dispatcher.route",
                        fmt::format(R"({{"arguments": ["renormalize"{}], "dtypes": ["{}"], "scoring": "{}",
      "working_dtype": "input", "capturable": true}})",
                                    extras, dtype, scoring));
  INFO(dtype << " " << scoring << extras);
  Call call;
  for (const auto& [budget, cases] : {std::pair{256, 200}, {1 << 14, 60}}) {
    int undecided = 0;
    int ties = 0;
    int near = 0;
    for (int seed = 0; seed < cases; ++seed) {
      // Every other case is judged as a graph's replay gets it.
      const std::any recipe = subject.op.at_step(subject.draw(seed, budget),
                                                 {Action::replay, std::nullopt, seed % 2}, subject.contract);
      const auto& r = std::any_cast<const RouteRecipe&>(recipe);
      route_on_host(subject, recipe, call);
      const Verdict verdict = subject.judge(recipe, call);
      REQUIRE(!verdict.failure);
      undecided += verdict.outcome == Outcome::undecided ? 1 : 0;
      if (verdict.outcome == Outcome::undecided || r.top_k == r.experts) continue;

      std::vector<float> logits(r.experts);
      call.before("logits").read({0}, logits);
      std::ranges::sort(logits, std::greater());
      const float gap = logits[r.top_k - 1] - logits[r.top_k];
      ties += gap == 0 ? 1 : 0;
      near += gap > 0 && gap < 0.125F ? 1 : 0;
    }
    INFO("budget " << budget);
    CHECK(5 * undecided <= cases);
    CHECK((undecided > 0 || cases < 100));
    CHECK(20 * ties >= cases);
    CHECK(20 * near >= cases);
  }
}

TEST_CASE("The reference allows exactly the experts that some choice of tied groups gives") {
  // Every row of six logits from 0 to 2, in three groups of which two are kept, and every pair of experts.
  const Gate gate{
      .groups = 3, .kept_groups = 2, .group_terms = 2, .ranks_logits = true, .working = DType::float64};
  for (int code = 0; code < 729; ++code) {
    std::vector<float> x;
    for (int rest = code; x.size() < 6; rest /= 3) x.push_back(static_cast<float>(rest % 3));
    const RoutedRow row(gate, x);
    const auto sum = [&](int64_t group) { return x[2 * group] + x[2 * group + 1]; };
    for (int64_t pair = 0; pair < 36; ++pair) {
      const Ids chosen{pair / 6, pair % 6};
      if (chosen[0] >= chosen[1]) continue;
      bool allowed = false;
      for (int64_t out = 0; out < 3; ++out) {
        bool fits =
            sum(out) <= std::min({sum(0), sum(1), sum(2)}) && chosen[0] / 2 != out && chosen[1] / 2 != out;
        for (int64_t e = 0; e < 6; ++e) {
          fits =
              fits && (e / 2 == out || contains(chosen, e) || x[e] <= std::min(x[chosen[0]], x[chosen[1]]));
        }
        allowed = allowed || fits;
      }
      if (allowed != (row.groups_allow(chosen) && !row.misranking(chosen)))
        FAIL("row " << code << ", pair " << pair);
    }
  }
  SUCCEED();
}

TEST_CASE("Drawn route cases are inside their contract, survive JSON, and pass a sorting router") {
  Call call;
  Traits seen;
  for (const Subject& subject : varied_routers()) {
    for (uint64_t seed = 0; seed < 300; ++seed) {
      const std::any drawn = subject.draw(seed, int64_t{16} << (seed % 8));
      const std::string text = subject.text(drawn);
      INFO(text);
      const std::any recipe = subject.parse(text);
      REQUIRE(subject.op.outside(recipe, subject.contract).value_or("inside") == "inside");
      route_on_host(subject, drawn, call);
      const uint64_t digest = call.digest();
      route_on_host(subject, recipe, call);
      REQUIRE(call.digest() == digest);
      REQUIRE(subject.judge(recipe, call).failure.value_or(Failure{.summary = "none"}).summary == "none");
      seen.merge(subject.op.traits(recipe, subject.contract));
    }
  }
  CHECK(seen == Traits{"bfloat16", "bias", "empty", "float16", "groups", "int64", "non_finite", "offset",
                       "padded", "renormalized", "scaled", "shared_experts", "shared_scale", "sigmoid",
                       "strided"});
}

TEST_CASE("A route case shrinks to the one logit that matters") {
  const Subject subject = strict();
  Call call;
  const auto has_nan = [&](const std::any& recipe) {
    route_on_host(subject, recipe, call);
    const Tensor logits = call.before("logits");
    for (int64_t i = 0; i < logits.layout().elements(); ++i) {
      if (std::isnan(logits.number({i / logits.size(1), i % logits.size(1)}))) return true;
    }
    return false;
  };
  const std::any start =
      subject.parse(R"({"tokens": 9, "experts": 160, "top_k": 6, "groups": 8, "kept_groups": 3,
      "dtype": "bfloat16", "scale": 16, "bias": {"pattern": "bell"},
      "logits": {"pattern": "bell", "seed": 3, "specials": "scattered"}})");
  CHECK(subject.text(subject.shrink(start, has_nan)) ==
        R"({"tokens":1,"experts":1,"top_k":1,"logits":{"values":[["nan"]]}})");
}

TEST_CASE("A route recipe that cannot be expanded is refused") {
  for (const char* keys :
       {R"("top_k": 7)", R"("top_k": 1, "groups": 4)", R"("top_k": 4, "groups": 2)",
        R"("top_k": 1, "real_tokens": 2)", R"("top_k": 1, "logits": {"values": [[1]]})",
        R"("top_k": 1, "logits": {"spread": "nan"})", R"("top_k": 1, "bias": {"specials": "masks"})"}) {
    CHECK_THROWS_AS(strict().parse(fmt::format(R"({{"tokens": 1, "experts": 6, {}}})", keys)), InputError);
  }
}

TEST_CASE("Route patterns expand to the bits that saved cases rely on") {
  const Subject subject = strict();
  Call call;
  std::string digests;
  for (std::size_t i = 0; i < enum_names<ScorePattern>.size(); ++i) {
    const std::any recipe = subject.parse(fmt::format(
        R"({{"tokens": 24, "experts": 60, "top_k": 4, "bias": {{"pattern": "bell", "spread": 0.001}},
             "logits": {{"pattern": "{}", "seed": 5, "spread": 30, "shift": -4, "specials": "{}"}}}})",
        enum_names<ScorePattern>[i], enum_names<Specials>[i % 4]));
    route_on_host(subject, subject.op.at_step(recipe, {Action::replay, 20, 1}, subject.contract), call);
    digests += fmt::format("{:08x} ", call.digest() >> 32);
  }
  CHECK(digests == "d9f80d97 112f5aaf f45f0acc d5826521 2fab46d1 cd535888 ");

  const std::any aimed = subject.parse(R"({"tokens": 24, "experts": 60, "top_k": 4,
      "logits": {"pattern": "bell", "seed": 5, "leaders": 9, "picks": [0, 3, 4], "specials": "masks"}})");
  route_on_host(subject, subject.op.at_step(aimed, {Action::replay, 20, 1}, subject.contract), call);
  CHECK(fmt::format("{:08x}", call.digest() >> 32) == "bcabd576");
}

}  // namespace warpsift::dispatcher::test
