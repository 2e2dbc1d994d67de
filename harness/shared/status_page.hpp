#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "harness/shared/plan.hpp"

namespace warpsift {

/// Memory that a worker shares with the supervisor. It outlives the worker, and shows what the worker was
/// doing when it died.
struct StatusPage {
  static constexpr std::size_t most_entries = 255;
  static constexpr std::size_t most_choice_bytes = 1024;
  static constexpr std::size_t remembered_cases = 4096;

  /// Maps the page behind a file descriptor.
  static StatusPage* map(int descriptor);
  static void unmap(StatusPage* page);

  /// The worker calls this before it runs a generated case.
  void note(const Origin& origin);
  /// The worker calls this if that case has failed.
  void note_failure() { slots[(noted - 1) % remembered_cases].failed = true; }
  /// The case that was noted last. The supervisor may call this and `earlier` only while the worker waits, or
  /// after it has died.
  Origin current() const;
  /// The cases among the last `window` that ran on the same entry point and did not fail, oldest first.
  std::vector<Origin> earlier(std::size_t window) const;

  std::atomic<uint64_t> heartbeat;  ///< It increases whenever the target is called.
  std::atomic<bool> in_target;      ///< The target's code is running or being waited for.
  std::atomic<int> pauses;          ///< Above 0 while the target imports or compiles.
  std::atomic<bool> stop;           ///< The supervisor wants a batch or the fuzzer to end.
  std::atomic<uint64_t> noted;      ///< The number of cases that this process has noted.
  std::atomic<int> gpus;            ///< The number of GPUs that the process can see, or 0 on the CPU.
  /// The number of timeouts that the present call may take. It is above 1 for large tensors on the CPU.
  std::atomic<double> call_timeout_scale;
  /// Above 0 while a user's reference runs: the number of timeouts that it may take.
  std::atomic<double> reference_timeout_scale;
  std::array<char, 64> reference_of;  ///< The name of the op whose reference is running.

  /// What the fuzzer has done for one entry point, summed over all the processes that had this page.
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
