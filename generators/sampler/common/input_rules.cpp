#include "generators/sampler/common/input_rules.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "generators/far.hpp"
#include "generators/sampler/common/dense_far.hpp"
#include "generators/sampler/common/rows.hpp"

namespace warpsift::sampler {
namespace {

using Reason = std::optional<std::string>;

Reason outside_shape(const Recipe& recipe, const InputRules& rules) {
  const Contract& contract = rules.contract;
  if (recipe.input != rules.input) return fmt::format("it takes {}", name_of(rules.input));
  const int64_t elements = std::max(recipe.height, recipe.outputs()) * recipe.vocab;
  const CallForm form{.dtype = recipe.dtype,
                      .index_dtypes = {recipe.top_k_dtype, recipe.indices_dtype, recipe.tokens_dtype},
                      .sizes = {{"rows", recipe.height},
                                {"vocab", recipe.vocab},
                                {"elements", elements},
                                {"draws", recipe.outputs()}},
                      .placements = {recipe.input_placement},
                      .arguments = {{"indices", !recipe.draws.empty()}}};
  if (auto reason = outside_rows(form, contract)) return reason;
  if (recipe.real_rows && !rules.padded) return "it takes no real_rows";
  if (recipe.output_placement != Placement{} && !contains(contract.layouts, "strided_output"))
    return "it lacks the layout strided_output";
  return outside_request_map(recipe.request_ids, contract);
}

Reason outside_dense_rows(const Recipe& recipe, const InputRules& rules) {
  const Contract& contract = rules.contract;
  if (contract.passes("indices", false)) return "far_dense takes no indices";
  if (recipe.input == Input::probs && rules.non_finite < NonFinite::tolerated)
    return "far_dense's unused rows have no distribution";
  std::vector<Layout> layouts{recipe.input_placement.matrix(recipe.dtype, recipe.height, recipe.vocab)};
  const auto add_output = [&](DType dtype) {
    layouts.push_back(recipe.output_placement.matrix(dtype, recipe.height, recipe.vocab));
  };
  if (recipe.verb == Verb::filter)
    add_output(value_named<DType>(contract.rule_text("output_dtype")).value_or(recipe.dtype));
  for (const char* name : {"log_probs", "raw_log_probs"}) {
    if (contract.passes(name, recipe.log_probs)) add_output(DType::float32);
  }
  return outside_dense_far(std::move(layouts), recipe.unused_rows(), contract);
}

Reason outside_far_rows(const Recipe& recipe, const InputRules& rules) {
  if (recipe.far_dense > 0) return outside_dense_rows(recipe, rules);
  if (recipe.far == 0 && recipe.far_output == 0) return std::nullopt;
  const Contract& contract = rules.contract;
  // No output is wider than float32.
  const Layout output = recipe.output_placement.matrix(DType::float32, recipe.outputs(), recipe.vocab);
  if (auto reason = outside_far({far_input(recipe), with_rows_apart(output, recipe.far_output)}, contract))
    return reason;
  if (recipe.far_output > 0) {
    if (recipe.verb == Verb::sample && !contract.passes("log_probs", recipe.log_probs))
      return "far_output needs log_probs";
    if (auto reason = outside_rows_apart(output, recipe.far_output, "strided_output", contract))
      return reason;
  }
  if (recipe.far == 0) return std::nullopt;
  if (recipe.draws.empty()) return outside_rows_apart(far_input(recipe), recipe.far, "row_stride", contract);
  if (!contract.limit("rows").allows(far_input(recipe).shape[0]))
    return "far takes more rows than its limits";
  const auto is_listed = [&](const char* name) {
    return contract.takes(name) && !contract.takes_scalar(name);
  };
  if (!rules.settings_per_draw && far_input(recipe).shape[0] > most_rows &&
      std::ranges::any_of(std::array{"temperature", "top_k", "top_p", "min_p"}, is_listed)) {
    return "it would take settings for each of far's unused rows";
  }
  return std::nullopt;
}

Reason outside_settings(const Recipe& recipe, const Settings& settings, const UsedSettings& uses,
                        const InputRules& rules) {
  const Contract& contract = rules.contract;
  const Settings& first = recipe.rows.front().settings;
  struct Setting {
    std::string_view name;
    bool used;
    bool as_first;
  };
  for (const Setting& setting :
       {Setting{"temperature", uses.temperature, settings.temperature == first.temperature},
        Setting{"top_k", uses.top_k, settings.top_k == first.top_k},
        Setting{"top_p", uses.top_p, settings.top_p == first.top_p},
        Setting{"min_p", uses.min_p, settings.min_p == first.min_p}}) {
    if (setting.used && !contract.takes(setting.name)) return fmt::format("it takes no {}", setting.name);
    if (!setting.as_first && contract.takes_scalar(setting.name))
      return fmt::format("it takes one {} a batch", setting.name);
  }
  if (const auto k = settings.top_k;
      k && (*k > rules.most_top_k(recipe.vocab) || !contract.limit("top_k").allows(*k))) {
    return fmt::format("top_k = {} is outside its limits", *k);
  }
  if (!settings.top_k && rules.top_k_off == TopKOff::never && contract.passes("top_k", uses.top_k)) {
    return "it cannot switch top_k off";
  }
  if (settings.top_k && settings.top_p && !rules.top_k_with_top_p) return "it takes no top_k with top_p";
  if (settings.uniform && !contract.takes("uniforms")) return "it takes no uniforms";
  if (settings.top_p == 0 && !rules.zero_top_p) return "it takes no top_p of 0";
  if (settings.temperature == 0 && !rules.zero_temperature) return "it takes no temperature of 0";
  return std::nullopt;
}

Reason outside_probs(std::span<const float> values, DType dtype, const InputRules& rules) {
  double sum = 0;
  for (const float value : values) {
    if (value < 0) return "it takes no negative probability";
    sum += value;
  }
  if (!std::isfinite(sum) || sum == 0) {
    return rules.non_finite >= NonFinite::tolerated ? Reason() : "it takes no row without a distribution";
  }
  const double slack =
      4 * unit_roundoff(dtype) + (dtype == DType::float16 ? 0x1p-25 * static_cast<double>(values.size()) : 0);
  const double spread = rules.probs_sum == ProbsSum::one ? 1 : 4;
  if (sum < 1 / spread - slack || sum > spread * (1 + slack))
    return fmt::format("it takes no row that sums to {}", sum);
  return std::nullopt;
}

/// `coldest` is the least non-zero temperature that the row is used with, but at most 1.
Reason outside_logits(std::span<const float> values, DType dtype, float coldest, const InputRules& rules) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const float largest = rules.logit_range == LogitRange::moderate ? moderate_logit : infinity;
  float top = -infinity;
  int masked = 0;
  int broken = 0;
  int large = 0;
  for (const float value : values) {
    masked += value == -infinity ? 1 : 0;
    broken += value < infinity ? 0 : 1;
    large += std::abs(value) > largest && std::isfinite(value) ? 1 : 0;
    top = value > top && value < infinity ? value : top;
  }
  if (masked > 0 && rules.non_finite == NonFinite::never) return "it takes no -inf";
  if (large > 0) return "it takes only moderate logits";
  if (broken > 0 || top == -infinity) {
    return rules.non_finite >= NonFinite::tolerated ? Reason() : "it takes no row without a distribution";
  }
  if (coldest < 1 && std::abs(top) > largest_of(dtype) / 2 * coldest)
    return "a maximum over its temperature overflows";
  return std::nullopt;
}

Reason outside_values(const Recipe& recipe, const InputRules& rules) {
  std::vector<float> coldest(recipe.height, 1);
  for (int64_t output = 0; output < recipe.outputs(); ++output) {
    const float temperature = recipe.settings_of(output).temperature;
    float& least = coldest[recipe.source_of(output)];
    if (temperature != 0) least = std::min(least, temperature);
  }
  for (int64_t row = 0; row < recipe.height; ++row) {
    const std::vector<float> values = values_of(recipe, recipe.row_at(row));
    const Reason reason = recipe.input == Input::probs
                              ? outside_probs(values, recipe.dtype, rules)
                              : outside_logits(values, recipe.dtype, coldest[row], rules);
    if (reason) return fmt::format("row {}: {}", row, *reason);
  }
  return std::nullopt;
}

}  // namespace

