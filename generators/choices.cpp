#include "generators/choices.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <numeric>

namespace warpsift {

int64_t Choices::between(int64_t low, int64_t high, Site site) {
  assert(low <= high);
  return low + static_cast<int64_t>(below_at(static_cast<uint64_t>(high - low) + 1, site));
}

int64_t Choices::spread(int64_t low, int64_t high, Site site) {
  assert(low <= high);
  const auto width = [](int64_t value) {
    return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(value)));
  };
  const int64_t base = std::min<int64_t>(low, 0);
  const int64_t bits = between(width(low - base), width(high - base), site);
  const int64_t first = bits == 0 ? 0 : int64_t{1} << (bits - 1);
  const int64_t last = bits == 0 ? 0 : first + (first - 1);
  return between(std::max(low, base + first), std::min(high, base + last), site);
}

int Choices::weighted(std::initializer_list<int> weights, Site site) {
  int64_t rest = between(0, std::accumulate(weights.begin(), weights.end(), 0) - 1, site);
  int index = 0;
  for (const int weight : weights) {
    rest -= weight;
    if (rest < 0) break;
    ++index;
  }
  return index;
}

}  // namespace warpsift
