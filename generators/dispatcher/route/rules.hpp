// The points on which correct routers differ, and how a route recipe stands to a contract.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "generators/dispatcher/route/recipe.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/contract.hpp"
#include "model/verdict.hpp"

namespace warpsift::dispatcher {

enum class Renormalizes { never, always, top_k_above_one };
constexpr auto names(Renormalizes) { return std::array{"never", "always", "top_k_above_one"}; }

enum class GroupScore { max, top_two, by_bias, top_share };
constexpr auto names(GroupScore) { return std::array{"max", "top_two", "by_bias", "top_share"}; }

enum class ExpertTies { lowest_id, any };
constexpr auto names(ExpertTies) { return std::array{"lowest_id", "any"}; }

enum class SlotOrder { descending, any };
constexpr auto names(SlotOrder) { return std::array{"descending", "any"}; }

enum class RanksBy { logits, scores };
constexpr auto names(RanksBy) { return std::array{"logits", "scores"}; }

enum class ScoreError { relative, absolute };
constexpr auto names(ScoreError) { return std::array{"relative", "absolute"}; }

enum class NonFiniteLogits { any, masks, never };
constexpr auto names(NonFiniteLogits) { return std::array{"any", "masks", "never"}; }

enum class MaskedKeys { bias, any };
constexpr auto names(MaskedKeys) { return std::array{"bias", "any"}; }

enum class ScaledBy { engine, router };
constexpr auto names(ScaledBy) { return std::array{"engine", "router"}; }

enum class SharedWeight { routed_sum, one };
constexpr auto names(SharedWeight) { return std::array{"routed_sum", "one"}; }

/// What is promised of weights that have no value by the definition.
enum class UndefinedWeights { finite, unspecified };
constexpr auto names(UndefinedWeights) { return std::array{"finite", "unspecified"}; }

enum class RoutedPadding { zero, masked, unspecified };
constexpr auto names(RoutedPadding) { return std::array{"zero", "masked", "unspecified"}; }

/// The recipe with the scoring and renormalisation that the contract fixes, where it takes no argument.
RouteRecipe with_fixed_settings(RouteRecipe recipe, const Contract& contract);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> why_outside(const RouteRecipe& recipe, const Contract& contract);

/// What sets the recipe apart from the plainest that the contract allows.
Traits route_traits(const RouteRecipe& recipe, const Contract& contract);

/// Runs the passes of dispatcher.route once: features, then sizes, then values.
void shrink_route(Shrinking<RouteRecipe>& search, const Contract& contract);

/// Whether the contract's rounding bounds leave no doubt about the experts of a recipe's token.
using IsClear = std::function<bool(const RouteRecipe& recipe, int64_t token)>;

/// Draws a dispatcher.route case inside the scope's contract. Most cases have only tokens that are clear.
RouteRecipe draw_route(Choices& choices, const Scope& scope, const IsClear& is_clear);

}  // namespace warpsift::dispatcher
