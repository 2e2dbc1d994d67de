#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "harness/shared/plan.hpp"

namespace warpsift {

/// Memory that a worker shares with the supervisor. It outlives the worker, and tells what that was doing.
struct StatusPage {
  static constexpr std::size_t most_entries = 255;
  static constexpr std::size_t most_choice_bytes = 1024;
  static constexpr std::size_t remembered_cases = 4096;

  /// Maps the page behind a file descriptor.
  static StatusPage* map(int descriptor);
  static void unmap(StatusPage* page);

  /// Worker: notes a generated case before it runs.
  void note(const Origin& origin);
  /// Worker: marks that case as one that failed.
  void note_failure() { slots[(noted - 1) % remembered_cases].failed = true; }
  /// Supervisor, while the worker waits or after it died: the case last noted,
  Origin current() const;
  /// and those of the same entry point among the last `window` that did not fail, oldest first.
  std::vector<Origin> earlier(std::size_t window) const;

  std::atomic<uint64_t> heartbeat;  ///< Moves whenever the target is called.
  std::atomic<bool> in_target;      ///< The target's code is running or being waited for.
  std::atomic<int> pauses;          ///< Above 0 while the target imports or compiles.
  std::atomic<bool> stop;           ///< The supervisor wants a batch or the fuzzer to end.
  std::atomic<uint64_t> noted;      ///< Cases that this process has noted.
  std::atomic<int> gpus;            ///< That the process can see; 0 on the CPU.
  /// The number of timeouts that the present call may take. It is above 1 for large tensors on the CPU.
  std::atomic<double> call_timeout_scale;
  /// Above 0 while a user's reference runs: the number of timeouts that it may take.
  std::atomic<double> reference_timeout_scale;
  std::array<char, 64> reference_of;  ///< The name of its op.

  /// What the fuzzer has done for one entry point, through all the processes that had this page.
  struct Share {
    std::atomic<int64_t> nanoseconds;
    std::array<std::atomic<int64_t>, enum_names<Outcome>.size()> outcomes;
  };
  std::array<Share, most_entries> shares;

  struct Slot {
    std::size_t entry;
    int64_t index;
    bool failed;
    std::size_t size;
    std::array<uint8_t, most_choice_bytes> bytes;
  };
  std::array<Slot, remembered_cases> slots;
};

}  // namespace warpsift
