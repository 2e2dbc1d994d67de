#include "reference/dispatcher/route/reference.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "reference/rounding.hpp"

namespace warpsift::dispatcher {
namespace {

constexpr double u = unit_roundoff(DType::float32);
constexpr double infinity = std::numeric_limits<double>::infinity();
/// The largest epsilon that a router may add to the sum by which it renormalises.
constexpr double most_epsilon = 1e-20;
constexpr double largest_float16 = 65504;

/// The largest absolute error that underflow may cause in a score.
double underflow(DType dtype) { return dtype == DType::float16 ? 0x1p-23 : 0x1p-125; }

/// Widens a range of non-negative numbers by a relative and an absolute error.
Range widened(Range range, double relative, double absolute = 0) {
  return {std::max(0.0, range.low * (1 - relative) - absolute), range.high / (1 - relative) + absolute};
}

/// The `count` of `items` with the highest ranges, highest first.
std::vector<int64_t> highest(std::vector<int64_t> items, std::span<const Range> ranges, int64_t count) {
  const auto rank = [&](int64_t i) {
    return std::pair(std::max(ranges[i].low, -DBL_MAX) + ranges[i].high, -i);
  };
  std::ranges::partial_sort(items, items.begin() + count, std::greater(), rank);
  items.resize(count);
  return items;
}

bool overlap(Range a, Range b) { return a.low <= b.high && b.low <= a.high; }

}  // namespace

bool has_scores(std::span<const float> logits) {
  return std::ranges::all_of(logits, [](float x) { return x < infinity; }) &&
         std::ranges::any_of(logits, [](float x) { return x > -infinity; });
}

RoutedRow::RoutedRow(const Gate& gate, std::span<const float> logits) : gate_(gate), logits_(logits) {
  gate.sigmoid ? score_by_sigmoid() : score_by_softmax();
  const double w = unit_roundoff(gate.working);
  for (std::size_t e = 0; e < logits.size(); ++e) {
    scores_[e] = widened(scores_[e], 2 * w, underflow(gate.working));
    if (gate.bias.empty()) {
      keys_.push_back(gate.ranks_logits ? Range{logits[e], logits[e]} : scores_[e]);
      continue;
    }
    const Range score = widened(scores_[e], shared_error_);
    const double slack = 2 * w * (score.high + std::abs(gate.bias[e]));
    keys_.push_back({score.low + gate.bias[e] - slack, score.high + gate.bias[e] + slack});
    if (gate.masked_key_may_fall && std::isinf(logits[e])) keys_.back().low = -infinity;
    if (gate.absolute_error) scores_[e] = widened(scores_[e], 0, slack);
  }
  score_groups();
}

void RoutedRow::score_by_softmax() {
  const double most = std::ranges::max(logits_);
  double sum = 0;
  double sum_error = 0;
  for (const double x : logits_) {
    const double term = std::exp(x - most);
    const double error = term > 0 ? u * (8 + 4 * (most - x) + 4 * std::max(std::abs(x), std::abs(most))) : 0;
    scores_.push_back(widened({term, term}, error));
    sum += term;
    sum_error += scores_.back().high - term;
  }
  for (Range& score : scores_) score = {score.low / sum, score.high / sum};
  shared_error_ = sum_error / sum + rounding_bound(DType::float32, std::ssize(logits_) + 160) +
                  unit_roundoff(gate_.working);
}

void RoutedRow::score_by_sigmoid() {
  for (const double x : logits_) {
    const double score = 1 / (1 + std::exp(-x));
    const double error = score > 0 ? u * (8 + (1 - score) * (4 + 4 * std::abs(x))) : 0;
    scores_.push_back(widened({score, score}, error, gate_.absolute_error ? 4 * u : 0));
  }
}

void RoutedRow::score_groups() {
  const int64_t size = std::ssize(keys_) / gate_.groups;
  const double error = rounding_bound(gate_.working, gate_.group_terms - 1);
  std::vector<double> bounds(size);
  const auto bound = [&](int64_t group, double Range::*end, double outwards) {
    for (int64_t i = 0; i < size; ++i) bounds[i] = keys_[group * size + i].*end;
    std::ranges::partial_sort(bounds, bounds.begin() + gate_.group_terms, std::greater());
    double sum = 0;
    double furthest = 0;
    for (const double key : std::span(bounds).first(gate_.group_terms)) {
      sum += std::isinf(key) ? key : key + outwards * error * std::abs(key);
      furthest += std::max(0.0, outwards * key) * (1 + error);
    }
    return gate_.working == DType::float16 && furthest > largest_float16 ? outwards * infinity : sum;
  };
  for (int64_t group = 0; group < gate_.groups; ++group) {
    group_scores_.push_back({bound(group, &Range::low, -1), bound(group, &Range::high, 1)});
  }
}

bool RoutedRow::exactly_tied(int64_t a, int64_t b) const {
  return std::bit_cast<uint32_t>(logits_[a]) == std::bit_cast<uint32_t>(logits_[b]) &&
         (gate_.bias.empty() || gate_.bias[a] == gate_.bias[b]);
}

std::vector<int64_t> RoutedRow::best_groups() const {
  std::vector<int64_t> groups(gate_.groups);
  std::iota(groups.begin(), groups.end(), 0);
  return highest(groups, group_scores_, gate_.kept_groups);
}

std::vector<int64_t> RoutedRow::best(int64_t top_k) const {
  const int64_t size = std::ssize(keys_) / gate_.groups;
  std::vector<int64_t> experts;
  for (const int64_t group : best_groups()) {
    for (int64_t e = group * size; e < (group + 1) * size; ++e) experts.push_back(e);
  }
  return highest(experts, keys_, top_k);
}

bool RoutedRow::can_keep(std::span<const int64_t> chosen,
                         std::span<const std::optional<int64_t>> barred) const {
  std::vector<bool> used(gate_.groups);
  for (const int64_t expert : chosen) used[group_of(expert)] = true;
  // A set of groups can be kept if some threshold has all of them at or above it and all others at or below
  // it. The lowest upper bound of a kept group is then such a threshold too, so only upper bounds are tried.
  return std::ranges::any_of(group_scores_, [&](const Range& last_kept) {
    const double cut = last_kept.high;
    int64_t needed = 0;
    int64_t possible = 0;
    for (int64_t group = 0; group < gate_.groups; ++group) {
      const bool must = used[group] || group_scores_[group].low > cut;
      const bool may = !barred[group] && group_scores_[group].high >= cut;
      if (must && !may) return false;
      needed += must ? 1 : 0;
      possible += may ? 1 : 0;
    }
    return needed <= gate_.kept_groups && gate_.kept_groups <= possible;
  });
}

bool RoutedRow::groups_allow(std::span<const int64_t> chosen) const {
  return can_keep(chosen, std::vector<std::optional<int64_t>>(gate_.groups));
}

std::optional<Misranking> RoutedRow::misranking(std::span<const int64_t> chosen) const {
  const int64_t weakest = std::ranges::min(chosen, {}, [&](int64_t e) { return keys_[e].high; });
  std::vector<std::optional<int64_t>> better(gate_.groups);
  for (int64_t e = 0; e < std::ssize(keys_); ++e) {
    if (keys_[e].low > keys_[weakest].high && !contains(chosen, e)) better[group_of(e)] = e;
  }
  if (can_keep(chosen, better)) return std::nullopt;

  for (const int64_t expert : chosen) {
    if (const auto other = better[group_of(expert)]) return Misranking{weakest, *other};
  }
  std::erase(better, std::nullopt);
  return Misranking{weakest,
                    *std::ranges::max(better, {}, [&](auto e) { return group_score(group_of(*e)).high; })};
}

bool RoutedRow::close_call(std::span<const int64_t> chosen) const {
  const int64_t weakest = std::ranges::min(chosen, {}, [&](int64_t e) { return keys_[e].low; });
  const auto among_chosen = [&](int64_t group) {
    return std::ranges::any_of(chosen, [&](int64_t e) { return group_of(e) == group; });
  };
  for (int64_t e = 0; e < std::ssize(keys_); ++e) {
    const bool rival =
        keys_[e].high >= keys_[weakest].low && !exactly_tied(e, weakest) && !contains(chosen, e);
    if (rival && among_chosen(group_of(e))) return true;
  }
  return false;
}

bool RoutedRow::close_groups(double least) const {
  const int64_t size = std::ssize(keys_) / gate_.groups;
  const auto matters = [&](int64_t group) {
    return std::ranges::any_of(std::span(keys_).subspan(group * size, size),
                               [&](Range key) { return key.high >= least; });
  };
  const std::vector<int64_t> kept = best_groups();
  for (int64_t dropped = 0; dropped < gate_.groups; ++dropped) {
    if (contains(kept, dropped)) continue;
    for (const int64_t group : kept) {
      const Range a = group_scores_[group];
      const Range b = group_scores_[dropped];
      if (overlap(a, b) && (a.low != b.low || a.high != b.high) && (matters(group) || matters(dropped)))
        return true;
    }
  }
  return false;
}

bool RoutedRow::is_clear(int64_t top_k) const {
  const std::vector<int64_t> chosen = best(top_k);
  const int64_t last = chosen.back();
  if (close_call(chosen) || close_groups(keys_[last].low)) return false;
  // An expert that is exactly tied with the last one, and left out, could also replace another chosen expert
  // whose key is close to both.
  if (std::ranges::none_of(
          chosen, [&](int64_t e) { return overlap(keys_[e], keys_[last]) && !exactly_tied(e, last); }))
    return true;
  for (int64_t e = 0; e < std::ssize(keys_); ++e) {
    if (exactly_tied(e, last) && !contains(chosen, e)) return false;
  }
  return true;
}

bool RoutedRow::may_underflow(std::span<const int64_t> chosen) const {
  return gate_.renormalize && std::ranges::all_of(chosen, [&](int64_t e) { return scores_[e].low == 0; });
}

std::vector<Range> RoutedRow::weights(std::span<const int64_t> chosen) const {
  return weights_times(gate_.scaled_later ? 1 : gate_.scale, chosen);
}

Range RoutedRow::shared_weight(std::span<const int64_t> chosen) const {
  Range weight{1, 1};
  // Both scales are rounded, and the weight may be divided by one, multiplied by it again and by the other.
  int64_t roundings = 6;
  if (gate_.shares_routed_sum) {
    weight = {};
    for (const Range routed : weights_times(1, chosen))
      weight = {weight.low + routed.low, weight.high + routed.high};
    roundings += std::ssize(chosen);
  }
  const double factor = gate_.shared_scale / (gate_.scaled_later ? gate_.scale : 1);
  const double lost = underflow(gate_.weight_dtype) * (1 + gate_.scale) * (1 + gate_.shared_scale);
  return widened({weight.low * factor, weight.high * factor}, rounding_bound(gate_.weight_dtype, roundings),
                 lost);
}

std::vector<Range> RoutedRow::weights_times(double scale, std::span<const int64_t> chosen) const {
  const double error =
      rounding_bound(DType::float32, std::ssize(chosen) + 8) + 4 * unit_roundoff(gate_.weight_dtype);
  std::vector<Range> weights;
  for (const int64_t expert : chosen) {
    Range weight = widened(scores_[expert], shared_error_);
    if (gate_.renormalize) {
      // A share is least when its score is low and the others are high.
      const Range own = scores_[expert];
      Range others;
      for (const int64_t other : chosen) {
        if (other != expert) others = {others.low + scores_[other].low, others.high + scores_[other].high};
      }
      weight = {own.low / (own.low + others.high + 2 * most_epsilon), own.high / (own.high + others.low)};
    }
    weight = widened(weight, error, underflow(gate_.weight_dtype));
    weights.push_back(widened({weight.low * scale, weight.high * scale}, 0, underflow(gate_.weight_dtype)));
  }
  return weights;
}

}  // namespace warpsift::dispatcher
