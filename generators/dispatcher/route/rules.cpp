#include "generators/dispatcher/route/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "generators/dispatcher/common/rules.hpp"
#include "generators/dispatcher/common/variants.hpp"
#include "generators/sizes.hpp"

namespace warpsift::dispatcher {
namespace {

/// The narrowest value of the rule `non_finite` that admits these logits.
NonFiniteLogits non_finite_in(const Scores& logits) {
  if (logits.specials == Specials::masks) return NonFiniteLogits::masks;
  if (logits.specials != Specials::none) return NonFiniteLogits::any;
  NonFiniteLogits needed = NonFiniteLogits::never;
  for (const std::vector<float>& row : logits.values) {
    const auto finite = std::ranges::count_if(row, [](float x) { return std::isfinite(x); });
    const auto masked = std::ranges::count(row, -INFINITY);
    if (finite == 0 || finite + masked < std::ssize(row)) return NonFiniteLogits::any;
    if (masked > 0) needed = NonFiniteLogits::masks;
  }
  return needed;
}

bool fixed_renormalize(const Contract& contract, int64_t top_k) {
  const auto rule = contract.rule<Renormalizes>("renormalizes");
  return rule == Renormalizes::always || (rule == Renormalizes::top_k_above_one && top_k > 1);
}

}  // namespace

RouteRecipe with_fixed_settings(RouteRecipe recipe, const Contract& contract) {
  if (!contract.takes("sigmoid")) recipe.scoring = contract.rule<Scoring>("scoring");
  if (!contract.takes("renormalize")) recipe.renormalize = fixed_renormalize(contract, recipe.top_k);
  return recipe;
}

std::optional<std::string> why_outside(const RouteRecipe& r, const Contract& contract) {
  const int64_t elements =
      std::max({r.tokens * r.experts, r.tokens * r.slots(), contract.takes("bias") ? r.experts : 0});
  CallForm form{.dtype = r.dtype,
                .index_dtypes = {r.index_dtype},
                .sizes = {{"tokens", r.tokens},
                          {"experts", r.experts},
                          {"top_k", r.top_k},
                          {"groups", r.groups},
                          {"elements", elements}},
                .placements = {r.layout},
                .arguments = {{"real_tokens", r.real_rows.has_value()},
                              {"bias", r.bias.has_value()},
                              {"groups", r.groups > 1},
                              {"scale", r.scale != 1},
                              {"shared_experts", r.shared_experts > 0},
                              {"shared_scale", r.shared_scale != 1}}};
  if (contract.takes("shared_experts")) form.sizes.emplace_back("shared_experts", r.shared_experts);
  if (auto reason = outside(form, contract)) return reason;
  if (!contract.takes("sigmoid") && r.scoring != contract.rule<Scoring>("scoring")) {
    return fmt::format("it scores only by {}", contract.rule_text("scoring"));
  }
  if (!contract.takes("renormalize") && r.renormalize != fixed_renormalize(contract, r.top_k)) {
    return r.renormalize ? "it does not renormalise" : "it renormalises";
  }
  if (contract.rule<GroupScore>("group_score") == GroupScore::top_share && r.kept_groups > r.top_k) {
    return "it keeps at most top_k groups";
  }
  if (non_finite_in(r.logits) < contract.rule<NonFiniteLogits>("non_finite")) {
    return fmt::format("its logits are as non_finite={} says", contract.rule_text("non_finite"));
  }
  if (!is_finite(r.padding) && contract.rule<PaddingValues>("padding_values") == PaddingValues::finite) {
    return "its padding holds only finite values";
  }
  return std::nullopt;
}

Traits route_traits(const RouteRecipe& r, const Contract& contract) {
  return traits_where({{"empty", r.tokens == 0},
                       {"padded", r.real_row_count() < r.tokens},
                       {"sigmoid", r.scoring == Scoring::sigmoid && contract.takes("sigmoid")},
                       {"renormalized", r.renormalize && contract.takes("renormalize")},
                       {"bias", r.bias.has_value()},
                       {"groups", r.groups > 1},
                       {"scaled", r.scale != 1},
                       {"shared_experts", r.shared_experts > 0},
                       {"shared_scale", r.shared_scale != 1},
                       {"non_finite", non_finite_in(r.logits) != NonFiniteLogits::never},
                       {name_of(r.dtype), r.dtype != plainest_dtype(contract.dtypes)},
                       {name_of(r.index_dtype), r.index_dtype != plainest_dtype(contract.index_dtypes)},
                       {"strided", r.layout.row_gap > 0},
                       {"offset", r.layout.offset > 0}});
}

}  // namespace warpsift::dispatcher
