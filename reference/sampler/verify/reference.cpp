#include "reference/sampler/verify/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "reference/rounding.hpp"
#include "reference/sampler/common/floats.hpp"

namespace warpsift::sampler {
namespace {

using Masses = std::vector<double>;

/// A kernel may take anything under this for 0.
constexpr double underflow = 0x1p-126;

double sum_of(const Masses& weights) { return std::accumulate(weights.begin(), weights.end(), 0.0); }

bool is_empty(const Masses& weights) {
  return sum_of(weights) <= underflow * static_cast<double>(weights.size());
}

Masses residual(std::span<const float> target, std::span<const float> draft) {
  Masses weights(target.size());
  for (std::size_t i = 0; i < target.size(); ++i) weights[i] = std::max(double{target[i]} - draft[i], 0.0);
  return weights;
}

template <class Test>
std::vector<int64_t> tokens_where(std::size_t vocab, Test test) {
  std::vector<int64_t> tokens;
  for (std::size_t token = 0; token < vocab; ++token) {
    if (test(token)) tokens.push_back(static_cast<int64_t>(token));
  }
  return tokens;
}

/// Bounds the combined rounding error of a float32 running sum of these weights and of a threshold that comes
/// from another such sum.
double summing_error(const Masses& weights, double total, Summation summation) {
  const auto is_coarse = [](double weight) { return weight * 4096 == std::floor(weight * 4096); };
  if (is_power_of_two(total) && std::ranges::all_of(weights, is_coarse)) return 0;
  const int64_t vocab = std::ssize(weights);
  const int64_t depth = additions_per_term(summation, vocab);
  const int64_t terms = vocab - std::ranges::count(weights, 0.0);
  return 2 * total * rounding_bound(DType::float32, std::min(depth, terms - 1) + 4) +
         underflow * static_cast<double>(vocab);
}

/// The tokens with weight whose stretch of the running sum holds `uniform` times the total, within `slack`
/// and rounding.
std::vector<int64_t> draws(const Masses& weights, std::optional<double> uniform, double slack,
                           const VerifyRules& rules) {
  std::vector<int64_t> tokens = tokens_where(weights.size(), [&](std::size_t i) { return weights[i] > 0; });
  if (!uniform) return tokens;
  const double total = sum_of(weights);
  const double goal = *uniform * total;
  const double error = slack + summing_error(weights, total, rules.summation);
  const Edge edge = error == 0 ? rules.draw_edge : Edge::either;

  std::vector<int64_t> allowed;
  double sum = 0;
  for (const int64_t token : tokens) {
    sum += weights[token];
    const bool may_stop = edge == Edge::exceed ? sum > goal : sum >= goal - error;
    const bool must_stop = edge == Edge::reach ? sum >= goal : sum > goal + error;
    if (may_stop || token == tokens.back()) allowed.push_back(token);
    if (must_stop) break;
  }
  return allowed;
}

/// Cuts the tokens with weight into about `runs` runs of equal weight. A kernel may add them up in any order.
std::vector<Bin> bins_of(const Masses& weights, double slack, const VerifyRules& rules,
                         std::size_t runs = 4) {
  if (is_empty(weights)) return {};
  const std::vector<int64_t> tokens =
      tokens_where(weights.size(), [&](std::size_t i) { return weights[i] > 0; });
  const double total = sum_of(weights);
  const double error_each = 2 * (summing_error(weights, total, rules.summation) / total + uniform_step);
  std::vector<Bin> bins;
  std::vector<int> run;
  double share = 0;
  for (const int64_t token : tokens) {
    run.push_back(static_cast<int>(token));
    share += weights[token] / total;
    if (share < 1 / static_cast<double>(runs) && tokens.size() > runs && token != tokens.back()) continue;
    const double error = slack + error_each * static_cast<double>(run.size());
    bins.push_back({std::exchange(run, {}), {std::max(0.0, share - error), std::min(1.0, share + error)}});
    share = 0;
  }
  return bins;
}

/// How far from p a kernel's edge of acceptance may be.
double acceptance_error(double p) { return p * rounding_bound(DType::float32, 8) + underflow; }

/// The mass that a kernel may misplace when it draws a draft, tests it and replaces it. It need not normalise
/// either distribution, and each of its two draws may add the tokens up in any order.
double drafting_error(std::span<const float> target, std::span<const float> draft, const VerifyRules& rules) {
  double error = rounding_bound(DType::float32, 16) + 2 * uniform_step;
  for (const std::span<const float> probs : {target, draft}) {
    const Masses weights(probs.begin(), probs.end());
    const double total = sum_of(weights);
    const double each = 2 * (summing_error(weights, total, rules.summation) + uniform_step);
    error += 3 * std::abs(total - 1) + each * static_cast<double>(weights.size());
  }
  return error;
}

}  // namespace

Decisions allowed_decisions(std::span<const float> target, std::span<const float> draft, int64_t token,
                            std::optional<double> uniform, const VerifyRules& rules) {
  const double p = target[token];
  const double q = draft[token];
  if (p == 0) return {false, true};
  const double error = acceptance_error(p);
  if (!uniform) {
    // A uniform of 1 may reject a token with p = q, but not if that leaves nothing to draw from.
    const bool certain = p > q + error || (p >= q && is_empty(residual(target, draft)));
    return {true, !certain};
  }

  const double threshold = *uniform * q;
  const bool exact = is_power_of_two(q) && p >= underflow && threshold >= underflow;
  if (!exact) return {p + error >= threshold, p - error <= threshold};
  if (p == threshold) return {rules.accept_edge != Edge::exceed, rules.accept_edge != Edge::reach};
  return {p > threshold, p < threshold};
}

std::vector<int64_t> replacements(std::span<const float> target, std::span<const float> draft,
                                  std::optional<double> uniform, const VerifyRules& rules) {
  const Masses weights = residual(target, draft);
  if (!is_empty(weights)) return draws(weights, uniform, 0, rules);
  return tokens_where(target.size(), [&](std::size_t token) {
    return rules.empty_residual == EmptyResidual::valid_token || target[token] > 0;
  });
}

std::vector<int64_t> bonuses(std::span<const float> target, std::optional<double> uniform,
                             const VerifyRules& rules) {
  const Masses weights(target.begin(), target.end());
  // A kernel may trust that probabilities sum to 1.
  return draws(weights, uniform, std::abs(sum_of(weights) - 1), rules);
}

Chance acceptance(std::span<const float> target, std::span<const float> draft, int64_t token) {
  const double p = target[token];
  if (p == 0) return {0, 0};
  return {std::clamp((p - acceptance_error(p)) / draft[token] - uniform_step, 0.0, 1.0),
          std::min((p + acceptance_error(p)) / draft[token] + uniform_step, 1.0)};
}

std::vector<Bin> replacement_bins(std::span<const float> target, std::span<const float> draft,
                                  const VerifyRules& rules) {
  return bins_of(residual(target, draft), 0, rules);
}

std::vector<Bin> bonus_bins(std::span<const float> target, const VerifyRules& rules) {
  const Masses weights(target.begin(), target.end());
  return bins_of(weights, std::abs(sum_of(weights) - 1), rules);
}

Chance acceptance_of_drawn(std::span<const float> target, std::span<const float> draft,
                           const VerifyRules& rules) {
  double shared = 0;
  for (std::size_t token = 0; token < target.size(); ++token) shared += std::min(target[token], draft[token]);
  if (shared == 0) return {0, 0};
  const double error = drafting_error(target, draft, rules);
  return {std::clamp(shared - error, 0.0, 1.0), std::min(shared + error, 1.0)};
}

std::vector<Bin> emitted_bins(std::span<const float> target, std::span<const float> draft,
                              const VerifyRules& rules) {
  return bins_of(Masses(target.begin(), target.end()), drafting_error(target, draft, rules), rules, 8);
}

std::vector<int64_t> maxima(std::span<const float> target) {
  const float largest = std::ranges::max(target);
  return tokens_where(target.size(), [&](std::size_t token) { return target[token] == largest; });
}

}  // namespace warpsift::sampler
