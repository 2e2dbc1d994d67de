#pragma once

#include <cstdint>

namespace warpsift {

/// How often something failed.
struct Rate {
  int64_t failures = 0;
  int64_t runs = 0;
};

/// Whether `rate` exceeds `other` by so much that two equal rates would do so less than once in a million.
bool clearly_higher(Rate rate, Rate other);

}  // namespace warpsift
