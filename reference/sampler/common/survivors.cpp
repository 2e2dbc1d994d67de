// Each filter keeps a leading part of the row's descending order. This file finds how long that part may be.
#include "reference/sampler/common/survivors.hpp"

#include <cmath>

#include "reference/sampler/common/floats.hpp"
#include "reference/sampler/common/ranking.hpp"

namespace warpsift::sampler {
namespace {

/// What becomes of a tie that a filter's count ends inside.
enum class Ties { split_by_index, split_anyhow, kept_whole, unspecified };

/// TopKTies and TopPTies list their values in the same order.
template <class Rule>
Ties ties_of(Rule rule) {
  return std::array{Ties::split_by_index, Ties::split_anyhow, Ties::kept_whole,
                    Ties::unspecified}[static_cast<std::size_t>(rule)];
}

Survivors everything(const Weights& row) {
  return {TopTokens::from(-infinity), TopTokens::from(-infinity), length(row.values()), length(row.values())};
}

int64_t count_of(Floats values, TopTokens top_tokens) {
  return count_where(length(values), [&](int i) { return top_tokens.contains(values[i], i); });
}

TopTokens shorter(TopTokens a, TopTokens b) {
  return a.value > b.value || (a.value == b.value && a.last < b.last) ? a : b;
}

/// What is left after two filters.
Survivors both(const Weights& row, const Survivors& earlier, const Survivors& later) {
  if (later.must == TopTokens::from(-infinity)) return earlier;
  Survivors kept{.must = shorter(earlier.must, later.must),
                 .may = shorter(earlier.may, later.may),
                 .fewest = std::min(earlier.fewest, later.fewest),
                 .most = std::min(earlier.most, later.most),
                 .ranks = std::max(earlier.ranks, later.ranks),
                 .whole_ties = earlier.whole_ties && later.whole_ties,
                 .unordered = std::max(earlier.unordered, later.unordered),
                 .disordered = earlier.disordered || later.disordered,
                 .too_close = earlier.too_close || later.too_close,
                 .exact_edge = later.exact_edge,
                 .split_tie = std::max(earlier.split_tie, later.split_tie)};
  // If one filter may confuse the order and the other cuts there too, neither's tokens need contain the
  // other's.
  if (kept.disordered && earlier.may.value <= later.must.value && later.may.value <= earlier.must.value) {
    kept.may = earlier.may;
    kept.most = earlier.most;
    kept.fewest = std::max<int64_t>(1, count_of(row.values(), kept.must));
  }
  return kept;
}

/// The first `cut.count` tokens, lowest ids first among equals.
TopTokens by_index(Floats values, const Cut& cut) {
  if (!cut.splits_tie()) return TopTokens::from(cut.value);
  int64_t count = cut.above;
  const auto tied = [&](int i) { return values[i] == cut.value; };
  return {cut.value, *first_where(length(values), tied, [&](int) { return ++count == cut.count; })};
}

/// The range of values around `cut` whose order a kernel may get wrong, if the row has distinct values in it.
std::optional<Interval> ambiguous_values(const Weights& row, const Cut& cut, Ranks ranks) {
  const Interval close = row.indistinguishable_from(cut.value, ranks);
  if (cut.value == 0 && row.rules().signed_zeros == SignedZeros::either) {
    const auto zeros_with_sign = [&](int i) { return row.values()[i] == 0 && std::signbit(row.values()[i]); };
    const int negative = count_where(length(row.values()), zeros_with_sign);
    if (negative > 0 && negative < cut.tied) return close;
  }
  const auto low = static_cast<float>(close.low);
  const auto high = static_cast<float>(close.high);
  if (low == high) return std::nullopt;
  const Floats values = row.values();
  const int near =
      count_where(length(values), [&](int i) { return (values[i] >= low) & (values[i] <= high); });
  return near > cut.tied ? std::optional(close) : std::nullopt;
}

/// The survivors of a filter that cuts anywhere from `shortest` to `longest`, before ties are resolved.
Survivors between(const Weights& row, const Cut& shortest, const Cut& longest, Ties ties, Ranks ranks) {
  const Floats values = row.values();
  Survivors kept{TopTokens::from(shortest.value), TopTokens::from(longest.value), shortest.count,
                 longest.count, ranks};
  kept.whole_ties = ties == Ties::kept_whole && row.rules().signed_zeros == SignedZeros::equal;
  kept.split_tie = shortest.splits_tie() ? shortest.tied : 0;
  const bool may_keep_whole = ties == Ties::kept_whole || ties == Ties::unspecified;

  const std::optional<Interval> upper = ambiguous_values(row, shortest, ranks);
  if (upper) {
    kept.must = TopTokens::above(static_cast<float>(upper->high));
  } else if (ties == Ties::kept_whole) {
    kept.fewest = shortest.above + shortest.tied;
  } else if (ties == Ties::split_by_index) {
    kept.must = by_index(values, shortest);
  } else if (shortest.splits_tie()) {
    kept.must = TopTokens::above(shortest.value);
  }

  const bool one_cut = longest.count == shortest.count;
  const std::optional<Interval> lower = one_cut ? upper : ambiguous_values(row, longest, ranks);
  if (lower) {
    kept.may = TopTokens::from(static_cast<float>(lower->low));
    if (may_keep_whole) kept.most = count_of(values, kept.may);
  } else if (may_keep_whole) {
    kept.most = longest.above + longest.tied;
  } else if (ties == Ties::split_by_index) {
    kept.may = one_cut ? kept.must : by_index(values, longest);
  }
  kept.disordered = upper || lower;
  kept.too_close = kept.disordered || (!one_cut && kept.fewest != kept.most);
  return kept;
}

Survivors top_k(const Weights& row, const Filters& filters, Scratch& scratch) {
  const Rules& rules = row.rules();
  const int64_t k = filters.greedy() ? 1 : filters.top_k.value_or(length(row.values()));
  if (k >= length(row.values())) return everything(row);
  Ties ties = ties_of(rules.top_k_ties);
  if (filters.greedy() && rules.greedy == Greedy::first_argmax) ties = Ties::split_by_index;
  if (filters.greedy() && rules.greedy == Greedy::any_argmax) ties = Ties::split_anyhow;
  const Cut cut = cut_at_count(row.values(), k, scratch);
  return between(row, cut, cut, ties, rules.top_k_ranks);
}

Survivors min_p(const Weights& row, double fraction) {
  if (fraction == 0) return everything(row);
  const Rules& rules = row.rules();
  const double threshold = row.value_weighing(fraction * row.of(row.top()));
  const Interval close = row.indistinguishable_from(threshold, Ranks::probability);
  // A kernel may form max + T ln(min_p) itself, and round it.
  const double sum_error = rules.probs ? 0 : 2 * unit_roundoff(rules.working_dtype) * std::abs(threshold);

  Survivors kept{TopTokens::above(static_cast<float>(close.high + sum_error)),
                 TopTokens::from(static_cast<float>(close.low - sum_error))};
  const bool exact = rules.probs && rules.working_dtype == DType::float32 && is_power_of_two(fraction);
  if (exact && threshold > row.underflow()) kept.must = TopTokens::from(static_cast<float>(threshold));
  if (kept.must.value >= row.top()) kept.must = TopTokens::from(row.top());
  kept.fewest = count_of(row.values(), kept.must);
  kept.most = count_of(row.values(), kept.may);
  kept.ranks = Ranks::probability;
  kept.too_close = kept.fewest != kept.most;
  return kept;
}

/// The mass of which p is a fraction, given that of the tokens that top-p sees.
Interval whole_mass(const Weights& row, const Filters& filters, const Survivors& seen, Interval mass) {
  const Rules& rules = row.rules();
  const bool renormalised = seen.most < length(row.values());
  if (!rules.probs || rules.top_p_mass == TopPMass::relative || renormalised) return mass;
  // A filter that dropped nothing may have renormalised all the same.
  const bool follows_filter = rules.filter_order == FilterOrder::min_p_first ||
                              (rules.filter_order == FilterOrder::top_k_first && filters.top_k);
  if (rules.top_p_mass == TopPMass::absolute && !follows_filter) return {1, 1};
  return {std::min(mass.low, 1.0), std::max(mass.high, 1.0)};
}

/// Whether no kernel has to round a weight, a normalised weight, a sum of them in any order, or 1 - p.
bool sums_are_exact(const Weights& row, Floats values, const double* weights, Interval whole, double p) {
  const Rules& rules = row.rules();
  if (whole.low != whole.high || !is_power_of_two(whole.low)) return false;
  if (!rules.probs && row.divisor() != 1 && row.top() != 0) return false;
  // A softmax over the whole row, made for top-k, has already rounded the survivors.
  if (!rules.probs && rules.top_k_ranks == Ranks::probability && values.size() < row.values().size())
    return false;

  const double step = std::max(unit_roundoff(rules.working_dtype), unit_roundoff(rules.accumulator));
  const auto on_grid = [&](double fraction) { return fraction / step == std::floor(fraction / step); };
  double sum = 0;
  for (int i = 0; i < length(values); ++i) {
    const bool needs_exp = !rules.probs && weights[i] != 0 && values[i] != row.top();
    if (needs_exp || !on_grid(weights[i] / whole.low)) return false;
    sum += weights[i];
  }
  return on_grid(p) && (!rules.probs || sum <= whole.low);
}

/// `earlier` is what the filters before it kept.
Survivors top_p(const Weights& row, const Filters& filters, const Survivors& earlier, Scratch& scratch) {
  const Rules& rules = row.rules();
  const double p = filters.top_p.value_or(1);
  if (!filters.top_p || earlier.most == 1 || (p == 1 && rules.top_p_one == TopPOne::keeps_all)) {
    return everything(row);
  }
  const Survivors seen = rules.filter_order == FilterOrder::joint ? everything(row) : earlier;
  const Floats values = seen.may.value == -infinity
                            ? row.values()
                            : values_from(row.values(), seen.may.value, scratch.candidates.values.get());
  double* weights = scratch.candidates.weights.get();
  row.weigh(values, weights);
  const double least = mass_of_first(values, weights, seen.fewest, scratch);
  const double most = seen.most == seen.fewest ? least : mass_of_first(values, weights, seen.most, scratch);
  const Interval whole = whole_mass(row, filters, seen, {least, most});

  // A token stays if the mass ahead of it is under `edge.low`, and goes if that is `edge.high` or more.
  const bool exact =
      rules.top_p_edge != TopPEdge::either && p < 1 && sums_are_exact(row, values, weights, whole, p);
  Interval edge{p * whole.low, p * whole.high};
  double slack = 0;
  if (!exact) {
    const double error = 2 * row.mass_error(seen.most) + 4 * unit_roundoff(rules.working_dtype);
    slack = std::min(error, 2.0) * std::max(most, whole.high);
    edge = {edge.low - slack, p < 1 ? edge.high + slack : infinity};
  } else if (rules.top_p_edge == TopPEdge::exceed) {
    edge.low = edge.high = (p + 0x1p-40) * whole.low;  // Past the edge by less than any weight.
  }
  const auto [shortest, longest] = cuts_at_mass(values, weights, edge.low, edge.high, scratch);

  Ties ties = ties_of(rules.top_p_ties);
  // The lowest ids of a tie may already have gone.
  const bool open_tie = earlier.must != earlier.may && longest.value <= earlier.must.value;
  if (ties == Ties::split_by_index && open_tie) ties = Ties::split_anyhow;
  Survivors kept = between(row, shortest, longest, ties, rules.top_p_ranks);
  // A parallel scan rounds each running sum on its own, so adding a light token may lower the sum.
  // A kernel that keeps ties whole compares values with one threshold, and cannot lose their order.
  if (slack > 0 && shortest.count != longest.count && ties != Ties::kept_whole &&
      rules.summation != Summation::serial) {
    kept.unordered = static_cast<float>(row.value_weighing(slack));
  }
  kept.exact_edge = exact;
  kept.too_close = kept.too_close && p < 1 && kept.fewest <= earlier.most;
  return kept;
}

}  // namespace

Survivors find_survivors(const Weights& row, const Filters& filters, Scratch& scratch) {
  const Survivors by_count = top_k(row, filters, scratch);
  if (!filters.top_p && filters.min_p == 0) return by_count;
  const Survivors without_top_p = both(row, by_count, min_p(row, filters.min_p));
  const bool min_p_first = row.rules().filter_order == FilterOrder::min_p_first;
  return both(row, without_top_p, top_p(row, filters, min_p_first ? without_top_p : by_count, scratch));
}

}  // namespace warpsift::sampler
