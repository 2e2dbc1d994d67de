// The contract rules of dispatcher.route, and which cases a contract allows. Each enum lists the values of
// one rule; docs/ops/routing.md explains them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "generators/dispatcher/route/recipe.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"
#include "model/verdict.hpp"

namespace warpsift::dispatcher {

BOOST_DEFINE_ENUM_CLASS(Renormalizes, never, always, top_k_above_one);

BOOST_DEFINE_ENUM_CLASS(GroupScore, max, top_two, by_bias, top_share);

BOOST_DEFINE_ENUM_CLASS(ExpertTies, lowest_id, any);

BOOST_DEFINE_ENUM_CLASS(SlotOrder, descending, any);

BOOST_DEFINE_ENUM_CLASS(RanksBy, logits, scores);

BOOST_DEFINE_ENUM_CLASS(ScoreError, relative, absolute);

BOOST_DEFINE_ENUM_CLASS(NonFiniteLogits, any, masks, never);

BOOST_DEFINE_ENUM_CLASS(MaskedKeys, bias, any);

BOOST_DEFINE_ENUM_CLASS(ScaledBy, engine, router);

BOOST_DEFINE_ENUM_CLASS(SharedWeight, routed_sum, one);

/// What a target promises for weights that the definition leaves undefined, such as 0 / 0.
BOOST_DEFINE_ENUM_CLASS(UndefinedWeights, finite, unspecified);

BOOST_DEFINE_ENUM_CLASS(RoutedPadding, zero, masked, unspecified);

/// The recipe with the scoring and renormalisation that the contract fixes, where it takes no argument.
RouteRecipe with_fixed_settings(RouteRecipe recipe, const Contract& contract);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> why_outside(const RouteRecipe& recipe, const Contract& contract);

/// The ways in which the recipe differs from the simplest one that the contract allows.
Traits route_traits(const RouteRecipe& recipe, const Contract& contract);

/// Runs the shrinking passes of dispatcher.route once: features, then sizes, then values.
void shrink_route(Shrinking<RouteRecipe>& search, const Contract& contract);

/// Whether a token is clear: no rounding within the contract's bounds can change which experts it gets.
using IsClear = std::function<bool(const RouteRecipe& recipe, int64_t token)>;

/// Draws a dispatcher.route case inside the scope's contract. Most cases have only tokens that are clear.
RouteRecipe draw_route(Choices& choices, const Scope& scope, const IsClear& is_clear);

}  // namespace warpsift::dispatcher
