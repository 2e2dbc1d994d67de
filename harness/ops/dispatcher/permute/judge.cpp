#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "generators/dispatcher/common/patterns.hpp"
#include "harness/ops/dispatcher/common/batch_figure.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/ops/dispatcher/permute/order.hpp"
#include "harness/run/claims.hpp"
#include "reference/dispatcher/permute/reference.hpp"

namespace warpsift::dispatcher {
namespace {

std::vector<int64_t> read_ids(const Tensor& tensor) {
  std::vector<int64_t> ids;
  ids.reserve(tensor.layout().elements());
  for (int64_t token = 0; token < tensor.size(0); ++token) {
    for (int64_t slot = 0; slot < tensor.size(1); ++slot) ids.push_back(tensor.integer({token, slot}));
  }
  return ids;
}

std::optional<Failure> compare_valid_tokens(const Batch& batch, const RankView& view, const Call& call) {
  const int64_t got = call.after("valid_tokens").integer();
  if (got == view.real_rows) return std::nullopt;
  const std::string where =
      batch.sp_rank > 0 ? fmt::format(" on sequence-parallel rank {}", batch.sp_rank) : "";
  return claiming({Check::oracle, "valid_tokens",
                   fmt::format("{}{} at EP = {}: valid_tokens must be {}; it is {}",
                               describe_height(view.real_rows, batch.tokens), where, batch.ep_size,
                               view.real_rows, index_text(got)),
                   std::to_string(view.real_rows), index_text(got)},
                  call, Elements{"valid_tokens", {0}}.are(view.real_rows));
}

/// Checks that the tensor `name` has the ids of real rows, and -1 in padding rows. With `may_skip`, padding
/// rows may also keep their ids.
std::optional<Failure> compare_mask(const RankView& view, const Call& call, std::string_view name,
                                    bool may_skip) {
  const Tensor masked = call.after(name);
  const std::vector<int64_t> got = read_ids(masked);
  for (int64_t pair = 0; pair < std::ssize(got); ++pair) {
    const int64_t token = pair / view.top_k;
    const bool real = token < view.real_rows;
    const int64_t expected = real ? view.expert_ids[pair] : -1;
    if (got[pair] == expected || (may_skip && got[pair] == view.expert_ids[pair])) continue;
    std::vector<int64_t> allowed{expected};
    if (may_skip && !real) allowed.push_back(view.expert_ids[pair]);
    return claiming(
        {Check::oracle, "mask",
         fmt::format("{}: row {} is {}, so {}[{}, {}] must {} {}; it is {}",
                     describe_height(view.real_rows, masked.size(0)), token, real ? "real" : "padding", name,
                     token, pair % view.top_k, real ? "stay" : "be", expected, index_text(got[pair])),
         std::to_string(expected), index_text(got[pair])},
        call, Elements{std::string(name), {token, pair % view.top_k}}.are_among(allowed));
  }
  return std::nullopt;
}

std::optional<Failure> compare_sizes(const Batch& batch, const RankView& view, const Buckets& buckets,
                                     const Call& call) {
  for (const bool counts : {true, false}) {
    const char* const name = counts ? "counts" : "offsets";
    if (!call.has(name)) continue;
    const Tensor got = call.after(name);
    for (int64_t i = 0; i < got.size(0); ++i) {
      const int64_t expected = counts ? std::ssize(buckets.pairs[i]) : buckets.offsets[i];
      if (got.integer({i}) == expected) continue;

      // An offset is the end of the bucket before it.
      const int64_t bucket = counts ? i : i - 1;
      std::string why = "the first bucket starts at row 0";
      if (bucket >= 0) {
        const std::size_t pairs = buckets.pairs[bucket].size();
        why = fmt::format("expert {} gets {} token{}", global_expert(batch, bucket), pairs,
                          pairs == 1 ? "" : "s");
        if (!counts && view.alignment > 1) why += fmt::format(", aligned to {}", view.alignment);
      }
      const std::string actual = index_text(got.integer({i}));
      return claiming(
          {Check::oracle, "buckets",
           fmt::format("{}: {}, so {}[{}] must be {}; it is {}",
                       describe_height(view.real_rows, batch.tokens), why, name, i, expected, actual),
           std::to_string(expected), actual},
          call, Elements{name, {i}}.are(expected));
    }
  }
  return std::nullopt;
}

std::optional<Failure> compare_row_experts(const Buckets& buckets, const Call& call) {
  const Tensor labels = call.after("row_experts");
  for (int64_t bucket = 0; bucket < std::ssize(buckets.pairs); ++bucket) {
    for (int64_t row = buckets.offsets[bucket]; row < buckets.offsets[bucket + 1]; ++row) {
      const bool gap = row - buckets.offsets[bucket] >= std::ssize(buckets.pairs[bucket]);
      const int64_t got = labels.integer({row});
      if (got == bucket || (gap && got == -1)) continue;
      const std::string expected = fmt::format("{}{}", bucket, gap ? " or -1" : "");
      return claiming(
          {Check::oracle, "row_experts",
           fmt::format(
               "row {0} {1} the bucket of local expert {2}, so row_experts[{0}] must be {3}; it is {4}", row,
               gap ? "only aligns" : "is in", bucket, expected, index_text(got)),
           expected, index_text(got)},
          call,
          Elements{"row_experts", {row}}.are_among(gap ? std::vector<int64_t>{bucket, -1}
                                                       : std::vector{bucket}));
    }
  }
  return std::nullopt;
}

void note_buckets(const Batch& batch, const Buckets& buckets, Features& features) {
  int64_t largest = 0;
  int64_t empty = 0;
  for (const std::vector<int64_t>& bucket : buckets.pairs) {
    largest = std::max(largest, std::ssize(bucket));
    empty += bucket.empty() ? 1 : 0;
    if (batch.alignment > 1 && !bucket.empty()) {
      const int64_t rest = std::ssize(bucket) % batch.alignment;
      features.note("dispatcher.gap", rest == batch.alignment - 1 ? 3 : std::min<int64_t>(rest, 2));
    }
  }
  features.note_count("dispatcher.largest_bucket", largest);
  features.note_count("dispatcher.empty_buckets", empty);
  features.note("dispatcher.end_buckets",
                (buckets.pairs.front().empty() ? 2 : 0) + (buckets.pairs.back().empty() ? 1 : 0));
  features.note("dispatcher.rows_used", buckets.offsets.back() * 4 / std::max<int64_t>(batch.capacity(), 1));
}

}  // namespace

Verdict judge_permute(const Batch& batch, const Contract& contract, const Call& call, Features& features) {
  const std::vector<int64_t> ids = read_ids(call.before("expert_ids"));
  const auto expert_map = call.has("expert_map") ? local_numbers(batch) : std::vector<int64_t>();
  const RankView view{ids,
                      batch.top_k,
                      real_rows_in(call, batch.tokens),
                      batch.first_expert(),
                      batch.local_experts,
                      batch.alignment,
                      expert_map};
  const Buckets buckets = sort_into_buckets(view);
  if (features.wanted()) {
    note_batch(batch, features);
    note_buckets(batch, buckets, features);
  }

  // Outputs are checked in the order in which a kernel computes them, so a failure names the first mistake
  // and not one of its consequences.
  std::optional<Failure> failure;
  if (call.has("valid_tokens")) failure = compare_valid_tokens(batch, view, call);
  if (!failure && call.has("routed_ids")) failure = compare_mask(view, call, "routed_ids", false);
  if (!failure && contract.in_place) failure = compare_mask(view, call, "expert_ids", true);
  if (!failure) failure = compare_sizes(batch, view, buckets, call);
  if (!failure && call.has("row_experts")) failure = compare_row_experts(buckets, call);
  if (!failure) failure = OrderJudge(batch, contract, call, buckets).judge();
  return failure ? Verdict::fail(with_figure(*failure, batch_figure(batch, contract, call, buckets)))
                 : Verdict::pass();
}

}  // namespace warpsift::dispatcher
