#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "harness/run/call.hpp"

namespace warpsift {

/// A copy of the results of a call whose bits a repeatable target must give again.
class Snapshot {
 public:
  struct Difference {
    std::string element;
    std::string then;
    std::string now;
    std::string tensor;
    Shape index;
  };

  explicit Snapshot(const Call& call);

  /// The first settled element that differs in a later call with the same layouts.
  std::optional<Difference> first_difference(const Call& call) const;
  /// Whether a later call with the same layouts has left the same bytes in all that it may write, settled or
  /// not.
  bool is_repeated_by(const Call& call) const;

 private:
  std::vector<std::vector<std::byte>> storages_;  // By argument; empty for one with no settled rows.
};

}  // namespace warpsift
