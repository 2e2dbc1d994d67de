// The points on which correct dispatchers differ, and what a contract's answers let a case contain.
#pragma once

#include <optional>
#include <string>

#include "generators/dispatcher/common/recipe.hpp"
#include "generators/sizes.hpp"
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

/// How an entry point spells `sources` and `positions`.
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

/// What a case may contain under a contract. Drawing stays inside it, and `outside` checks against it.
struct Freedom {
  bool rows;  ///< Rows of `hidden` elements move.
  bool padding;
  bool sequence_parallel;
  bool expert_parallel;
  bool alignment;
  bool sentinels;
  bool repeats;
  bool wild_ids;
  bool non_finite;
  bool row_stride;
  bool offset;

  Freedom(Verb verb, const Contract& contract);
};

/// The length of the `sorted_pairs` of an align.
int64_t list_capacity(const Batch& batch, const Contract& contract);

/// Whether a combine has no map, so that `expert_output` is [tokens, top_k, hidden].
bool has_dense_input(const Contract& contract);

/// Whether only `positions` names the rows of `expert_output`, so that unused ones may come first.
bool gathers_by_position(const Contract& contract);

/// Why a valid batch is outside the contract, if it is.
std::optional<std::string> why_outside(const Batch& batch, const Contract& contract);

/// Runs every pass once: features off, sizes down, then explicit ids and values, made plain one by one.
void shrink_batch(Batch start, const Contract& contract,
                  const std::function<bool(const Batch&)>& still_fails);

/// Draws a batch inside the scope's contract.
Batch draw_batch(Verb verb, Choices& choices, const Scope& scope);

}  // namespace warpsift::dispatcher
