// The references, and the judges that apply them.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "generators/noise.hpp"
#include "model/detail.hpp"
#include "model/errors.hpp"
#include "reference/dispatcher/combine/reference.hpp"
#include "reference/dispatcher/permute/reference.hpp"
#include "tests/catch.hpp"
#include "tests/dispatcher/common/support.hpp"

namespace warpsift::dispatcher::test {
namespace {

using Numbers = std::vector<int64_t>;
using Damage = std::function<void(const Call&)>;

/// The verdict on a correct kernel's outputs after `damage`.
Verdict verdict_after(const Subject& subject, std::string_view recipe, const Damage& damage) {
  Call call;
  const std::any value = subject.parse(recipe);
  subject.run(value, call);
  damage(call);
  return subject.judge(value, call);
}

std::string broken_rule(const Subject& subject, std::string_view recipe, const Damage& damage) {
  const Verdict verdict = verdict_after(subject, recipe, damage);
  return verdict.failure ? verdict.failure->rule : "none";
}

Damage set(std::string_view name, int64_t i, double value) {
  return [=](const Call& call) { call.after(name).set_number({i}, value); };
}

Damage set(std::string_view name, int64_t i, int64_t j, double value) {
  return [=](const Call& call) { call.after(name).set_number({i, j}, value); };
}

// Rank 1 has the experts 2 and 3. Their buckets are the tokens {0, 1, 2} in rows 0 to 2, and {1} in row 4.
constexpr std::string_view routed = R"({
  "tokens": 4, "real_tokens": 3, "hidden": 2, "top_k": 2, "local_experts": 2, "ep_size": 2, "ep_rank": 1,
  "alignment": 2, "routing": {"ids": [[2, 0], [3, 2], [-1, 2], [3, 1]]}, "padding": {"ids": "stale"}})";

// Token 0 is 0.5 * 3 + 0.25 * 4 = 2.5, token 1 has no pair, and token 2 is padding.
constexpr std::string_view summed = R"({
  "tokens": 3, "real_tokens": 2, "hidden": 1, "top_k": 2, "local_experts": 2,
  "routing": {"ids": [[0, 1], [-1, -1], [0, 1]]}, "rows": {"values": [[3], [4], [1], [1], [1], [1]]},
  "weights": {"values": [[0.5, 0.25], [1, 1], [1, 1]]}, "padding": {"ids": "wild", "values": "nan"}})";

}  // namespace

TEST_CASE("A sequence-parallel rank has the real tokens that the ranks before it leave") {
  CHECK(real_rows_of_rank(11, 0, 8) == 8);
  CHECK(real_rows_of_rank(11, 1, 8) == 3);
  CHECK(real_rows_of_rank(11, 2, 8) == 0);
  CHECK(real_rows_of_rank(0, 0, 8) == 0);
}

TEST_CASE("Buckets hold the local pairs of real rows, and only those that are not empty are aligned") {
  const Numbers ids{4, 0, 6, 4, -1, 7, 4, 5};
  const Buckets buckets = sort_into_buckets(
      {.expert_ids = ids, .top_k = 2, .real_rows = 3, .first_expert = 4, .local_experts = 3, .alignment = 4});
  CHECK(buckets.pairs == std::vector<Numbers>{{0, 3}, {}, {2}});
  CHECK(buckets.offsets == Numbers{0, 4, 4, 8});
}

TEST_CASE("Buckets equal a scan of the batch for each expert in turn") {
  SeededChoices choices(1);
  for (int trial = 0; trial < 500; ++trial) {
    const int64_t tokens = choices.between(0, 9);
    RankView view{.top_k = choices.between(1, 4)};
    Numbers ids(tokens * view.top_k);
    for (int64_t& id : ids) id = choices.between(-1, 8);
    view.expert_ids = ids;
    view.real_rows = choices.between(0, tokens);
    view.first_expert = choices.between(0, 4);
    view.local_experts = choices.between(1, 4);
    view.alignment = choices.between(1, 5);

    Buckets scanned{std::vector<Numbers>(view.local_experts), {0}};
    int64_t row = 0;
    for (int64_t expert = 0; expert < view.local_experts; ++expert) {
      for (int64_t pair = 0; pair < std::ssize(ids); ++pair) {
        if (ids[pair] != view.first_expert + expert || pair / view.top_k >= view.real_rows) continue;
        scanned.pairs[expert].push_back(pair);
        ++row;
      }
      while (row % view.alignment != 0) ++row;
      scanned.offsets.push_back(row);
    }
    const Buckets buckets = sort_into_buckets(view);
    REQUIRE(buckets.pairs == scanned.pairs);
    REQUIRE(buckets.offsets == scanned.offsets);
  }
}

