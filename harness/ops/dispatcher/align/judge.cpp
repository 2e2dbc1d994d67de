#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "generators/dispatcher/common/patterns.hpp"
#include "harness/ops/dispatcher/common/batch_figure.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/run/claims.hpp"
#include "reference/dispatcher/align/reference.hpp"

namespace warpsift::dispatcher {
namespace {

using Problem = std::optional<Failure>;

/// An int32 output of one dimension.
struct Output {
  const Call& call;
  const char* name;
  std::span<const int32_t> values;

  Output(const Call& call, const char* output)
      : call(call), name(output), values(call.after(output).data<int32_t>(), call.after(output).size(0)) {}

  /// Fails unless the entries from `first` up to `end` are all `wanted`.
  Problem require(int64_t first, int64_t end, int64_t wanted, const char* rule, std::string_view why) const {
    for (int64_t i = first; i < end; ++i) {
      if (values[i] == wanted) continue;
      return claiming(
          {Check::oracle, rule,
           fmt::format("{}[{}] {}, so it must be {}; it is {}", name, i, why, wanted, index_text(values[i])),
           std::to_string(wanted), index_text(values[i])},
          call, Elements{name, {i}}.are(wanted));
    }
    return std::nullopt;
  }
};

BlockList expected_list(const Batch& batch, const Contract& contract, const Call& call) {
  const Tensor ids = call.before("expert_ids");
  const int64_t real_rows = real_rows_in(call, batch.tokens);
  std::vector<int64_t> real_ids;
  for (int64_t token = 0; token < real_rows; ++token) {
    for (int64_t slot = 0; slot < batch.top_k; ++slot) real_ids.push_back(ids.integer({token, slot}));
  }
  const auto sentinel_bucket = contract.rule<SentinelBucket>("sentinel_bucket");
  return align_to_blocks(
      real_ids, local_numbers(batch), batch.alignment,
      {.foreign = contract.rule<ForeignExperts>("foreign_experts") == ForeignExperts::labelled,
       .first = sentinel_bucket == SentinelBucket::first,
       .last = sentinel_bucket == SentinelBucket::last});
}

Problem compare_pairs(const Buckets& buckets, std::size_t bucket, const Output& list, BucketOrder order,
                      int64_t top_k) {
  const std::vector<int64_t>& wanted = buckets.pairs[bucket];
  const auto got = list.values.subspan(buckets.offsets[bucket], wanted.size());
  if (std::ranges::equal(got, wanted)) return std::nullopt;

  std::vector<int64_t> sorted(got.begin(), got.end());
  std::ranges::sort(sorted);
  // Token order leaves the pairs of one token free.
  const auto token_of = [&](int64_t pair) { return pair / top_k; };
  const auto [is, must_be] = std::ranges::mismatch(got, wanted, {}, token_of, token_of);
  if (sorted == wanted && (order == BucketOrder::any || is == got.end())) return std::nullopt;
  const std::string place = fmt::format("sorted_pairs[{}:{}], bucket {},", buckets.offsets[bucket],
                                        buckets.offsets[bucket] + std::ssize(wanted), bucket);
  if (sorted == wanted) {
    std::vector<int64_t> of_token = wanted;
    std::erase_if(of_token,
                  [&, token = token_of(*must_be)](int64_t pair) { return token_of(pair) != token; });
    return claiming(
        {Check::oracle, "bucket_order",
         fmt::format("{} must be in token order; pair {} comes before pair {}", place, *is, *must_be),
         std::to_string(*must_be), std::to_string(*is)},
        list.call, Elements{list.name, {is - list.values.begin()}}.are_among(of_token));
  }
  std::vector<int64_t> missing;
  std::vector<int64_t> extra;
  std::ranges::set_difference(wanted, sorted, std::back_inserter(missing));
  std::ranges::set_difference(sorted, wanted, std::back_inserter(extra));
  return claiming(
      {Check::oracle, "buckets",
       fmt::format("{} must hold pair {}; it has {} instead", place, missing[0], index_text(extra[0])),
       std::to_string(missing[0]), index_text(extra[0])},
      list.call, Elements{list.name, {buckets.offsets[bucket]}, std::ssize(wanted)}.include(missing[0]));
}

Problem compare(const Batch& batch, const Contract& contract, const Call& call, const BlockList& expected) {
  const Output list(call, "sorted_pairs");
  const Output blocks(call, "block_experts");
  const Buckets& buckets = expected.buckets;
  const int64_t used = buckets.offsets.back();
  const int64_t filler = contract.rule<ListFiller>("filler") == ListFiller::pairs ? batch.pairs() : -1;
  const auto order = contract.rule<BucketOrder>("bucket_order");

  const std::string height = describe_height(batch.real_row_count(), batch.tokens);
  Problem problem =
      Output(call, "used_rows")
          .require(0, 1, used, "buckets", fmt::format("covers {} in blocks of {}", height, batch.alignment));
  for (std::size_t b = 0; b < buckets.pairs.size() && !problem; ++b) {
    problem = compare_pairs(buckets, b, list, order, batch.top_k);
    const int64_t first_gap = buckets.offsets[b] + std::ssize(buckets.pairs[b]);
    if (!problem) problem = list.require(first_gap, buckets.offsets[b + 1], filler, "filler", "is a gap");
  }
  for (int64_t i = 0; i < std::ssize(expected.block_experts) && !problem; ++i) {
    problem =
        blocks.require(i, i + 1, expected.block_experts[i], "block_experts", "names the expert of its pairs");
  }
  if (!problem && contract.rule<Unused>("unused_rows") == Unused::filled) {
    problem = list.require(used, std::ssize(list.values), filler, "unused_rows", "is unused");
  }
  if (!problem && contract.rule<Unused>("unused_blocks") == Unused::filled) {
    problem =
        blocks.require(used / batch.alignment, std::ssize(blocks.values), -1, "unused_blocks", "is unused");
  }
  return problem;
}

}  // namespace

Verdict judge_align(const Batch& batch, const Contract& contract, const Call& call, Features& features) {
  const BlockList expected = expected_list(batch, contract, call);
  if (features.wanted()) {
    note_batch(batch, features);
    if (const auto place = contract.rule<SentinelBucket>("sentinel_bucket"); place != SentinelBucket::none) {
      const auto& pairs = expected.buckets.pairs;
      features.note_count("align.sentinel bucket",
                          std::ssize(place == SentinelBucket::first ? pairs.front() : pairs.back()));
    }
    features.note_count("align.spare rows",
                        call.after("sorted_pairs").size(0) - expected.buckets.offsets.back());
    features.note_count("align.largest bucket",
                        std::ssize(*std::ranges::max_element(expected.buckets.pairs, {}, std::ranges::size)));
  }
  const Problem problem = compare(batch, contract, call, expected);
  return problem ? Verdict::fail(with_figure(*problem, batch_figure(batch, contract, call, expected.buckets)))
                 : Verdict::pass();
}

}  // namespace warpsift::dispatcher
