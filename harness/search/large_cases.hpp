#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Draws the large cases of an entry point. Each budget gets the same time, and a budget's turn comes only
/// when the time that it is expected to take has been earned.
class LargeCases {
 public:
  /// No budget above the plan's usual ones is drawn if its cases are expected to take over `longest`.
  LargeCases(const InputFactory& factory, Cost longest);

  /// The largest budget of a case that does not count as large.
  int64_t small_budget() const { return small_.elements; }

  /// The place of the budget whose turn is next, or none if the entry point has no large cases.
  std::optional<std::size_t> next() const;
  /// What a case of that budget is expected to take, from those that have run and from smaller ones.
  Cost expected_cost(std::size_t place) const;
  std::optional<Candidate> draw(std::size_t place);
  void charge(std::size_t place, Cost cost);
  /// Makes a budget whose case was not run give way to the others sooner.
  void pass_over(std::size_t place) { budgets_[place].forfeited += expected_cost(place) / 4; }

  /// Notes a case of any origin.
  void add(const Input& input, Cost cost);
  /// The most elements that a case may have if it is to take no longer than `allowed`.
  double affordable_elements(Cost allowed) const;
  /// Whether each size alone would let a case end in that time. Elements do not tell this: a million rows of
  /// one element are a million blocks.
  bool sizes_fit(std::span<const int64_t> sizes, Cost allowed) const;
  /// Whether no size is above the most that the generator has meant to draw.
  bool sizes_are_usual(std::span<const int64_t> sizes) const;

 private:
  struct Budget {
    int64_t elements;
    Cost spent{};
    int64_t cases = 0;
    Cost forfeited{};
  };

  struct SizeRecord {
    int64_t most = 0;            // The most that the generator has meant to draw.
    double least_unit_cost = 0;  // The least nanoseconds that a case took, over the size's value.
    Cost dominant_cost{};        // Of the cases in which it was the only large size,
    int64_t dominant_sum = 0;    // and the sum of its values in those.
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
