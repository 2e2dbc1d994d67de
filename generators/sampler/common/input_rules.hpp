// Which inputs a contract admits. docs/ops/sampler.md defines each value.
#pragma once

#include <optional>
#include <string>

#include "generators/sampler/common/recipe.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

BOOST_DEFINE_ENUM_CLASS(TopKOff, vocab, zero, minus_one, never);

BOOST_DEFINE_ENUM_CLASS(TopKRange, below_vocab, up_to_vocab, any);

BOOST_DEFINE_ENUM_CLASS(TopPOff, one, zero);

BOOST_DEFINE_ENUM_CLASS(ZeroTopP, never, keeps_max);

BOOST_DEFINE_ENUM_CLASS(ZeroTemperature, never, greedy);

BOOST_DEFINE_ENUM_CLASS(Permission, never, allowed);

BOOST_DEFINE_ENUM_CLASS(SettingsPer, draw, input_row);

BOOST_DEFINE_ENUM_CLASS(NonFinite, never, masks, tolerated, valid_token);

BOOST_DEFINE_ENUM_CLASS(LogitRange, full, moderate);
inline constexpr float moderate_logit = 16384;

BOOST_DEFINE_ENUM_CLASS(ProbsSum, one, any);

/// The rules of a contract that restrict inputs, parsed once.
struct InputRules {
  InputRules(const Contract& contract, Verb verb);

  /// The least and the greatest k that a row with top-k on may have.
  int64_t least_top_k() const;
  int64_t most_top_k(int64_t vocab) const;

  const Contract& contract;
  Input input;
  TopKOff top_k_off;
  TopKRange top_k_range;
  bool zero_top_p;
  bool zero_temperature;
  bool top_k_with_top_p;
  bool settings_per_draw;
  NonFinite non_finite;
  LogitRange logit_range;
  ProbsSum probs_sum;
  bool empty_batch;
  bool padded;  ///< Whether `real_rows` or `request_ids` can mark rows as padding.
};

/// Returns `usual` if `allowed` has it, and otherwise the first allowed dtype.
DType preferred_dtype(const std::vector<DType>& allowed, DType usual);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside(const Recipe& recipe, const Contract& contract);
/// The same, but it skips the checks that need the rows' values.
std::optional<std::string> outside_form(const Recipe& recipe, const Contract& contract);

}  // namespace warpsift::sampler
