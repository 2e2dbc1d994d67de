// Reports show one bug that several entry points have as one group of findings.
#pragma once

#include <vector>

#include "model/report.hpp"

namespace warpsift {

/// A finding, and those of other entry points that show the same bug.
struct FindingGroup {
  const Finding* finding;
  std::vector<const Finding*> others;

  /// The number of failing cases in all its findings.
  int64_t count() const;
};

/// The findings, and then the former ones. Those that need attention come first.
std::vector<const Finding*> all_findings(const Report& report);

/// Groups findings, keeping their order. One that shows the same bug as an earlier one joins that one's
/// group.
std::vector<FindingGroup> groups_of(const std::vector<Finding>& findings);

/// The groups of the findings, and then those of the former ones.
std::vector<FindingGroup> all_groups(const Report& report);

}  // namespace warpsift
