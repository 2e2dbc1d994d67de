#include "generators/sampler/common/draw_settings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "generators/sampler/common/draw_values.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {
namespace {

float draw_fraction(Choices& choices) { return static_cast<float>(choices.between(1, 1000)) / 1000; }

float draw_temperature(Choices& choices, const InputRules& rules) {
  if (rules.zero_temperature && choices.one_in(5)) return 0;
  if (choices.one_in(4)) return 2 * draw_fraction(choices);
  return choices.pick({0.5F, 0.7F, 2.0F, 0.6F, 1.3F, 0.1F, 0.01F, 0.001F, 100.0F});
}

/// Draws a k that requests commonly ask for, or one that just fills or just overflows a kernel's buffer of
/// candidates. Such a buffer may hold any power of two.
int64_t draw_round_top_k(Choices& choices, int64_t vocab) {
  constexpr int64_t least_buffer = 128;
  constexpr int64_t most_buffer = 8192;
  constexpr std::array<int64_t, 8> usual{2, 5, 20, 40, 50, 64, 100, least_buffer};
  const int64_t k = usual[choices.weighted({1, 1, 1, 1, 1, 1, 1, 5})];
  if (k >= vocab) return choices.between(1, vocab);
  if (k < least_buffer) return k;
  const auto size = static_cast<uint64_t>(choices.spread(least_buffer, std::min(most_buffer, vocab - 1)));
  return static_cast<int64_t>(std::bit_floor(size)) + choices.between(0, 1);
}

int64_t draw_top_k(Choices& choices, int64_t vocab) {
  switch (choices.weighted({4, 4, 4, 2, 1, 2, 1})) {
    case 0:
      return 1;
    case 1:
      return choices.spread(1, vocab);
    case 2:
      return draw_round_top_k(choices, vocab);
    case 3:
      return choices.between(1, vocab);
    case 4:
      return vocab;
    case 5:
      return std::max<int64_t>(1, vocab - choices.between(1, 2));
    default:
      return choices.pick({vocab + 1, 2 * vocab, int64_t{std::numeric_limits<int32_t>::max()}});
  }
}

float draw_top_p(Choices& choices, const InputRules& rules) {
  if (rules.zero_top_p && choices.one_in(12)) return 0;
  if (choices.one_in(3)) return draw_fraction(choices);
  return choices.pick({0.5F, 0.9F, 0.95F, 0.8F, 0.99F, 0.1F, 0.9999F, 0.9999999F, 1.0F, 1e-3F, 1e-8F});
}

float draw_min_p(Choices& choices) {
  if (choices.one_in(3)) return draw_fraction(choices);
  return choices.pick({0.5F, 0.1F, 0.05F, 0.01F, 0.25F, 1e-4F, 1e-6F, 1.0F});
}

/// The allowed k nearest below `wanted`, or else the least.
int64_t allowed_top_k(int64_t wanted, const InputRules& rules, int64_t vocab) {
  const Limit& limit = rules.contract.limit("top_k");
  wanted = std::min(wanted, rules.most_top_k(vocab));
  const std::vector<int64_t> listed = listed_sizes(rules.contract, "top_k");
  int64_t k = listed.empty() ? wanted / limit.multiple_of * limit.multiple_of : 0;
  for (const int64_t value : listed) k = value <= wanted ? std::max(k, value) : k;
  return std::max(k, rules.least_top_k());
}

/// Raises the temperature until no logit that it divides overflows.
void raise_temperature(Settings& settings, const Recipe& recipe, double bound) {
  const auto least = static_cast<float>(std::min(1.0, 4 * bound / largest_of(recipe.dtype)));
  if (settings.temperature != 0) settings.temperature = std::max(settings.temperature, least);
}

}  // namespace

UsedSettings draw_uses(Choices& choices, const InputRules& rules, int64_t vocab) {
  const Contract& contract = rules.contract;
  const bool has_temperature = contract.takes("temperature") && rules.input == Input::logits;
  const bool has_top_k = contract.takes("top_k") && rules.least_top_k() <= rules.most_top_k(vocab);
  UsedSettings uses;
  uses.top_k = has_top_k && !choices.one_in(4);
  uses.top_p = contract.takes("top_p") && choices.one_in(2);
  uses.min_p = contract.takes("min_p") && choices.one_in(4);
  uses.temperature = has_temperature && choices.one_in(3);
  // A target with one filter should not spend most of its cases with it off.
  if (!uses.top_k && !uses.top_p && !uses.min_p && !choices.one_in(4)) {
    uses.top_p = contract.takes("top_p");
    uses.min_p = contract.takes("min_p") && !uses.top_p;
    uses.top_k = has_top_k && !uses.top_p && !uses.min_p;
  }
  return uses;
}

