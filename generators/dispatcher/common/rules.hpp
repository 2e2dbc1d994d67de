// The contract rules of permute, combine and align, and which cases a contract allows. Each enum lists the
// values of one rule; docs/ops/dispatcher.md and docs/ops/routing.md explain them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "generators/dispatcher/common/recipe.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"

namespace warpsift::dispatcher {

BOOST_DEFINE_ENUM_CLASS(BucketOrder, token, any);

BOOST_DEFINE_ENUM_CLASS(SentinelIds, allowed, never);

BOOST_DEFINE_ENUM_CLASS(RepeatedExperts, allowed, never);

BOOST_DEFINE_ENUM_CLASS(PaddingIds, any, in_range);

BOOST_DEFINE_ENUM_CLASS(PaddingValues, any, finite);

BOOST_DEFINE_ENUM_CLASS(Filler, minus_one, past_end, none);

BOOST_DEFINE_ENUM_CLASS(SourceUnit, token, pair);

BOOST_DEFINE_ENUM_CLASS(PositionsBy, slot, expert);

BOOST_DEFINE_ENUM_CLASS(PaddingRows, zero, untouched, unspecified);

BOOST_DEFINE_ENUM_CLASS(OutputDType, input, float32);

BOOST_DEFINE_ENUM_CLASS(Accumulator, float32, input);

BOOST_DEFINE_ENUM_CLASS(ForeignExperts, dropped, labelled);

BOOST_DEFINE_ENUM_CLASS(SentinelValue, minus_one, experts);

BOOST_DEFINE_ENUM_CLASS(SentinelBucket, first, last, none);

BOOST_DEFINE_ENUM_CLASS(ListFiller, pairs, minus_one);

BOOST_DEFINE_ENUM_CLASS(Unused, filled, unspecified);

/// How an entry point encodes its two maps. `sources` gives the origin of each permuted row, and `positions`
/// gives the permuted row of each pair.
struct MapFormat {
  Filler filler;
  SourceUnit source_unit;
  PositionsBy positions_by;

  explicit MapFormat(const Contract& contract);

  /// How many pairs share one value of `sources`.
  int64_t pairs_per_source(const Batch& batch) const {
    return source_unit == SourceUnit::token ? batch.top_k : 1;
  }
  /// The width of `positions`.
  int64_t position_columns(const Batch& batch) const {
    return positions_by == PositionsBy::slot ? batch.top_k : batch.local_experts;
  }
};

/// The features that a contract lets a case have. The generator draws only these, and `why_outside` rejects
/// any other.
struct AllowedFeatures {
  bool rows;  ///< The op moves rows of `hidden` elements, and not only ids.
  bool padding;
  bool sequence_parallel;
  bool expert_parallel;
  bool alignment;
  bool sentinels;
  bool repeats;
  bool wild_ids;    ///< Padding may hold indices that are out of range.
  bool non_finite;  ///< Padding may hold NaN and infinities.
  bool row_stride;
  bool offset;

  AllowedFeatures(Verb verb, const Contract& contract);
};

/// The length of the `sorted_pairs` of an align.
int64_t list_capacity(const Batch& batch, const Contract& contract);

/// Whether a combine has no map, so that `expert_output` is [tokens, top_k, hidden].
bool has_dense_input(const Contract& contract);

/// Whether only `positions` names the rows of `expert_output`, so that unused ones may come first.
bool gathers_by_position(const Contract& contract);

/// Why a valid batch is outside the contract, if it is.
std::optional<std::string> why_outside(const Batch& batch, const Contract& contract);

/// Runs every shrinking pass once. It turns features off, lowers sizes, and then lists the ids and values and
/// simplifies them one by one.
void shrink_batch(Batch start, const Contract& contract,
                  const std::function<bool(const Batch&)>& still_fails);

}  // namespace warpsift::dispatcher
