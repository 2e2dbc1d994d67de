// The reference of sampler.select. It only compares, so it has no tolerance.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "model/names.hpp"
#include "reference/sampler/common/rules.hpp"

namespace warpsift::sampler {

BOOST_DEFINE_ENUM_CLASS(SelectTies, lowest_index, highest_index, any_k);

BOOST_DEFINE_ENUM_CLASS(SelectOrder, stable, descending, by_index, unspecified);

/// A kernel's promises. docs/ops/selection.md defines each value.
struct SelectRules {
  SelectTies ties = SelectTies::lowest_index;
  SelectOrder order = SelectOrder::stable;
  SignedZeros signed_zeros = SignedZeros::equal;
  Subnormals subnormals = Subnormals::exact;
};

/// Two indices of a row, of which `better` should have come before `worse`, or in its place.
struct Inversion {
  int64_t better;
  int64_t worse;
};

/// The first place in `picks` that is outside 0..length-1 or repeats an earlier one.
std::optional<int64_t> first_invalid_pick(std::span<const int64_t> picks, int64_t length);

/// An index that was left out, and a pick that it outranks. The picks are valid and no score is NaN.
std::optional<Inversion> wrongly_left_out(std::span<const float> scores, std::span<const int64_t> picks,
                                          const SelectRules& rules);

/// Two neighbouring picks that are out of order, under the same conditions.
std::optional<Inversion> wrongly_ordered(std::span<const float> scores, std::span<const int64_t> picks,
                                         const SelectRules& rules);

/// Whether `value` reports `score`.
bool reports_score(float value, float score, const SelectRules& rules);

}  // namespace warpsift::sampler
