// Timeouts that are shorter than `--timeout`. They only save time, and no finding is confirmed by one of
// them.
#pragma once

#include <array>
#include <atomic>
#include <deque>

#include "harness/shared/messages.hpp"
#include "harness/shared/status_page.hpp"
#include "harness/supervisor/clock.hpp"

namespace warpsift {

/// The share of `--timeout`, and of the emulator's step budget, that the candidates of a hang get when
/// shrinking begins.
inline constexpr double shrinking_timeout_scale = 0.05;

/// The failure of a call that had not returned after `waited`.
Failure timeout_failure(Seconds waited);
/// Whether a failure is a hang that the supervisor's clock detected, as opposed to one that exhausted the
/// emulator's step budget.
bool is_timeout(const Failure& failure);

/// The timeout for the candidates of a hang that is being shrunk. It adapts to the times of the candidates
/// that returned.
class CandidateTimeout {
 public:
  explicit CandidateTimeout(Seconds full) : full_(full) {}

  /// The timeout as a share of the full one.
  double timeout_scale() const;
  void note_return(Seconds took);
  /// Records a case that was mistaken for a hang, and that returned after `took` when it was given more time.
  void note_mistake(Seconds took);

 private:
  Seconds full_;
  Seconds least_{};
  std::deque<Seconds> recent_;
};

/// The timeout for a fuzzer's calls. Any thread may use it.
///
/// An entry point with a confirmed hang has already made the run red, and would spend the rest of the run
/// waiting for more hangs. So its timeout is shortened to a multiple of its slowest call that returned.
class FuzzingTimeouts {
 public:
  /// The entry point's timeout as a share of the `full` one.
  double timeout_scale(std::size_t entry, Seconds full) const;
  void note_return(std::size_t entry, Seconds took);
  void note_confirmed_hang(std::size_t entry) { hangs_[entry] = true; }

 private:
  std::array<std::atomic<bool>, StatusPage::most_entries> hangs_{};
  std::array<std::atomic<double>, StatusPage::most_entries> slowest_seconds_{};
};

}  // namespace warpsift
