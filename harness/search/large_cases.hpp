#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Draws the large cases of an entry point. Each size budget gets the same time, and its next case runs only
/// when that case's expected time is due.
class LargeCases {
 public:
  /// No budget above the plan's usual ones is drawn if its cases are expected to take over `longest`.
  LargeCases(const InputFactory& factory, Cost longest);

  /// The largest budget of a case that does not count as large.
  int64_t small_budget() const { return small_.elements; }

  /// The index of the budget whose turn is next, or nothing if the entry point has no large cases.
  std::optional<std::size_t> next() const;
  /// What a case of that budget is expected to take, from those that have run and from smaller ones.
  Cost expected_cost(std::size_t place) const;
  std::optional<Candidate> draw(std::size_t place);
  void charge(std::size_t place, Cost cost);
  /// Charges a budget for a case that was not run, so that the other budgets get their turns sooner.
  void pass_over(std::size_t place) { budgets_[place].forfeited += expected_cost(place) / 4; }

  /// Records the sizes and the cost of a case of any strategy.
  void add(const Input& input, Cost cost);
  /// The most elements that a case may have if it is to take no longer than `allowed`.
  double affordable_elements(Cost allowed) const;
  /// Whether each size, taken alone, would let a case end in that time. The number of elements does not show
  /// this: a million rows of one element each still launch a million blocks.
  bool sizes_fit(std::span<const int64_t> sizes, Cost allowed) const;
  /// Whether no size exceeds the highest upper bound that the generator has had for it.
  bool sizes_are_usual(std::span<const int64_t> sizes) const;

 private:
  struct Budget {
    int64_t elements;
    Cost spent{};
    int64_t cases = 0;
    Cost forfeited{};
  };

  struct SizeRecord {
    int64_t most = 0;            // The generator's highest upper bound for this size.
    double least_unit_cost = 0;  // The lowest cost so far, in nanoseconds per unit of this size.
    Cost dominant_cost{};        // The total cost of the cases in which it was the only large size.
    int64_t dominant_sum = 0;    // The sum of its values in those cases.
  };

  bool is_safe(std::size_t place) const;
  std::optional<Candidate> draw_with_two_large_sizes(int64_t budget) const;

  const InputFactory& factory_;
  Cost longest_;
  Budget small_;
  std::vector<Budget> budgets_;
  std::vector<SizeRecord> sizes_;
};

}  // namespace warpsift
