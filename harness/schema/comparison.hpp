#pragma once

#include <cstdint>
#include <vector>

#include "generators/domains/domain.hpp"
#include "model/detail.hpp"

namespace warpsift::schema {

/// Compares one result of a call with the reference's, and keeps the tolerance found so far for each element.
///
/// An element may have any value to which its dtype rounds some point within the tolerance of the reference.
/// So a quantised value at a rounding edge may go either way, and any other has one right answer.
class ResultComparison {
 public:
  /// Both lists must outlive it. It compares as many elements as `expected` has.
  ResultComparison(Operand operand, const Values& expected, const Values& actual);

  const Operand& operand() const { return operand_; }
  double expected(int64_t element) const { return expected_[element]; }
  double actual(int64_t element) const { return actual_[element]; }
  int64_t size() const { return std::ssize(expected_); }

  /// The elements that are outside their tolerance, in order.
  const std::vector<int64_t>& suspects() const { return suspects_; }
  bool has_suspects() const { return !suspects_.empty(); }
  double tolerance(int64_t element) const { return tolerances_.empty() ? 0 : tolerances_[element]; }
  ValueRange allowed(int64_t element) const;

  /// Widens the tolerances by one run of the reference with simulated errors. Null stands for a run that
  /// failed, which allows any result.
  void widen(const Values* noisy);
  /// Gives more room to the elements that errors move very far, since a few runs underestimate their range.
  /// Call it after the last run.
  void excuse_ill_conditioned();

  /// Whether some element passed only because its tolerance is too wide to mean anything, or the reference
  /// left its value open.
  bool is_undecided() const;
  /// Whether a finite result of the reference is too large for the dtype. No kernel is made for such a case.
  bool overflows() const;

 private:
  bool is_allowed(int64_t element) const;
  double largest_in(int64_t first, int64_t count) const;

  Operand operand_;
  const Values& expected_;
  const Values& actual_;
  std::vector<double> tolerances_;
  std::vector<int64_t> inexact_;  // The elements that differ from the rounded reference.
  std::vector<int64_t> suspects_;
  bool open_ = false;
};

}  // namespace warpsift::schema
