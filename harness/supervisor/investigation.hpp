#pragma once

#include <optional>
#include <vector>

#include "harness/supervisor/session.hpp"

namespace warpsift {

/// A failure as an engine met it.
struct Sighting {
  std::size_t entry = 0;
  Case value;
  Failure failure;
  Traits traits;
  int64_t index = -1;           ///< If `check` generated it, RapidCheck can shrink it.
  std::vector<Origin> earlier;  ///< What the entry point had run before in the same process.
  double seconds = 0;           ///< Into the run.
  int64_t cases = 0;            ///< Of this entry point, this one included.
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
};

/// Confirms a sighting in a fresh worker and shrinks it within the settings' time.
///
/// A wrong result that will not come again is still evidence. A hang that will not was a slow machine, and is
/// none.
std::optional<Evidence> investigate(Session& session, const Sighting& sighting);

}  // namespace warpsift