Settings draw_settings(Choices& choices, const InputRules& rules, const UsedSettings& uses, int64_t vocab) {
  Settings settings;
  if (uses.top_k && !choices.one_in(8))
    settings.top_k = allowed_top_k(draw_top_k(choices, vocab), rules, vocab);
  if (uses.top_p && !choices.one_in(8)) settings.top_p = draw_top_p(choices, rules);
  if (uses.min_p && !choices.one_in(8)) settings.min_p = draw_min_p(choices);
  if (uses.temperature && !choices.one_in(8)) settings.temperature = draw_temperature(choices, rules);
  if (settings.top_k && settings.top_p && !rules.top_k_with_top_p && choices.one_in(2))
    settings.top_k.reset();
  return settings;
}

void mix_settings(Choices& choices, Recipe& recipe) {
  if (recipe.rows.size() < 2 || !choices.one_in(2)) return;
  for (Row& row : recipe.rows) {
    Settings& settings = row.settings;
    if (settings.top_k && choices.one_in(2)) settings.top_k.reset();
    if (settings.top_p && choices.one_in(2)) settings.top_p.reset();
    if (settings.min_p != 0 && choices.one_in(2)) settings.min_p = 0;
    if (settings.temperature != 1 && choices.one_in(2)) settings.temperature = 1;
  }
}

void aim_settings(Choices& choices, const Recipe& recipe, Row& row) {
  Settings& settings = row.settings;
  if (!settings.top_p && settings.min_p == 0) return;
  std::vector<float> values = values_of(recipe, row);
  if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return;

  const int64_t seen =
      std::min(recipe.vocab, settings.top_k && !choices.one_in(4) ? *settings.top_k : recipe.vocab);
  const int64_t kept = choices.spread(1, std::min<int64_t>(seen, 512));
  if (seen < recipe.vocab)
    std::nth_element(values.begin(), values.begin() + seen, values.end(), std::greater());
  std::partial_sort(values.begin(), values.begin() + kept, values.begin() + seen, std::greater());
  const float divisor = settings.temperature == 0 ? 1 : settings.temperature;
  const auto weight = [&](float value) -> double {
    return recipe.input == Input::probs ? value : std::exp((value - values[0]) / divisor);
  };
  const auto mass = [&](int64_t count) {
    return std::transform_reduce(values.begin(), values.begin() + count, 0.0, std::plus(), weight);
  };

  // On the edge either answer passes, but the kernel must give a consistent one; beside it, only one passes.
  const double nudge = choices.pick({1.0, 1.001, 0.999, 1.0001, 0.9999, 1.01, 0.99});
  const bool aims_top_p = settings.top_p && (settings.min_p == 0 || choices.one_in(2));
  const double edge = aims_top_p ? mass(kept) / mass(seen) : weight(values[kept - 1]) / weight(values[0]);
  const auto aimed = static_cast<float>(edge * nudge);
  if (!(aimed >= 1e-6F && aimed <= 1)) return;
  (aims_top_p ? *settings.top_p : settings.min_p) = aimed;
}

void conform_settings(Recipe& recipe, const InputRules& rules) {
  if (recipe.rows.empty()) return;
  const Contract& contract = rules.contract;
  const bool needs_top_k =
      rules.top_k_off == TopKOff::never && contract.passes("top_k", uses_of(recipe).top_k);
  const bool scalar_top_k = contract.takes_scalar("top_k");
  const bool scalar_top_p = contract.takes_scalar("top_p");
  double bound = 0;
  for (const Row& row : recipe.rows) bound = std::max(bound, maximum_bound(row, recipe.vocab));

  const Settings& first = recipe.rows.front().settings;
  Recipe::each_settings(recipe, [&](Settings& settings) {
    if (contract.takes_scalar("temperature")) settings.temperature = first.temperature;
    if (contract.takes_scalar("min_p")) settings.min_p = first.min_p;
    if (scalar_top_k) settings.top_k = first.top_k;
    if (scalar_top_p) settings.top_p = first.top_p;
    if (settings.top_k || needs_top_k)
      settings.top_k = allowed_top_k(settings.top_k.value_or(recipe.vocab), rules, recipe.vocab);
    if (settings.top_k && settings.top_p && !rules.top_k_with_top_p) {
      if (scalar_top_p && !needs_top_k) {
        settings.top_k.reset();
      } else {
        settings.top_p.reset();
      }
    }
    raise_temperature(settings, recipe, bound);
  });
}

}  // namespace warpsift::sampler
