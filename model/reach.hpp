// How far a run got: into the target's launch paths, the reference's situations and the kernels' source.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/field.hpp"

namespace warpsift {

/// A point at which a target changes how it launches.
struct PathEdge {
  std::string size;                     ///< Such as "vocab".
  int64_t below = 0;                    ///< The last value that takes the one path,
  int64_t above = 0;                    ///< and the first that takes the other.
  std::string change;                   ///< What differs between the two, for people.
  std::map<std::string, int64_t> with;  ///< The other sizes of the case that showed it.

  void fields(Field& field);
};

/// Something that the reference saw in at least one case.
struct Situation {
  std::string name;
  int64_t variants = 0;          ///< How many kinds of it, or magnitudes if it is a count.
  std::optional<int64_t> least;  ///< Of a count: the range that those magnitudes span.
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
  int64_t lines = 0;               ///< Those that have code.
  std::vector<int64_t> never_run;  ///< Their numbers, ascending.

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