TEST_CASE("A weighted sum's tolerance follows its terms' sizes, and is 0 without terms") {
  const std::vector<float> first{3, 1000};
  const std::vector<float> second{4, -2000};
  const std::vector<Term> terms{{0.5, first}, {0.25, second}};
  const WeightedSum sum = weighted_sum(terms, 2, {});
  CHECK(sum.exact == std::vector<double>{2.5, 0});
  CHECK(std::round(sum.tolerance[0] * 0x1p24) == 10);    // Three roundings of 2.5, and one of the result.
  CHECK(std::round(sum.tolerance[1] * 0x1p24) == 3000);  // Three roundings of 1000.
  CHECK(weighted_sum({}, 1, {}).tolerance == std::vector<double>{0});
}

TEST_CASE("Every order of a rounded sum lies within the bound, and the worst comes near it") {
  const DType dtype = GENERATE(DType::float32, DType::float16, DType::bfloat16);
  SeededChoices choices(2);
  double worst = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t count = choices.between(1, 4);
    const int scale = choices.pick({-11, -30});  // The second underflows in float16.
    std::vector<float> values(count);
    std::vector<Term> terms;
    Numbers order;
    for (int64_t i = 0; i < count; ++i) {
      values[i] = rounded_to(dtype, std::ldexp(static_cast<float>(choices.between(-9999, 9999)), scale));
      terms.push_back({static_cast<float>(choices.between(1, 999)) / 999.0F, {&values[i], 1}});
      order.push_back(i);
    }
    const WeightedSum sum = weighted_sum(terms, 1, {dtype, dtype});
    do {
      float got = 0;
      for (const int64_t i : order) {
        const float weight = rounded_to(dtype, static_cast<float>(terms[i].weight));
        got = rounded_to(dtype, got + rounded_to(dtype, weight * values[i]));
      }
      worst = std::max(worst, std::abs(got - sum.exact[0]) / sum.tolerance[0]);
    } while (std::ranges::next_permutation(order).found);
  }
  CHECK(worst <= 1);
  CHECK(worst > 0.25);
}

TEST_CASE("The dispatcher judges pass a correct kernel under every contract") {
  Call call;
  for (const Subject& subject : varied_subjects()) {
    for (uint64_t seed = 0; seed < 150; ++seed) {
      const std::any recipe = subject.draw(seed, seed % 2 == 0 ? 64 : 512);
      subject.run(recipe, call);
      const Verdict verdict = subject.judge(recipe, call);
      if (verdict.failure) FAIL(subject.text(recipe) << "\n" << verdict.failure->summary);
      REQUIRE(verdict.outcome == Outcome::passed);
    }
  }
}

TEST_CASE("The permute judge names the rule that each wrong output breaks") {
  const auto rule = [](const Damage& damage) { return broken_rule(full_permute(), routed, damage); };
  CHECK(rule(set("valid_tokens", 0, 4)) == "valid_tokens");
  CHECK(rule(set("routed_ids", 3, 0, 3)) == "mask");
  CHECK(rule(set("routed_ids", 0, 1, -1)) == "mask");
  CHECK(rule(set("expert_ids", 0, 1, -1)) == "mask");
  CHECK(rule(set("counts", 1, 2)) == "buckets");
  CHECK(rule(set("offsets", 0, 1)) == "buckets");
  CHECK(rule(set("offsets", 2, 5)) == "buckets");
  CHECK(rule(set("sources", 0, 3)) == "buckets");
  CHECK(rule(set("sources", 0, 1)) == "buckets");
  CHECK(rule(set("sources", 3, 0)) == "buckets");
  CHECK(rule(set("positions", 0, 0, 1)) == "positions");
  CHECK(rule(set("positions", 0, 1, 0)) == "positions");
  CHECK(rule(set("positions", 3, 0, 5)) == "positions");
  CHECK(rule(set("permuted_hidden", 4, 1, 0)) == "rows");
  CHECK(rule(set("permuted_weights", 2, 0)) == "weights");
}

