#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "generators/dispatcher/common/rules.hpp"
#include "harness/run/call.hpp"
#include "model/detail.hpp"
#include "reference/dispatcher/permute/reference.hpp"

namespace warpsift::dispatcher {

/// Finds out which pair a permute put in each row, and fails if its outputs contradict each other or the
/// reference's buckets.
///
/// The order is read from `sources` if the call has it, else from `positions`, else from the moved data. The
/// others must agree with it. If a token names an expert twice and `sources` names tokens, the next of them
/// says which of those pairs is which.
class OrderJudge {
 public:
  /// The arguments must outlive it.
  OrderJudge(const Batch& batch, const Contract& contract, const Call& call, const Buckets& buckets);

  std::optional<Failure> judge();

 private:
  static constexpr int64_t no_pair = -1;

  std::optional<Failure> read_sources(int64_t bucket);
  std::optional<Failure> read_positions();
  std::optional<Failure> match_data(int64_t bucket);
  std::optional<Failure> compare_data(int64_t bucket) const;
  std::optional<Failure> compare_order(int64_t bucket) const;

  /// The pairs of a bucket to which `sources` gives this value.
  std::span<const int64_t> pairs_named(int64_t bucket, int64_t source) const;
  /// One of `pairs` that has no row yet, preferably with this row's weight, or `no_pair`.
  int64_t unplaced_pair(std::span<const int64_t> pairs, int64_t row) const;
  Failure wrong_source(int64_t bucket, int64_t row) const;
  /// The row after a bucket's last pair.
  int64_t end_of(int64_t bucket) const {
    return buckets_.offsets[bucket] + std::ssize(buckets_.pairs[bucket]);
  }
  /// Whether `value` is the contract's filler in a map whose other values are below `bound`.
  bool is_filler(int64_t value, int64_t bound) const;
  std::string filler_text(int64_t bound) const;
  Condition holds_filler(const Elements& elements, int64_t bound) const;
  std::string describe_bucket(int64_t bucket) const;
  /// The element of `positions` that belongs to a pair of a bucket.
  Elements position_of(int64_t pair, int64_t bucket) const;
  /// The condition that a map puts the pair in the row. The call must have a map.
  Condition maps(int64_t pair, int64_t bucket, int64_t row) const;
  /// Adds the claim that a row of the moved data belongs to one of `pairs`, if a single element disproves it.
  Failure claiming_a_pair(Failure failure, std::span<const int64_t> pairs, int64_t row) const;

  const Batch& batch_;
  const Contract& contract_;
  const Call& call_;
  const Buckets& buckets_;
  MapFormat format_;
  std::vector<int64_t> pair_in_row_;
  std::vector<bool> placed_;  ///< By pair: whether `sources` has named it.
};

}  // namespace warpsift::dispatcher
