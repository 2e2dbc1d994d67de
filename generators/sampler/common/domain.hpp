// Which inputs a contract admits. docs/ops/sampler.md defines each value.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "generators/sampler/common/recipe.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

enum class TopKOff { vocab, zero, minus_one, never };
constexpr auto names(TopKOff) { return std::array{"vocab", "zero", "minus_one", "never"}; }

enum class TopKRange { below_vocab, up_to_vocab, any };
constexpr auto names(TopKRange) { return std::array{"below_vocab", "up_to_vocab", "any"}; }

enum class TopPOff { one, zero };
constexpr auto names(TopPOff) { return std::array{"one", "zero"}; }

enum class ZeroTopP { never, keeps_max };
constexpr auto names(ZeroTopP) { return std::array{"never", "keeps_max"}; }

enum class ZeroTemperature { never, greedy };
constexpr auto names(ZeroTemperature) { return std::array{"never", "greedy"}; }

enum class Permission { never, allowed };
constexpr auto names(Permission) { return std::array{"never", "allowed"}; }

enum class SettingsPer { draw, input_row };
constexpr auto names(SettingsPer) { return std::array{"draw", "input_row"}; }

enum class NonFinite { never, masks, tolerated, valid_token };
constexpr auto names(NonFinite) { return std::array{"never", "masks", "tolerated", "valid_token"}; }

enum class LogitRange { full, moderate };
constexpr auto names(LogitRange) { return std::array{"full", "moderate"}; }
inline constexpr float moderate_logit = 16384;

enum class ProbsSum { one, any };
constexpr auto names(ProbsSum) { return std::array{"one", "any"}; }

/// A contract's rules on inputs, read once.
struct Domain {
  Domain(const Contract& contract, Verb verb);

  /// The bounds on a k that is used.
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

/// The dtype of `allowed` that a repro should have: `usual` if it can.
DType plainest(const std::vector<DType>& allowed, DType usual);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside(const Recipe& recipe, const Contract& contract);
/// The same without a look at the rows' values.
std::optional<std::string> outside_form(const Recipe& recipe, const Contract& contract);

}  // namespace warpsift::sampler
