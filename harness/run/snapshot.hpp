#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "harness/run/call.hpp"

namespace warpsift {

/// A copy of those results of a call in which a repeatable target must give the same bits again.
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

  /// The first element that must repeat and differs in a later call with the same layouts.
  std::optional<Difference> first_difference(const Call& call) const;
  /// Whether a later call with the same layouts left the same bytes in everything that it may write,
  /// including elements that need not repeat.
  bool is_repeated_by(const Call& call) const;

 private:
  std::vector<std::vector<std::byte>> storages_;  // By argument; empty for one with no settled rows.
};

}  // namespace warpsift
