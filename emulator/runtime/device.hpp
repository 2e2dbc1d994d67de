// The limits of the emulated GPU, an H100 SXM.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace warpsift::emulator::h100 {

inline constexpr uint32_t architecture = 90;
inline constexpr int multiprocessors = 132;
inline constexpr int threads_per_block = 1024;
inline constexpr int portable_cluster_blocks = 8;
inline constexpr int cluster_blocks = 16;
inline constexpr int block_depth = 64;
inline constexpr int grid_height = 65535;
inline constexpr int threads_per_multiprocessor = 2048;
inline constexpr int blocks_per_multiprocessor = 32;
inline constexpr int registers_per_multiprocessor = 65536;
inline constexpr int shared_per_block = 48 << 10;
inline constexpr int shared_per_block_opt_in = 227 << 10;
inline constexpr int shared_per_multiprocessor = 228 << 10;
inline constexpr int shared_reserved_per_block = 1 << 10;

/// How many blocks one multiprocessor holds. Registers set no limit, because only ptxas knows their number.
constexpr int occupancy(uint64_t threads, size_t shared_bytes) {
  if (threads == 0 || threads > threads_per_block) return 0;
  const size_t by_threads = threads_per_multiprocessor / ((threads + 31) / 32 * 32);
  const size_t by_shared =
      shared_per_multiprocessor / ((shared_bytes + shared_reserved_per_block + 127) / 128 * 128);
  return static_cast<int>(std::min({by_threads, by_shared, size_t{blocks_per_multiprocessor}}));
}

}  // namespace warpsift::emulator::h100
