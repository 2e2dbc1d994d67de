#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "harness/supervisor/investigation.hpp"

namespace warpsift {

/// A target and its baseline. It tells what a case that fails on one side does on the other: it is
/// `still_failing` if it fails there too, in whatever way. Otherwise a failure of the target is `broken`, and
/// one of the baseline is `fixed`, or `not_retested` if the target does not take the case.
///
/// `side` is the session in which the case failed, and `entry` counts in its plan. Any thread may ask.
class Comparison {
 public:
  /// Pairs entry points by name, and then those that are left as the only ones of their op.
  Comparison(Session& target, Session& baseline);

  /// The other side's entry point, if it has one.
  std::optional<std::size_t> partner(const Session& side, std::size_t entry) const;

  /// By one run of a failure that an engine met.
  Status screen(const Session& side, const Sighting& sighting);
  /// By `runs` runs of a candidate for shrinking.
  Status status_of(const Session& side, std::size_t entry, const Case& value, int64_t runs, double patience);
  /// By enough runs that a failure which comes and goes on the other side would show.
  Status verdict(const Session& side, std::size_t entry, const Evidence& evidence);

 private:
  struct Side {
    Session& session;
    std::vector<std::optional<std::size_t>> partners;
    std::vector<std::vector<Failure>> kinds_seen;  ///< By entry point.
    std::unique_ptr<Worker> worker;
  };

  std::size_t index_of(const Session& side) const { return &side == &sides_[0].session ? 0 : 1; }

  std::array<Side, 2> sides_;  // The target comes first.
  std::mutex mutex_;
};

}  // namespace warpsift
