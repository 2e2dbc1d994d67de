#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "harness/supervisor/session.hpp"

namespace warpsift {

class Comparison;

/// A failure as an engine met it.
struct FailingCase {
  std::size_t entry = 0;
  Case value;
  Failure failure;
  Traits traits;
  int64_t index = -1;            ///< If `check` generated it, RapidCheck can shrink it.
  std::vector<Origin> earlier;   ///< What the entry point had run before in the same process.
  double seconds = 0;            ///< Into the run.
  int64_t cases = 0;             ///< Of this entry point, this one included.
  Status status = Status::none;  ///< As far as one run tells.
  /// For a hang, earlier cases that make at least as many calls as the process had made.
  std::vector<Origin> long_history;
};

/// A failure of an entry point on a case.
FailingCase failing_case(const Session& session, std::size_t entry, Case value, Failure failure);

/// The failure that a worker has just reported, or died of, on the generated case that it last noted.
FailingCase failing_case_in(const Session& session, Worker& worker, Failure failure);

/// A failure after it was run again and shrunk.
struct Evidence {
  Case value;
  Failure failure;
  int64_t attempts = 0;
  int64_t reproduced = 0;
  bool minimised = false;
  Status status = Status::none;
  std::vector<std::string> passes_with;

  bool flaky() const { return reproduced < attempts; }
};

/// A sighting that proved to be no failure of the kernel.
struct Dismissal {
  /// How the case ended when it was run again; none if an interrupt came first.
  std::optional<Outcome> outcome;
  bool slow = false;  ///< It took a good part of a timeout again, which explains why it timed out.
};

/// Confirms a sighting in a fresh process, and shrinks it within the settings' time if `should_shrink` agrees
/// when it sees the confirmed evidence. With a `comparison`, the smaller case has the status of the confirmed
/// one.
///
/// A wrong result that will not come again is still evidence. A hang that will not, even after the calls that
/// came before it, is dismissed. So is a crash or an error whose case the machine then cannot run at all.
std::variant<Evidence, Dismissal> investigate(Session& session, Worker& worker, const FailingCase& failing,
                                              Comparison* comparison,
                                              const std::function<bool(const Evidence&)>& should_shrink);

/// Shrinks a sighting in the process that the worker has, and confirms nothing. It gives up at `deadline`,
/// and stops early at a case that is `small_enough`, if that is given.
std::optional<Case> shrink_quickly(Session& session, Worker& worker, const FailingCase& failing,
                                   Comparison* comparison, Clock::time_point deadline,
                                   const std::function<bool(const Case&)>& small_enough = nullptr);

/// Whether a sighting's case fails in the same way each time that it is run again.
bool fails_steadily(Session& session, Worker& worker, const FailingCase& failing);

}  // namespace warpsift
