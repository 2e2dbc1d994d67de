#pragma once

#include "emulator/decoder/decoding.hpp"

namespace warpsift::emulator {

/// The `mode` of a memory op.
enum MemoryOrder : uint8_t {
  weak_order,         ///< An ordinary access, which may not race.
  speculative_order,  ///< An ordinary load that some lanes may have no use for.
  strong_order,       ///< Volatile, relaxed or acquiring: it may race, and a loop may be polling with it.
  release_order,      ///< Also publishes the accesses before it.
};

/// Takes the modifiers for ordering, scope and caching. One host thread runs everything, so only the race
/// detector and the scheduler care.
inline MemoryOrder take_memory_order(Decoding& decoding) {
  decoding.take_any({"cta", "cluster", "gpu", "sys"});
  decoding.take_any({"ca", "cg", "cs", "lu", "wb", "wt"});
  decoding.take_any({"weak", "mmio"});
  decoding.take("nc");
  decoding.take_all_starting("L1::");
  decoding.take_all_starting("L2::");
  if (!decoding.take_any({"release", "acq_rel"}).empty()) return release_order;
  return decoding.take_any({"volatile", "relaxed", "acquire", "cv"}).empty() ? weak_order : strong_order;
}

/// Takes .v2, .v4 or .v8, and returns the number of elements.
inline uint32_t take_vector_length(Decoding& decoding) {
  const std::string_view vector = decoding.take_any({"v2", "v4", "v8"});
  return vector.empty() ? 1 : static_cast<uint32_t>(vector[1] - '0');
}

}  // namespace warpsift::emulator
