#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generators/dispatcher/rules.hpp"
#include "harness/run/call.hpp"
#include "model/verdict.hpp"
#include "reference/dispatcher/permute.hpp"

namespace warpsift::dispatcher {

/// Finds out which pair a permute put in each row, and fails if its outputs allow no one answer.
///
/// The first of `sources`, `positions` and the moved data that the call has gives the order. The others must
/// agree with it.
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

  /// The row after a bucket's last pair.
  int64_t end_of(int64_t bucket) const {
    return buckets_.offsets[bucket] + std::ssize(buckets_.pairs[bucket]);
  }
  /// Whether `value` is the contract's filler in a map whose other values are below `bound`.
  bool is_filler(int64_t value, int64_t bound) const;
  std::string filler_text(int64_t bound) const;
  std::string describe_bucket(int64_t bucket) const;

  const Batch& batch_;
  const Contract& contract_;
  const Call& call_;
  const Buckets& buckets_;
  MapFormat format_;
  std::vector<int64_t> pair_in_row_;
  std::vector<bool> placed_;  ///< By pair: whether `sources` has named it.
};

}  // namespace warpsift::dispatcher