InputRules::InputRules(const Contract& contract, Verb verb)
    : contract(contract),
      input(contract.takes("probs") ? Input::probs : Input::logits),
      top_k_off(contract.rule<TopKOff>("top_k_off")),
      top_k_range(contract.rule<TopKRange>("top_k_range")),
      zero_top_p(contract.rule<ZeroTopP>("zero_top_p") == ZeroTopP::keeps_max &&
                 contract.rule<TopPOff>("top_p_off") != TopPOff::zero),
      zero_temperature(contract.rule<ZeroTemperature>("zero_temperature") == ZeroTemperature::greedy),
      top_k_with_top_p(contract.rule<Permission>("top_k_with_top_p") == Permission::allowed),
      settings_per_draw(verb == Verb::filter ||
                        contract.rule<SettingsPer>("settings_per") == SettingsPer::draw),
      non_finite(contract.rule<NonFinite>("non_finite")),
      logit_range(contract.rule<LogitRange>("logit_range")),
      probs_sum(contract.rule<ProbsSum>("probs_sum")),
      empty_batch(contract.rule<Permission>("empty_batch") == Permission::allowed),
      padded(pads_with_request_ids(contract) || contract.takes("real_rows")) {}

int64_t InputRules::least_top_k() const { return std::max<int64_t>(1, least_size(contract.limit("top_k"))); }

int64_t InputRules::most_top_k(int64_t vocab) const {
  const int64_t most = top_k_range == TopKRange::any           ? std::numeric_limits<int32_t>::max()
                       : top_k_range == TopKRange::below_vocab ? vocab - 1
                                                               : vocab;
  return std::min(most, contract.limit("top_k").max);
}

DType preferred_dtype(const std::vector<DType>& allowed, DType usual) {
  return contains(allowed, usual) ? usual : allowed.front();
}

std::optional<std::string> outside_form(const Recipe& recipe, const Contract& contract) {
  const InputRules rules(contract, recipe.verb);
  Reason reason = outside_shape(recipe, rules);
  if (!reason) reason = outside_far_rows(recipe, rules);
  const UsedSettings uses = uses_of(recipe);
  Recipe::each_settings(recipe, [&](const Settings& settings) {
    if (!reason) reason = outside_settings(recipe, settings, uses, rules);
  });
  if (reason) return reason;
  const auto has_own_settings = [](const Draw& draw) { return draw.settings.has_value(); };
  if (!rules.settings_per_draw && std::ranges::any_of(recipe.draws, has_own_settings)) {
    return "it takes settings per input row";
  }
  return std::nullopt;
}

std::optional<std::string> outside(const Recipe& recipe, const Contract& contract) {
  if (auto reason = outside_form(recipe, contract)) return reason;
  return outside_values(recipe, InputRules(contract, recipe.verb));
}

}  // namespace warpsift::sampler
