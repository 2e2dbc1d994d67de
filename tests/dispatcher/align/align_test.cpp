// dispatcher.align: its reference against a scanning sort, its judge against broken outputs, and its recipes.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/errors.hpp"
#include "reference/dispatcher/align/reference.hpp"
#include "tests/catch.hpp"
#include "tests/dispatcher/common/support.hpp"

namespace warpsift::dispatcher::test {
namespace {

using Numbers = std::vector<int64_t>;

Subject strict_align() {
  return {"dispatcher.align", R"({
    "arguments": ["expert_map", "real_tokens", "sp_rank"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}}, "sentinel_ids": "allowed",
    "bucket_order": "token", "unused_rows": "filled", "unused_blocks": "filled"})"};
}

std::vector<Subject> varied_aligners() {
  return {strict_align(),
          {"dispatcher.align", R"({"limits": {"block_size": {"values": [16, 64]}}})"},
          {"dispatcher.align", R"({"arguments": ["expert_map"], "omissible": ["expert_map"],
              "foreign_experts": "labelled", "sentinel_ids": "allowed", "sentinel_value": "experts"})"},
          {"dispatcher.align", R"({"arguments": ["first_expert", "real_tokens"], "filler": "minus_one"})"},
          {"dispatcher.align", R"({"arguments": ["expert_map", "real_tokens"], "sentinel_ids": "allowed",
              "sentinel_bucket": "first", "repeated_experts": "allowed"})"},
          {"dispatcher.align", R"({"arguments": ["expert_map"], "foreign_experts": "labelled",
              "sentinel_ids": "allowed", "sentinel_bucket": "last"})"}};
}

const Batch& batch_in(const std::any& recipe) {
  return std::any_cast<const BatchRecipe<Verb::align>&>(recipe);
}

/// Scans the ids once per bucket, and learns the rank's experts only from the call.
void align_on_host(const Subject& subject, const std::any& recipe, Call& call) {
  call.clear();
  subject.op.expand(recipe, subject.contract, call);
  call.mirror();
  const Batch& batch = batch_in(recipe);
  const Tensor list = call.after("sorted_pairs");
  const Tensor blocks = call.after("block_experts");
  std::fill_n(list.data<int32_t>(), list.size(0),
              subject.contract.rule_text("filler") == "pairs" ? batch.pairs() : -1);
  std::fill_n(blocks.data<int32_t>(), blocks.size(0), -1);

  const bool labelled = subject.contract.rule_text("foreign_experts") == "labelled";
  const int64_t first = call.has("first_expert") ? call.before("first_expert").integer() : 0;
  std::map<int64_t, int64_t> bucket_of_id;
  std::map<int64_t, int64_t> labels;
  for (int64_t e = 0; e < batch.experts(); ++e) {
    const int64_t local = call.has("expert_map") ? call.before("expert_map").integer({e}) : e - first;
    if (labelled || (local >= 0 && local < batch.local_experts))
      labels[bucket_of_id[e] = labelled ? e : local] = local;
  }
  const std::string& place = subject.contract.rule_text("sentinel_bucket");
  const int64_t left_over = place == "first" ? -1 : batch.experts();
  if (place != "none") labels[left_over] = -1;
  const Tensor ids = call.before("expert_ids");
  int64_t row = 0;
  for (const auto& [bucket, label] : labels) {
    for (int64_t pair = 0; pair < batch.real_row_count() * batch.top_k; ++pair) {
      const auto own = bucket_of_id.find(ids.integer({pair / batch.top_k, pair % batch.top_k}));
      if ((own != bucket_of_id.end() ? own->second : left_over) != bucket) continue;
      blocks.set_integer({row / batch.alignment}, label);
      list.set_integer({row++}, pair);
    }
    while (row % batch.alignment != 0) ++row;
  }
  call.after("used_rows").set_integer({0}, row);
}

}  // namespace

