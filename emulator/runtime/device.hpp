// The limits of the GPUs that the emulator can present.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace warpsift::emulator {

inline constexpr uint32_t newest_architecture = 90;

/// The limits that are the same on every architecture.
namespace every_gpu {
inline constexpr int threads_per_block = 1024;
inline constexpr int block_depth = 64;
inline constexpr int grid_height = 65535;
inline constexpr int registers_per_multiprocessor = 65536;
inline constexpr int shared_per_block = 48 << 10;
}  // namespace every_gpu

/// The limits that follow from an architecture.
struct Gpu {
  uint32_t architecture;
  int multiprocessors;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int shared_per_multiprocessor;
  int l2_bytes;

  /// A typical GPU of that architecture.
  static constexpr Gpu of(uint32_t architecture) {
    constexpr Gpu models[] = {
        {75, 40, 1024, 16, 64 << 10, 4 << 20},     // T4
        {80, 108, 2048, 32, 164 << 10, 40 << 20},  // A100
        {86, 72, 1536, 16, 100 << 10, 6 << 20},    // A10
        {87, 16, 1536, 16, 164 << 10, 4 << 20},    // AGX Orin
        {89, 142, 1536, 24, 100 << 10, 96 << 20},  // L40S
        {90, 132, 2048, 32, 228 << 10, 50 << 20},  // H100 SXM
    };
    Gpu gpu = models[0];
    for (const Gpu& model : models) {
      if (model.architecture <= architecture) gpu = model;
    }
    gpu.architecture = architecture;
    return gpu;
  }

  bool has_clusters() const { return architecture >= 90; }
  /// The most blocks in a cluster. `large` is for a kernel that has opted in to sizes that are not portable.
  int cluster_blocks(bool large) const {
    if (!has_clusters()) return 1;
    return large ? 16 : 8;
  }
  int shared_reserved_per_block() const { return architecture >= 80 ? 1 << 10 : 0; }
  int shared_per_block_opt_in() const { return shared_per_multiprocessor - shared_reserved_per_block(); }

  /// How many blocks a multiprocessor holds. Registers set no limit, because only ptxas knows their number.
  int occupancy(uint64_t threads, size_t shared_bytes) const {
    if (threads == 0 || threads > every_gpu::threads_per_block) return 0;
    const size_t by_threads = threads_per_multiprocessor / ((threads + 31) / 32 * 32);
    const size_t shared = std::max<size_t>(shared_bytes + shared_reserved_per_block(), 1);
    const size_t by_shared = shared_per_multiprocessor / ((shared + 127) / 128 * 128);
    return std::min(static_cast<int>(std::min(by_threads, by_shared)), blocks_per_multiprocessor);
  }
};

}  // namespace warpsift::emulator
