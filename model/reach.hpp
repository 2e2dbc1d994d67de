// The coverage of a run: the target's launch paths, the situations in its cases and the lines of kernel
// source.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/field.hpp"

namespace warpsift {

/// A value of a size at which a target changes how it launches its kernels.
struct PathEdge {
  std::string size;                     ///< Such as "vocab".
  int64_t below = 0;                    ///< The last value that takes the earlier path.
  int64_t above = 0;                    ///< The first value that takes the later path.
  std::string change;                   ///< What differs between the two, for people.
  std::map<std::string, int64_t> with;  ///< The other sizes of the case that showed it.

  void fields(Field& field);
};

/// A property that at least one case had, such as a tie at the cut.
struct Situation {
  std::string name;
  int64_t variants = 0;  ///< The number of distinct kinds seen, or of magnitudes if it is a count.
  /// For a count, `least` and `most` bound the magnitudes that were seen.
  std::optional<int64_t> least;
  std::optional<int64_t> most;

  void fields(Field& field);
};

/// What the cases of one entry point reached.
struct Reach {
  std::vector<Situation> situations;
  std::vector<std::string> unreached;  ///< Situations that the contract allows and no case showed.
  int64_t signatures = 0;              ///< Distinct ways in which it launched.
  std::vector<PathEdge> edges;
  int64_t sanitized = 0;  ///< Cases that also ran under compute-sanitizer.

  void fields(Field& field);
};

/// The lines of one file of kernel source that the emulator ran.
struct SourceCoverage {
  std::string path;
  int64_t lines = 0;               ///< The number of lines that have code.
  std::vector<int64_t> never_run;  ///< The line numbers that never ran, in rising order.

  void fields(Field& field);
};

/// One moment of a campaign.
struct CoveragePoint {
  double seconds = 0;
  int64_t cases = 0;
  int64_t features = 0;  ///< Situations, launch signatures and branches reached so far.

  void fields(Field& field);
};

}  // namespace warpsift
