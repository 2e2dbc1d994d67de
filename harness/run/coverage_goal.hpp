// Situations on which kernels are known to break, and whose absence from a run is therefore reported.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "model/contract.hpp"

namespace warpsift {

struct CoverageGoal {
  std::string_view phrase;
  std::string_view feature;       ///< The name under which the judge notes it,
  bool (*shows)(int64_t bucket);  ///< and the buckets that mean it.
  bool allowed = true;            ///< By the contract.
};
using CoverageGoals = std::vector<CoverageGoal>;

namespace goals {

inline bool any(int64_t /*bucket*/) { return true; }
template <int64_t Value>
bool is(int64_t bucket) {
  return bucket == Value;
}
template <int64_t Least>
bool from(int64_t bucket) {
  return bucket >= Least;
}
template <int64_t Bits>
bool has(int64_t bucket) {
  return (bucket & Bits) == Bits;
}

/// Whether a rule has one of these values.
inline bool says(const Contract& contract, std::string_view rule,
                 std::initializer_list<std::string_view> values) {
  return std::ranges::count(values, contract.rule_text(rule)) > 0;
}

inline CoverageGoal empty_batch(std::string_view feature, bool allowed) {
  return {"an empty batch", feature, is<0>, allowed};
}

}  // namespace goals
}  // namespace warpsift
