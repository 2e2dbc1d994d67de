#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Schedules the cases that see a small error in a distribution, which no ordinary case has the draws for.
/// Each entry point gets a few, with more draws each time, up to `closest_look`. The time of one must be
/// earned by the rest of the search before it runs, so a short campaign has none.
class DistributionCases {
 public:
  explicit DistributionCases(const Plan& plan);

  /// The entry point whose next look has been earned, if there is one.
  std::optional<std::size_t> due() const;
  /// Its next look, or none if its contract has no distribution. It gets no other until `add` hears of it.
  std::optional<Candidate> draw(std::size_t entry, const InputFactory& factory);
  /// Notes a case of any origin. After a look that did not pass, the entry point gets no more.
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