TEST_CASE("The permute judge ignores what is unspecified") {
  const auto rule = [](const Damage& damage) { return broken_rule(full_permute(), routed, damage); };
  CHECK(rule(set("permuted_hidden", 3, 0, NAN)) == "none");
  CHECK(rule(set("permuted_weights", 5, NAN)) == "none");
  CHECK(rule(set("sources", 6, 1)) == "none");
  CHECK(rule(set("expert_ids", 3, 0, -1)) == "none");
}

TEST_CASE("Without sources, the order comes from the positions or from the rows themselves") {
  Subject subject = full_permute();
  std::erase(subject.contract.arguments, "sources");
  CHECK(broken_rule(subject, routed, set("positions", 0, 0, 1)) == "positions");
  CHECK(broken_rule(subject, routed, set("positions", 0, 0, 3)) == "positions");
  CHECK(broken_rule(subject, routed, set("permuted_hidden", 0, 0, 0)) == "rows");

  std::erase(subject.contract.arguments, "positions");
  CHECK(broken_rule(subject, routed, set("permuted_hidden", 0, 0, 0)) == "rows");
  std::erase(subject.contract.arguments, "permuted_weights");
  CHECK(broken_rule(subject, routed, [](const Call& call) {
          const Tensor rows = call.after("permuted_hidden");
          std::memcpy(rows.address({0}), rows.address({1}), 2 * sizeof(float));
        }) == "rows");
}

TEST_CASE("A bucket out of token order fails only where the contract fixes the order") {
  Subject subject = full_permute();
  const std::any recipe = subject.parse(routed);
  Call call;
  subject.run(recipe, call);
  CHECK(!subject.judge(recipe, call).failure);
  subject.contract.rules["bucket_order"] = "token";
  CHECK(subject.judge(recipe, call).failure.value().summary ==
        "expert 2's bucket (rows 0 to 2) must be in token order; token 2 comes before token 0");
}

TEST_CASE("A routed padding row is explained by the batch's counts") {
  CHECK(verdict_after(full_permute(), routed, set("counts", 1, 2)).failure.value().summary ==
        "3 real rows padded to 4: expert 3 gets 1 token, so counts[1] must be 1; it is 2");
}

TEST_CASE("The combine judge names the rule that each wrong output breaks") {
  Subject subject = full_combine();
  CHECK(broken_rule(subject, summed, set("combined", 0, 0, 2.5 + 0x1p-22)) == "none");
  CHECK(broken_rule(subject, summed, set("combined", 0, 0, 2.5 + 0x1p-20)) == "sum");
  CHECK(broken_rule(subject, summed, set("combined", 0, 0, NAN)) == "sum");
  CHECK(broken_rule(subject, summed, set("combined", 1, 0, 1e-40)) == "unrouted_row");
  CHECK(broken_rule(subject, summed, set("combined", 2, 0, 1)) == "padding_rows");
  CHECK(verdict_after(subject, summed, set("combined", 0, 0, 7)).failure.value().summary ==
        "combined[0, 0] must be 0.5 * 3 (row 0) + 0.25 * 4 (row 1) = 2.5, within 6e-07; it is 7");

  subject.contract.rules["padding_rows"] = "untouched";
  CHECK(broken_rule(subject, summed, set("combined", 2, 0, 0)) == "padding_rows");
  subject.contract.rules["padding_rows"] = "unspecified";
  CHECK(broken_rule(subject, summed, set("combined", 2, 0, NAN)) == "none");
}

