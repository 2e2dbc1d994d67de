#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/supervisor/session.hpp"

namespace warpsift {

class Comparison;

/// A failure as an engine met it.
struct Sighting {
  std::size_t entry = 0;
  Case value;
  Failure failure;
  Traits traits;
  int64_t index = -1;            ///< If `check` generated it, RapidCheck can shrink it.
  std::vector<Origin> earlier;   ///< What the entry point had run before in the same process.
  double seconds = 0;            ///< Into the run.
  int64_t cases = 0;             ///< Of this entry point, this one included.
  Status status = Status::none;  ///< As far as one run tells.
};

/// The failure that a worker has just reported, or died of, on the generated case that it last noted.
Sighting sighting_in(Session& session, Worker& worker, Failure failure);

/// A failure after it was run again and shrunk.
struct Evidence {
  Case value;
  Failure failure;
  int64_t attempts = 0;
  int64_t reproduced = 0;
  bool minimised = false;
  Status status = Status::none;
};

/// Confirms a sighting in a fresh process, tells `confirmed`, and shrinks it within the settings' time. With
/// a `comparison`, every smaller case has the status of the confirmed one.
///
/// A wrong result that will not come again is still evidence. A hang that will not was a slow machine, and is
/// none. Nor is a crash or an error whose case the machine then cannot run at all.
std::optional<Evidence> investigate(Session& session, Worker& worker, const Sighting& sighting,
                                    Comparison* comparison,
                                    const std::function<void(const Evidence&)>& confirmed);

/// Shrinks a sighting in the process that the worker has, and confirms nothing. Gives up at `deadline`.
std::optional<Case> shrink_quickly(Session& session, Worker& worker, const Sighting& sighting,
                                   Comparison* comparison, Clock::time_point deadline);

}  // namespace warpsift
