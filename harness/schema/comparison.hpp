#pragma once

#include <cstdint>
#include <vector>

#include "generators/domains/domain.hpp"
#include "model/detail.hpp"

namespace warpsift::schema {

/// One result of a call beside the reference's, with the tolerance that each element has earned so far.
///
/// An element is allowed any value that its dtype could round the interval around the reference's to. So a
/// quantised value at a rounding edge may go either way, and any other has one right answer.
class ResultComparison {
 public:
  /// Both lists must outlive it. It compares as many elements as `expected` has.
  ResultComparison(Site site, const Values& expected, const Values& actual);

  const Site& site() const { return site_; }
  double expected(int64_t element) const { return expected_[element]; }
  double actual(int64_t element) const { return actual_[element]; }
  int64_t size() const { return std::ssize(expected_); }

  /// The elements that are outside their tolerance, in order.
  const std::vector<int64_t>& suspects() const { return suspects_; }
  bool has_suspects() const { return !suspects_.empty(); }
  double tolerance(int64_t element) const { return tolerances_.empty() ? 0 : tolerances_[element]; }
  ValueRange allowed(int64_t element) const;

  /// Takes in a run of the reference with errors. One that failed is null, and makes any result possible.
  void widen(const Values* noisy);
  /// Call after the last run. A few runs say little of an element that errors move this far, so each of those
  /// gets more room.
  void excuse_ill_conditioned();

  /// Whether some element passed only by a tolerance so wide, or so open a reference, that this says nothing.
  bool is_undecided() const;
  /// Whether a finite result of the reference is too large for the dtype. No kernel is made for such a case.
  bool overflows() const;

 private:
  bool is_allowed(int64_t element) const;
  double largest_in(int64_t first, int64_t count) const;

  Site site_;
  const Values& expected_;
  const Values& actual_;
  std::vector<double> tolerances_;
  std::vector<int64_t> inexact_;  // The elements that are not the reference's own, rounded.
  std::vector<int64_t> suspects_;
  bool open_ = false;
};

}  // namespace warpsift::schema