TEST_CASE("An aligned list drops other ranks' pairs, or labels their blocks -1") {
  const Numbers ids{3, 0, 1, 3, -1, 3, 4};
  const Numbers local_numbers{-1, 1, -1, 0};
  const BlockList dropped = align_to_blocks(ids, local_numbers, 2, {});
  CHECK(dropped.buckets.pairs == std::vector<Numbers>{{0, 3, 5}, {2}});
  CHECK(dropped.buckets.offsets == Numbers{0, 4, 6});
  CHECK(dropped.block_experts == Numbers{0, 0, 1});
  const BlockList labelled = align_to_blocks(ids, local_numbers, 2, {.foreign = true});
  CHECK(labelled.buckets.offsets == Numbers{0, 2, 4, 4, 8});
  CHECK(labelled.block_experts == Numbers{-1, 1, 0, 0});
}

TEST_CASE("Each kind of damage to an aligned list breaks its own rule") {
  // The list is [1, 2, 0, 8] and then unused, and the blocks are [0, 1] and then unused.
  Subject subject = strict_align();
  const std::any recipe = subject.parse(R"({"tokens": 4, "real_tokens": 2, "top_k": 2, "local_experts": 2,
      "block_size": 2, "routing": {"ids": [[1, 0], [0, -1], [0, 1], [0, 1]]}, "padding": {"ids": "stale"}})");
  const auto broken_rule = [&](std::string_view output, int64_t first, const Numbers& values) {
    Call call;
    align_on_host(subject, recipe, call);
    for (const int64_t value : values) call.after(output).set_integer({first++}, value);
    return subject.judge(recipe, call).failure.value_or(Failure{}).rule;
  };
  CHECK(broken_rule("sorted_pairs", 0, {1, 2, 0, 8, 8}).empty());
  CHECK(broken_rule("used_rows", 0, {6}) == "buckets");
  CHECK(broken_rule("sorted_pairs", 0, {1, 1}) == "buckets");
  CHECK(broken_rule("sorted_pairs", 0, {1, 4}) == "buckets");
  CHECK(broken_rule("sorted_pairs", 0, {2, 1}) == "bucket_order");
  CHECK(broken_rule("sorted_pairs", 3, {5}) == "filler");
  CHECK(broken_rule("sorted_pairs", 9, {0}) == "unused_rows");
  CHECK(broken_rule("block_experts", 1, {0}) == "block_experts");
  CHECK(broken_rule("block_experts", 4, {0}) == "unused_blocks");

  subject.contract.rules["bucket_order"] = "any";
  subject.contract.rules["unused_rows"] = "unspecified";
  CHECK(broken_rule("sorted_pairs", 0, {2, 1, 0, 8, 7}).empty());
}

TEST_CASE("A sentinel bucket takes the pairs that no other does, in blocks labelled -1") {
  const Numbers ids{1, -1, 0, 2};
  const Numbers local_numbers{0, 1, -1};
  const BlockList first = align_to_blocks(ids, local_numbers, 4, {.first = true});
  CHECK(first.buckets.pairs == std::vector<Numbers>{{1, 3}, {2}, {0}});
  CHECK(first.block_experts == Numbers{-1, 0, 1});
  const BlockList last = align_to_blocks(ids, local_numbers, 4, {.foreign = true, .last = true});
  CHECK(last.buckets.pairs == std::vector<Numbers>{{2}, {0}, {3}, {1}});
  CHECK(last.block_experts == Numbers{0, 1, -1, -1});

  Subject kernel = strict_align();
  Subject judge = strict_align();
  const std::any recipe =
      kernel.parse(R"({"tokens": 2, "top_k": 1, "local_experts": 1, "routing": {"ids": [[0], [-1]]}})");
  Call call;
  for (const char* const made : {"first", "last", "none"}) {
    kernel.contract.rules["sentinel_bucket"] = made;
    align_on_host(kernel, recipe, call);
    for (const std::string_view declared : {"first", "last", "none"}) {
      judge.contract.rules["sentinel_bucket"] = declared;
      CHECK(judge.judge(recipe, call).failure.has_value() == (declared != made));
    }
  }
}