TEST_CASE("A combine that adds in bfloat16 fails a contract that promises float32") {
  Subject sloppy = full_combine();
  sloppy.contract.rules["accumulator"] = "input";
  const std::any recipe = sloppy.parse(
      R"({"tokens": 4, "hidden": 16, "top_k": 8, "local_experts": 8, "dtype": "bfloat16", "rows": {"pattern": "noise"}})");
  Call call;
  sloppy.run(recipe, call);
  CHECK(!sloppy.judge(recipe, call).failure);
  CHECK(full_combine().judge(recipe, call).failure.value().rule == "sum");
}

TEST_CASE("Both pairs of a token that names an expert twice get a row, in either order") {
  // The host puts slot 0 in row 0, and slot 1 in row 1.
  constexpr std::string_view twice = R"({"tokens": 1, "hidden": 1, "top_k": 2, "local_experts": 2,
      "routing": {"ids": [[0, 0]]}, "weights": {"values": [[0.5, 0.25]]}})";
  Subject subject = full_permute();
  subject.contract.rules["repeated_experts"] = "allowed";
  subject.contract.rules["bucket_order"] = "token";
  const Damage none = [](const Call&) {};
  const auto claim_after = [&](const Damage& damage) {
    return detail_of(verdict_after(subject, twice, damage).failure.value()).claim.value().holds;
  };
  CHECK(broken_rule(subject, twice, none) == "none");
  CHECK(verdict_after(subject, twice, set("counts", 0, 1)).failure.value().expected == "2");
  CHECK(broken_rule(subject, twice, set("sources", 1, -1)) == "buckets");
  CHECK(claim_after(set("sources", 1, -1)).fewest == 2);
  CHECK(broken_rule(subject, twice, set("positions", 0, 0, 1)) == "positions");
  CHECK(claim_after(set("positions", 0, 0, -1)).values.size() == 2);
  const Damage swapped_weights = [](const Call& call) {
    call.after("permuted_weights").write({}, std::array{0.25F, 0.5F});
  };
  CHECK(broken_rule(subject, twice, swapped_weights) == "weights");
  CHECK(broken_rule(subject, twice, [&](const Call& call) {
          swapped_weights(call);
          set("positions", 0, 0, 1)(call);
          set("positions", 0, 1, 0)(call);
        }) == "none");

  for (const char* const map : {"positions", "sources"}) {
    std::erase(subject.contract.arguments, map);
    CHECK(broken_rule(subject, twice, none) == "none");
    CHECK(broken_rule(subject, twice, swapped_weights) == "none");
    CHECK(broken_rule(subject, twice, set("permuted_weights", 0, 0.25)) != "none");
  }
}

TEST_CASE("A permute's buckets follow its expert map, and row_experts labels them") {
  // Rank 1 has the experts 1 and 3. Token 1 is in row 0, and token 0 in row 2.
  const Subject subject(Verb::permute,
                        R"({"arguments": ["expert_map", "alignment", "counts", "sources", "row_experts"]})");
  constexpr std::string_view dealt =
      R"({"tokens": 3, "hidden": 1, "top_k": 1, "local_experts": 2, "ep_size": 2,
      "ep_rank": 1, "expert_map": "round_robin", "alignment": 2, "routing": {"ids": [[3], [1], [2]]}})";
  CHECK(verdict_after(subject, dealt, set("sources", 0, 2)).failure.value().summary ==
        "expert 1's bucket (row 0) must hold the tokens [1]; sources[0] is 2");
  CHECK(broken_rule(subject, dealt, set("row_experts", 2, 3)) == "row_experts");
  CHECK(broken_rule(subject, dealt, set("row_experts", 2, -1)) == "row_experts");
  CHECK(broken_rule(subject, dealt, set("row_experts", 1, 1)) == "row_experts");
  CHECK(broken_rule(subject, dealt, set("row_experts", 1, 0)) == "none");
}

