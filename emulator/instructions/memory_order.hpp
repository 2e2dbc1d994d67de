#pragma once

#include "emulator/decoder/decoding.hpp"

namespace warpsift::emulator {

/// Takes the modifiers for ordering, scope and caching, as bits of MemoryOrder. One host thread runs
/// everything, so only the race detector and the scheduler care.
inline uint8_t take_memory_order(Decoding& decoding) {
  int order = decoding.take_any({"cta", "cluster", "gpu", "sys"}) == "cta" ? block_scoped : 0;
  if (decoding.take_any({"ca", "cg", "cs", "lu", "wb", "wt"}) == "cg") order |= uncached;
  decoding.take_any({"weak", "mmio"});
  decoding.take("nc");
  decoding.take_all_starting("L1::");
  decoding.take_all_starting("L2::");
  const std::string_view semantics =
      decoding.take_any({"release", "acquire", "acq_rel", "volatile", "relaxed", "cv"});
  if (!semantics.empty()) order |= strong | polling;
  if (semantics.starts_with("acq")) order |= acquiring;
  if (semantics == "release" || semantics == "acq_rel") order |= releasing;
  return static_cast<uint8_t>(order);
}

/// Takes .v2, .v4 or .v8, and returns the number of elements.
inline uint32_t take_vector_length(Decoding& decoding) {
  const std::string_view vector = decoding.take_any({"v2", "v4", "v8"});
  return vector.empty() ? 1 : static_cast<uint32_t>(vector[1] - '0');
}

}  // namespace warpsift::emulator