TEST_CASE("An aligned list holds both pairs of a token that names an expert twice, in either order") {
  const Subject subject = strict_align();
  const std::any recipe =
      subject.parse(R"({"tokens": 1, "top_k": 2, "local_experts": 2, "routing": {"ids": [[1, 1]]}})");
  const auto broken_rule = [&](int64_t first, int64_t second) {
    Call call;
    align_on_host(subject, recipe, call);
    call.after("sorted_pairs").set_integer({0}, first);
    call.after("sorted_pairs").set_integer({1}, second);
    return subject.judge(recipe, call).failure.value_or(Failure{}).rule;
  };
  CHECK(broken_rule(0, 1).empty());
  CHECK(broken_rule(1, 0).empty());
  CHECK(broken_rule(1, 2) == "buckets");
}

TEST_CASE("Drawn align cases are inside their contract, survive JSON, and pass a scanning sort") {
  Call call;
  Traits seen;
  for (const Subject& subject : varied_aligners()) {
    for (uint64_t seed = 0; seed < 420; ++seed) {
      const int64_t budget = int64_t{16} << (seed % 21);
      const std::any recipe = subject.draw(seed, budget);
      const std::string text = subject.text(recipe);
      INFO(text);
      REQUIRE(subject.op.outside(recipe, subject.contract).value_or("inside") == "inside");
      REQUIRE(batch_in(subject.parse(text)) == batch_in(recipe));
      seen.merge(subject.op.traits(recipe, subject.contract));
      if (budget > 1024) continue;
      align_on_host(subject, recipe, call);
      REQUIRE(subject.judge(recipe, call).failure.value_or(Failure{.summary = "none"}).summary == "none");
    }
  }
  CHECK(seen == Traits{"aligned", "empty", "expert_map", "expert_parallel", "int64", "offset", "padded",
                       "repeated_expert", "sentinel", "sequence_parallel", "strided"});
}

TEST_CASE("The number of pairs reaches each power of two that fits the budget, whatever top_k is") {
  for (const int64_t top_k : {1, 6, 8}) {
    const Subject subject("dispatcher.align",
                          fmt::format(R"({{"limits": {{"top_k": {{"values": [{}]}}}}}})", top_k));
    for (int64_t power = 32; power <= int64_t{1} << 16; power *= 2) {
      std::set<int64_t> heights;
      for (uint64_t seed = 0; seed < 300; ++seed) heights.insert(batch_in(subject.draw(seed, power)).tokens);
      const int64_t reaching = (power + top_k - 1) / top_k;
      CAPTURE(top_k, power);
      for (const int64_t height : {reaching - 1, reaching, reaching + 1}) CHECK(heights.contains(height));
    }
  }
}

TEST_CASE("An align contract names its experts in one way, and its recipe has no rows") {
  const Subject both("dispatcher.align", R"({"arguments": ["first_expert", "expert_map"]})");
  CHECK_THROWS_AS(both.draw(0, 16), InputError);
  CHECK_THROWS_AS(strict_align().parse(R"({"tokens": 1, "top_k": 1, "local_experts": 1, "hidden": 1})"),
                  InputError);
}

TEST_CASE("Expert maps expand to the bits that saved cases rely on") {
  const Subject subject = strict_align();
  Call call;
  std::string digests;
  for (const std::string_view map : enum_names<ExpertMap>) {
    align_on_host(subject,
                  subject.parse(fmt::format(R"({{"tokens": 9, "top_k": 3, "local_experts": 5, "ep_size": 3,
                      "ep_rank": 1, "block_size": 4, "expert_map": "{}"}})",
                                            map)),
                  call);
    digests += fmt::format("{:08x} ", call.digest() >> 32);
  }
  CHECK(digests == "4868813c 294f7570 c775fd3f ");
}

}  // namespace warpsift::dispatcher::test
