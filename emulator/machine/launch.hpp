#pragma once

#include <memory>
#include <optional>
#include <span>

#include "emulator/machine/memory.hpp"
#include "emulator/machine/program.hpp"
#include "emulator/machine/races.hpp"

namespace warpsift::emulator {

class Cluster;
class ComparisonLog;

/// The extents of a grid or block, or a position in one.
struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t{x} * y * z; }

  /// The position with this linear index.
  Dim3 position(uint64_t index) const {
    if (index < x) return {static_cast<uint32_t>(index), 0, 0};
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
};

/// What emulator/control.h sets.
struct Settings {
  uint64_t schedule_seed = 0;
  uint64_t step_budget = uint64_t{1} << 32;
  bool detect_races = true;
  std::span<uint8_t> branch_counters;
  ComparisonLog* comparisons = nullptr;
};

/// One run of a kernel, with its arguments by value.
struct Launch {
  std::shared_ptr<const Program> program;
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;  ///< In blocks. It divides the grid.
  uint32_t dynamic_shared_bytes = 0;
  uint32_t multiprocessors = 1;
  uint32_t resident_clusters = 1;  ///< The number of clusters that the device holds at once.
  /// The address of the barrier that grid.sync() uses in a cooperative launch.
  uintptr_t grid_barrier = 0;
  bool dependent = false;      ///< A programmatic dependent, which may start before the last launch ends.
  bool stores_copies = false;  ///< See warpsift_emulator_expect_copies.
  const void* stream = nullptr;
  std::vector<std::byte> arguments;

  /// The extents of the grid in clusters.
  Dim3 clusters() const { return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z}; }
};

/// Runs launches. It keeps the storage of finished blocks, because most launches are tiny.
class Machine {
 public:
  Machine();
  ~Machine();

  /// Runs every block to its end, or throws Fault.
  void run(const Launch& launch);

  /// Restarts the sequence of schedules from the seed.
  void seed(uint64_t schedule_seed);

  /// Notes that the last launch has ended and cannot overlap the next, as after a copy or a wait.
  void settle() { unsettled_stream_.reset(); }

  Memory memory;
  Settings settings;
  RaceDetector races;

 private:
  /// How a run ended: with a fault, or with these changes to memory.
  struct Outcome;

  void run_blocks(Grid& grid);
  Outcome run_once(Grid& grid);
  void try_suspects(const Grid& fresh, std::vector<Race> suspects, const Outcome& first);

  std::optional<const void*> unsettled_stream_;
  std::vector<std::unique_ptr<Cluster>> clusters_;
  uint64_t launches_ = 0;
};

}  // namespace warpsift::emulator