TEST_CASE(
    "An id of -1 or of another rank adds nothing to a sum, and a repeated expert adds each of its rows") {
  Subject subject(Verb::combine, R"({"arguments": ["weights", "expert_ids", "expert_map", "scale"]})");
  if (GENERATE(false, true)) subject.contract.arguments.emplace_back("positions");
  constexpr std::string_view mixed =
      R"({"tokens": 4, "hidden": 1, "top_k": 2, "local_experts": 1, "ep_size": 2,
      "scale": 2, "routing": {"ids": [[0, -1], [-1, -1], [1, -1], [0, 0]]}, "padding": {"ids": "stale", "values": "stale"},
      "rows": {"values": [[3], [4], [1], [1], [1], [1], [5], [6]]},
      "weights": {"values": [[0.5, 1], [1, 1], [1, 1], [1, 0.5]]}})";
  CHECK(broken_rule(subject, mixed, set("combined", 0, 0, 3)) == "none");
  CHECK(broken_rule(subject, mixed, set("combined", 0, 0, 5)) == "sum");
  CHECK(broken_rule(subject, mixed, set("combined", 0, 0, 1.5)) == "sum");
  CHECK(broken_rule(subject, mixed, set("combined", 2, 0, 1)) == "unrouted_row");
  CHECK(broken_rule(subject, mixed, set("combined", 3, 0, 16)) == "none");
  CHECK(broken_rule(subject, mixed, set("combined", 3, 0, 10)) == "sum");

  CHECK(broken_rule(subject, mixed, set("combined", 1, 0, NAN)) == "none");
  subject.contract.rules["sentinel_rows"] = "untouched";
  CHECK(broken_rule(subject, mixed, [](const Call&) {}) == "none");
  CHECK(broken_rule(subject, mixed, set("combined", 1, 0, 0)) == "sentinel_rows");
  subject.contract.rules["sentinel_rows"] = "zero";
  CHECK(broken_rule(subject, mixed, [](const Call&) {}) == "none");
  CHECK(broken_rule(subject, mixed, set("combined", 1, 0, 1)) == "sentinel_rows");
}

TEST_CASE("Any one dispatcher output full of garbage is a failure and never a crash") {
  Call call;
  for (const Subject& subject : varied_subjects()) {
    const std::any recipe = subject.parse(R"({"tokens": 8, "hidden": 8, "top_k": 3, "local_experts": 3})");
    subject.run(recipe, call);
    for (std::size_t i = 0; i < call.arguments().size(); ++i) {
      for (uint64_t seed = 0; seed < 8 && call.arguments()[i].role == Role::output; ++seed) {
        subject.run(recipe, call);
        const Call::Argument& output = call.arguments()[i];
        // Seed 0 leaves what a kernel that wrote nothing leaves.
        std::generate_n(call.after(output).address(), output.bytes, [&, byte = 0]() mutable {
          return seed == 0 ? poison : static_cast<std::byte>(noise64(seed, byte++));
        });
        INFO(output.name);
        REQUIRE(subject.judge(recipe, call).outcome == Outcome::failed);
      }
    }
  }
}

TEST_CASE("A dispatcher contract that could not be judged is refused") {
  CHECK_THROWS_AS(Subject(Verb::permute, R"({"arguments": ["hidden"]})").draw(1, 64), InputError);
  CHECK_THROWS_AS(Subject(Verb::permute, R"({"arguments": ["permuted_hidden"]})").draw(1, 64), InputError);
  CHECK_THROWS_AS(Subject(Verb::combine, R"({"arguments": ["permuted_weights"]})").draw(1, 64), InputError);
  CHECK_THROWS_AS(Subject(Verb::combine, R"({"arguments": ["expert_map"]})").draw(1, 64), InputError);
  CHECK_THROWS_AS(Subject(Verb::combine, R"({"arguments": ["expert_ids", "first_expert"]})").draw(1, 64),
                  InputError);
  CHECK_THROWS_AS(Subject(Verb::permute, R"({"arguments": ["positions"], "positions_by": "expert",
                                             "repeated_experts": "allowed"})")
                      .draw(1, 64),
                  InputError);
  CHECK_THROWS_AS(Subject(Verb::combine, R"({"arguments": ["sources", "weights"]})").draw(1, 64), InputError);
  CHECK_THROWS_AS(Subject(Verb::combine, R"({"filler": "past_end"})").draw(1, 64), InputError);
}

}  // namespace warpsift::dispatcher::test
