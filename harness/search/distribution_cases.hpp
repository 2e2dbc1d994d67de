#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Schedules the close looks: cases with enough random draws to detect a small error in a distribution, which
/// ordinary cases cannot. Each entry point gets a few, with more draws each time, up to `closest_look`. A
/// look runs only once the rest of the search has run for a multiple of its expected time, so a short
/// campaign has none.
class DistributionCases {
 public:
  explicit DistributionCases(const Plan& plan);

  /// The entry point whose next look is due, if there is one.
  std::optional<std::size_t> due() const;
  /// Draws the entry point's next look, or nothing if its contract has no distribution. It gets no further
  /// look until this one is passed to `add`.
  std::optional<Candidate> draw(std::size_t entry, const InputFactory& factory);
  /// Records a case of any strategy. After a look that did not pass, the entry point gets no more.
  void add(std::size_t entry, const Input& input, Cost cost, bool passed);

 private:
  struct Look {
    std::size_t entry;
    int64_t draws;
    Cost expected;
  };

  std::vector<Look> waiting_;  // The cheapest is last.
  Cost earned_{};
};

}  // namespace warpsift
