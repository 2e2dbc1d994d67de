// Timeouts that are shorter than `--timeout`. They only save time: no finding rests on one.
#pragma once

#include <array>
#include <atomic>
#include <deque>

#include "harness/shared/messages.hpp"
#include "harness/shared/status_page.hpp"
#include "harness/supervisor/clock.hpp"

namespace warpsift {

/// The share of `--timeout`, and of the emulator's step budget, that a smaller form of a hang gets at first.
inline constexpr double shrinking_timeout_scale = 0.05;

/// The failure of a call that had not returned after `waited`.
Failure timeout_failure(Seconds waited);
/// Whether the supervisor's clock found the failure. The emulator finds a hang by its step budget instead.
bool is_timeout(const Failure& failure);

/// The timeout for the candidates of a hang that is being shrunk. It follows those that returned.
class CandidateTimeout {
 public:
  explicit CandidateTimeout(Seconds full) : full_(full) {}

  /// As a share of the full timeout.
  double timeout_scale() const;
  void note_return(Seconds took);
  /// Tells of a case that was taken for a hang, and then returned when it was given longer.
  void note_mistake(Seconds took);

 private:
  Seconds full_;
  Seconds least_{};
  std::deque<Seconds> recent_;
};

/// The timeout for a fuzzer's calls. Any thread may use it.
///
/// An entry point with a confirmed hang has made the run red, and would spend the rest of it waiting for more
/// hangs. So its calls get a timeout that follows the slowest call of it that returned.
class FuzzingTimeouts {
 public:
  /// As a share of the `full` timeout.
  double timeout_scale(std::size_t entry, Seconds full) const;
  void note_return(std::size_t entry, Seconds took);
  void note_confirmed_hang(std::size_t entry) { hangs_[entry] = true; }

 private:
  std::array<std::atomic<bool>, StatusPage::most_entries> hangs_{};
  std::array<std::atomic<double>, StatusPage::most_entries> slowest_seconds_{};
};

}  // namespace warpsift
