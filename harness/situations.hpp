#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "harness/op.hpp"

namespace warpsift {

/// A situation on which kernels are known to break, and whose absence from a run is therefore reported.
struct Notable {
  std::string_view phrase;
  std::string_view feature;       ///< The name under which the judge notes it,
  bool (*shows)(int64_t bucket);  ///< and the buckets that mean it.
  bool allowed = true;            ///< By the contract.
};

/// Those of an op.
std::vector<Notable> notable_situations(const Op& op, const Contract& contract);

}  // namespace warpsift
