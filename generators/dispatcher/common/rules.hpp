// The points on which correct dispatchers differ, and what a contract's answers let a case contain.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "generators/dispatcher/common/recipe.hpp"
#include "generators/sizes.hpp"
#include "model/contract.hpp"

namespace warpsift::dispatcher {

enum class BucketOrder { token, any };
constexpr auto names(BucketOrder) { return std::array{"token", "any"}; }

enum class SentinelIds { allowed, never };
constexpr auto names(SentinelIds) { return std::array{"allowed", "never"}; }

enum class RepeatedExperts { allowed, never };
constexpr auto names(RepeatedExperts) { return std::array{"allowed", "never"}; }

enum class PaddingIds { any, in_range };
constexpr auto names(PaddingIds) { return std::array{"any", "in_range"}; }

enum class PaddingValues { any, finite };
constexpr auto names(PaddingValues) { return std::array{"any", "finite"}; }

enum class Filler { minus_one, past_end, none };
constexpr auto names(Filler) { return std::array{"minus_one", "past_end", "none"}; }

enum class SourceUnit { token, pair };
constexpr auto names(SourceUnit) { return std::array{"token", "pair"}; }

enum class PositionsBy { slot, expert };
constexpr auto names(PositionsBy) { return std::array{"slot", "expert"}; }

enum class PaddingRows { zero, untouched, unspecified };
constexpr auto names(PaddingRows) { return std::array{"zero", "untouched", "unspecified"}; }

enum class OutputDType { input, float32 };
constexpr auto names(OutputDType) { return std::array{"input", "float32"}; }

enum class Accumulator { float32, input };
constexpr auto names(Accumulator) { return std::array{"float32", "input"}; }

enum class ForeignExperts { dropped, labelled };
constexpr auto names(ForeignExperts) { return std::array{"dropped", "labelled"}; }

enum class SentinelValue { minus_one, experts };
constexpr auto names(SentinelValue) { return std::array{"minus_one", "experts"}; }

enum class SentinelBucket { first, last, none };
constexpr auto names(SentinelBucket) { return std::array{"first", "last", "none"}; }

enum class ListFiller { pairs, minus_one };
constexpr auto names(ListFiller) { return std::array{"pairs", "minus_one"}; }

enum class Unused { filled, unspecified };
constexpr auto names(Unused) { return std::array{"filled", "unspecified"}; }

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
